package purge

import (
	"context"
	"slices"

	"steward/internal/keyname"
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

// fitting returns how many of the leading items fit in one call: at least one, if there is one.
func fitting[T any](items []T, bytes func(T) int64) int {
	var total int64
	for i, item := range items {
		if total += bytes(item); total > callBytes && i > 0 {
			return i
		}
	}
	return len(items)
}

// dumpable takes the keys that are too large to back up out of those found, and measures the rest.
func (s *sweep) dumpable(ctx context.Context) error {
	sizes, err := s.client.ExactSizes(ctx, s.found, MaxBackupKey)
	found := s.found
	s.found, s.sizes = found[:0], sizes[:0]
	for i, size := range sizes {
		if size <= MaxBackupKey {
			s.found, s.sizes = append(s.found, found[i]), append(s.sizes, size)
		} else if s.ahead.TooLarge++; len(s.ahead.Left) < leftShown {
			s.ahead.Left = append(s.ahead.Left[:len(s.ahead.Left):len(s.ahead.Left)], keyname.Name(found[i]))
		}
	}
	return err
}

// dump adds keys to a chunk along with their values.
func (p *purge) dump(ctx context.Context, c *chunk, keys []string) error {
	dumps, err := p.client.Dump(ctx, keys)
	for i, dump := range dumps {
		if !dump.Missing() {
			c.names, c.dumps, c.bytes = append(c.names, keys[i]), append(c.dumps, dump), c.bytes+len(dump.Value)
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
				changed, again.Names = append(changed, i), append(again.Names, removal.Names[i])
			}
		}
		sizes, err := p.client.ExactSizes(ctx, again.Names, MaxBackupKey)
		for i, size := range slices.Backward(sizes) {
			if size > MaxBackupKey { // it has grown, and stays
				changed, again.Names = slices.Delete(changed, i, i+1), slices.Delete(again.Names, i, i+1)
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
		if err := p.attempt.Held(); err != nil {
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
