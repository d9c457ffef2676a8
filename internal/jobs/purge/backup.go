package purge

import (
	"context"
	"errors"
	"slices"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
)

const (
	// MaxBackupKey is the memory of the largest key that is backed up. Dumping it holds the server for about 10 ms.
	MaxBackupKey = 4 << 20
	// callBytes of values take the server about a millisecond to dump or restore.
	callBytes = 256 << 10
	// chunkBytes of dumps end a chunk, which bounds Steward's memory.
	chunkBytes = 2 << 20
	// dumpTries is how often a key that no longer matches its dump is dumped again. Reads alone can reorder a dump.
	dumpTries = 3
)

// fitting returns how many of the leading items fit in so many bytes: at least one, if there is one.
func fitting[T any](items []T, room int64, bytes func(T) int64) int {
	for i, item := range items {
		room -= bytes(item)
		if room < 0 && i > 0 {
			return i
		}
	}
	return len(items)
}

// sizes returns about how much memory each key takes, on a server with MEMORY USAGE or without.
func (s *selector) sizes(ctx context.Context, keys []string) ([]int64, error) {
	sizes, err := s.client.Sizes(ctx, keys, MaxBackupKey)
	if errors.Is(err, redisops.ErrNoMemoryCommand) {
		return s.client.GuessSizes(ctx, keys)
	}
	return sizes, err
}

// checkBackup refuses a backup that could not be made, or that an undo could not restore.
func checkBackup(ctx context.Context, node *redisops.Node) error {
	missing, _, err := node.Missing(ctx, backupUse, undoUse)
	if err != nil || len(missing) == 0 {
		return err
	}
	return problem.New(problem.Conflict, "purge.backup_denied",
		missing[0].Command, missing[0].For)
}

// dumpable takes the keys that are too large to back up out of those found, and measures the rest.
func (s *sweep) dumpable(ctx context.Context) error {
	sizes, err := s.selector.sizes(ctx, s.found)
	found := s.found
	s.found, s.sizes = found[:0], sizes[:0]
	for i, size := range sizes {
		if size > MaxBackupKey {
			s.leaveLarge(found[i])
			continue
		}
		s.found = append(s.found, found[i])
		s.sizes = append(s.sizes, size)
	}
	return err
}

func (s *sweep) leaveLarge(key string) {
	s.ahead.TooLarge++
	if len(s.ahead.Left) < leftShown {
		s.ahead.Left = append(slices.Clip(s.ahead.Left), keyname.Name(key)) // earlier positions share the array
	}
}

// dump adds the first n keys found to a chunk, along with their values.
func (s *sweep) dump(ctx context.Context, c *chunk, n int) error {
	dumps, err := s.client.Dump(ctx, s.found[:n])
	for i, dump := range dumps {
		key := s.found[i]
		switch {
		case dump.Missing():
		case len(dump.Value) > MaxBackupKey: // it has grown, or its size was only guessed
			s.leaveLarge(key)
		default:
			c.names = append(c.names, key)
			c.dumps = append(c.dumps, dump)
			c.bytes += len(dump.Value)
			c.footprint.Memory += s.sizes[i]
			c.footprint.Saved += savedSize(redisops.Saved{Key: key, Dump: dump})
		}
	}
	return err
}

// retryChanged backs up again the keys that changed after they were dumped, deletes them, and updates their fates.
func (p *purge) retryChanged(ctx context.Context, c *chunk, removal redisops.Removal, fates []redisops.Fate) error {
	for range dumpTries {
		var changed []int
		again := redisops.Removal{Scan: removal.Scan, NoTTL: removal.NoTTL}
		for i, fate := range fates {
			if fate == redisops.Changed {
				changed = append(changed, i)
				again.Names = append(again.Names, removal.Names[i])
			}
		}
		sizes, err := p.sizes(ctx, again.Names)
		for i, size := range slices.Backward(sizes) {
			if size > MaxBackupKey { // it has grown, and stays
				changed = slices.Delete(changed, i, i+1)
				again.Names = slices.Delete(again.Names, i, i+1)
			}
		}
		if err != nil || len(changed) == 0 {
			return err
		}
		if again.Dumps, err = p.client.Dump(ctx, again.Names); err != nil {
			return err
		}
		for i, dump := range again.Dumps {
			if !dump.Missing() {
				removal.Dumps[changed[i]] = dump // these are the chunk's own
			}
		}
		if err := p.journal.commit(ctx, entry{amended: c}); err != nil {
			return err
		}
		if err := p.attempt.CheckLease(); err != nil {
			return err
		}
		removed, err := p.client.Remove(ctx, again)
		if err != nil {
			return err
		}
		for i, fate := range removed.Fates {
			fates[changed[i]] = fate
		}
	}
	return nil
}
