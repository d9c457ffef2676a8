package sweep

import (
	"context"
	"errors"
	"slices"
	"time"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
)

const (
	// MaxBackupKey is the memory of the largest key that is backed up. Dumping it holds the server for about 10 ms.
	MaxBackupKey = 4 << 20
	// CallBytes of values take the server about a millisecond to dump or restore.
	CallBytes = 256 << 10
	// chunkBytes of dumps end a chunk, which bounds Steward's memory.
	chunkBytes = 2 << 20
	// dumpTries is how often a key that no longer matches its dump is dumped again. Reads alone can reorder a dump.
	dumpTries = 3
)

// Fitting returns how many of the leading items fit in so many bytes: at least one, if there is one.
func Fitting[T any](items []T, room int64, bytes func(T) int64) int {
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

// The commands of a backup and of its undo.
var (
	BackupUse = redisops.Use{For: "sweep.use_backups", Commands: []string{"EVAL", "PEXPIRETIME", "DUMP", "UNLINK"}}
	UndoUse   = redisops.Use{For: "purge.undo_kind", Commands: []string{"EXISTS", "RESTORE"}}
)

// checkBackup refuses a backup that could not be made, or that an undo could not restore. It reports whether short strings may be read as text.
func checkBackup(ctx context.Context, node *redisops.Node) (texts bool, _ error) {
	missing, checked, err := node.Missing(ctx, BackupUse, UndoUse, redisops.TextUse)
	for _, permission := range missing {
		if permission.For != redisops.TextUse.For {
			return false, problem.New(problem.Conflict, "sweep.backup_denied", permission.Command, permission.For)
		}
	}
	return checked && len(missing) == 0, err
}

// A keyCopy is how much memory a key takes, and its dump if that has been read.
type keyCopy struct {
	size int64
	dump redisops.Dump
}

// beginCopies reads the keys that are short strings, and measures the others. A dry run
// reads none; nor does a choice by idle time, since the keys may yet be left, and would then look used.
func (w *work) beginCopies(ctx context.Context, keys []string) (copies []keyCopy, err error) {
	dumps := make([]redisops.Dump, len(keys))
	if w.readsTexts && w.Conditions.Idle == 0 {
		if dumps, err = w.client.DumpTexts(ctx, keys); err != nil {
			return nil, err
		}
	}
	copies = make([]keyCopy, len(keys))
	var unread []string
	for i, dump := range dumps {
		if dump.Value == "" {
			unread = append(unread, keys[i])
			continue
		}
		copies[i] = keyCopy{SavedSize(redisops.Saved{Key: keys[i], Dump: dump}), dump}
	}
	sizes, err := w.sizes(ctx, unread)
	for i := 0; len(sizes) > 0; i++ {
		if copies[i].dump.Value == "" {
			copies[i].size, sizes = sizes[0], sizes[1:]
		}
	}
	return copies, err
}

// leaveLarge takes the keys that are too large to back up out of those found.
func (s *nodeSweep) leaveLarge() {
	found, copies := s.found, s.copies
	s.found, s.copies = found[:0], copies[:0]
	for i, c := range copies {
		if c.size > MaxBackupKey {
			s.noteLarge(found[i])
			continue
		}
		s.found = append(s.found, found[i])
		s.copies = append(s.copies, c)
	}
}

func (s *nodeSweep) noteLarge(key string) {
	s.ahead.TooLarge++
	if len(s.ahead.Left) < LeftShown {
		s.ahead.Left = append(slices.Clip(s.ahead.Left), keyname.Name(key)) // earlier positions share the array
	}
}

// backUp adds the first n keys found to a chunk, along with their values.
func (s *nodeSweep) backUp(ctx context.Context, c *chunk, n int) error {
	keys, copies := s.found[:n], s.copies[:n]
	s.copies = s.copies[n:]
	if err := s.finishCopies(ctx, keys, copies); err != nil {
		return err
	}
	c.readAt = time.Now()
	for i, k := range copies {
		switch {
		case k.dump.Missing():
		case len(k.dump.Value) > MaxBackupKey: // it has grown, or its size was only guessed
			s.noteLarge(keys[i])
		default:
			c.names = append(c.names, keys[i])
			c.dumps = append(c.dumps, k.dump)
			c.bytes += len(k.dump.Value)
			c.footprint.Memory += k.size
			c.footprint.Saved += SavedSize(redisops.Saved{Key: keys[i], Dump: k.dump})
		}
	}
	return nil
}

// finishCopies dumps the keys that have not been read. A dump resets an idle time, so that is checked just before.
func (w *work) finishCopies(ctx context.Context, keys []string, copies []keyCopy) (err error) {
	fates := make([]redisops.Fate, len(keys))
	if w.Conditions.Idle > 0 {
		if fates, err = w.client.Fates(ctx, redisops.Removal{Act: redisops.Test, Conditions: w.Conditions, Names: keys}); err != nil {
			return err
		}
	}
	var unread []string
	var positions []int
	for i, key := range keys {
		if copies[i].dump.Value == "" && fates[i] == redisops.Done {
			unread = append(unread, key)
			positions = append(positions, i)
		}
	}
	dumps, err := w.client.Dump(ctx, unread)
	for i, dump := range dumps {
		copies[positions[i]].dump = dump
	}
	return err
}

// idleSinceCopy is how idle a key must be when it is deleted, given that copying it has reset its idle time.
func (w *work) idleSinceCopy(c *chunk) time.Duration {
	const clockStep = 2 * time.Second // Redis counts idle time in whole seconds, on a clock that lags
	if c.doubtful {                   // nobody knows who has read it since
		return w.Conditions.Idle
	}
	return min(max(time.Since(c.readAt)-clockStep, 0), w.Conditions.Idle)
}

// Footprint compares what keys took in memory with their SavedSize.
type Footprint struct {
	Memory int64 `json:"memory"`
	Saved  int64 `json:"saved"`
}

// SavedSize is about what a key would take in memory if its value took as much as its dump.
func SavedSize(s redisops.Saved) int64 { return int64(len(s.Key)+len(s.Value)) + redisops.KeyOverhead }

// retryChanged backs up again the keys that changed after they were dumped, deletes them, and updates their fates.
func (w *work) retryChanged(ctx context.Context, c *chunk, removal redisops.Removal, fates []redisops.Fate) error {
	if w.Conditions.Idle > 0 { // a key that has changed is not idle
		for i, fate := range fates {
			if fate == redisops.Changed {
				fates[i] = redisops.Ineligible
			}
		}
	}
	for range dumpTries {
		var changed []int
		again := redisops.Removal{Scan: removal.Scan, Conditions: removal.Conditions}
		for i, fate := range fates {
			if fate == redisops.Changed {
				changed = append(changed, i)
				again.Names = append(again.Names, removal.Names[i])
			}
		}
		sizes, err := w.sizes(ctx, again.Names)
		for i, size := range slices.Backward(sizes) {
			if size > MaxBackupKey { // it has grown, and stays
				changed = slices.Delete(changed, i, i+1)
				again.Names = slices.Delete(again.Names, i, i+1)
			}
		}
		if err != nil || len(changed) == 0 {
			return err
		}
		if again.Dumps, err = w.client.Dump(ctx, again.Names); err != nil {
			return err
		}
		for i, dump := range again.Dumps {
			if !dump.Missing() {
				removal.Dumps[changed[i]] = dump // these are the chunk's own
			}
		}
		if err := w.journal.commit(ctx, entry{amended: c}); err != nil {
			return err
		}
		if err := w.lease.CheckLease(); err != nil {
			return err
		}
		removed, err := w.client.Remove(ctx, again)
		if err != nil {
			return err
		}
		for i, fate := range removed.Fates {
			fates[changed[i]] = fate
		}
	}
	return nil
}
