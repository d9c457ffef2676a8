package purge

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/sweep"
)

// undoing is one attempt at putting a backup's keys back.
type undoing struct {
	attempt   *undoAttempt
	client    *redisops.Client
	store     *store.Store
	nodes     redisops.Nodes
	backup    store.Blob
	footprint sweep.Footprint
	state     undoCheckpoint
	missed    []string // the keys of the chunk at state.Below that were not restored, until they are saved
}

func (w *undoing) save(ctx context.Context) error {
	return w.attempt.Save(ctx, undoStep{Checkpoint: &w.state, Result: &w.state.Result, Write: func(tx store.Tx) error {
		if len(w.missed) == 0 {
			return nil
		}
		return w.store.PutChunk(tx, sweep.ReportOf(w.attempt.Run.ID), w.state.Below, pack.Strings(w.missed))
	}})
}

func (w *undoing) restore(ctx context.Context, stored store.Chunk) error {
	saved, err := sweep.ReadSaved(stored.Data)
	if err != nil {
		return err
	}
	doubtful := w.state.Existed != nil
	if !doubtful {
		if err := w.noteExisting(ctx, saved); err != nil {
			return err
		}
	}
	var absent []redisops.Saved
	for i, key := range saved {
		if _, existed := slices.BinarySearch(*w.state.Existed, i); !existed {
			absent = append(absent, key)
		}
	}
	outcomes, err := w.send(ctx, absent)
	if err != nil {
		return err
	}
	w.missed = nil
	result := &w.state.Result
	for _, i := range *w.state.Existed {
		w.miss(saved[i].Key, &result.Existing)
	}
	for i, key := range absent {
		switch {
		case outcomes[i] == redisops.Rejected:
			w.miss(key.Key, &result.Rejected)
		case outcomes[i] == redisops.Occupied && !doubtful:
			w.miss(key.Key, &result.Existing)
		case key.Expiry > 0 && key.Expiry <= time.Now().UnixMilli():
			w.miss(key.Key, &result.Expired)
		default:
			result.Restored++
		}
	}
	w.state.Below, w.state.Existed = stored.Seq, nil
	return nil
}

// send restores keys in short calls, and returns an outcome for each.
func (w *undoing) send(ctx context.Context, saved []redisops.Saved) ([]redisops.Restoration, error) {
	outcomes := make([]redisops.Restoration, 0, len(saved))
	for len(saved) > 0 {
		if err := w.attempt.CheckLease(); err != nil {
			return nil, err
		}
		n, err := w.nextCall(ctx, saved)
		if err != nil {
			return nil, err
		}
		some, err := w.client.Restore(ctx, saved[:n])
		if err != nil {
			return nil, fmt.Errorf("restore keys: %w", err)
		}
		outcomes = append(outcomes, some...)
		saved = saved[n:]
	}
	return outcomes, nil
}

// confirm goes through the backup again if Redis has restarted or failed over, and so may have lost some of it.
func (w *undoing) confirm(ctx context.Context) error {
	for {
		servers, err := w.client.Identity(ctx)
		if err != nil || servers == w.state.Servers {
			return err
		}
		if servers != w.nodes.Identity() {
			return problem.New(problem.Unavailable, "redis.changed")
		}
		w.attempt.Note(ctx, "purge.restoring_again")
		for stored, err := range w.store.ChunksBefore(ctx, w.backup, math.MaxInt64) {
			if err == nil {
				err = w.resend(ctx, stored)
			}
			if err != nil {
				return err
			}
		}
		w.state.Servers = servers
	}
}

// resend restores the keys of a chunk that have been counted as restored, and that Redis no longer has.
func (w *undoing) resend(ctx context.Context, stored store.Chunk) error {
	saved, err := sweep.ReadSaved(stored.Data)
	if err != nil {
		return err
	}
	report, err := w.store.Chunk(ctx, sweep.ReportOf(w.attempt.Run.ID), stored.Seq)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err
	}
	missed, err := pack.ReadStrings(report.Data)
	if err != nil {
		return err
	}
	exist, err := w.client.Exist(ctx, keysOf(saved))
	if err != nil {
		return err
	}
	slices.Sort(missed)
	var lost []redisops.Saved
	for i, s := range saved {
		if _, left := slices.BinarySearch(missed, s.Key); !left && !exist[i] {
			lost = append(lost, s)
		}
	}
	_, err = w.send(ctx, lost)
	return err
}

// noteExisting saves which keys are there already, so that after a crash they can be told from those restored.
func (w *undoing) noteExisting(ctx context.Context, saved []redisops.Saved) error {
	exist, err := w.client.Exist(ctx, keysOf(saved))
	if err != nil {
		return err
	}
	existed := []int{}
	for i, there := range exist {
		if there {
			existed = append(existed, i)
		}
	}
	w.state.Existed = &existed
	return w.save(ctx)
}

func (w *undoing) miss(key string, count *int64) {
	*count++
	w.missed = append(w.missed, key)
	if len(w.state.Result.Left) < sweep.LeftShown {
		w.state.Result.Left = append(w.state.Result.Left, keyname.Name(key))
	}
}
