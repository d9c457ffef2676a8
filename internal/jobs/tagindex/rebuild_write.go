package tagindex

import (
	"context"
	"fmt"

	"steward/internal/message"
	"steward/internal/store"
)

// repairing is the part of an attempt that writes.
type repairing struct {
	attempt *rebuildAttempt
	drift   *Drift
	state   checkpoint
	changes Changes
}

func (k Rebuilder) repair(ctx context.Context, a *rebuildAttempt, p Params, drift *Drift, state checkpoint) error {
	r := &repairing{attempt: a, drift: drift, state: state, changes: Changes{}}
	r.changes.Include(state.Changes...)
	err := r.save(ctx, func(tx store.Tx) error {
		if err := k.unchanged(tx, p); err != nil || p.Type != File { // comparing takes a while
			return err
		}
		return k.Indexes.db.SetMeta(tx, latestUploadOf(p, a.Run.Binding), p.Upload)
	})
	if err != nil {
		return err
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	r.state.Over = true
	return r.save(ctx, func(tx store.Tx) error {
		if p.Type != File {
			return nil
		}
		return k.Indexes.db.DeleteUpload(tx, store.Upload{ID: p.Upload})
	})
}

// batchSize is how many differences are repaired between checkpoints: a tenth of them, within bounds.
func batchSize(differences int64) int { return int(min(max(differences/10, 1000), 200_000)) }

func (r *repairing) write(ctx context.Context) error {
	state := &r.state
	for batch := range r.drift.Batches(batchSize(r.drift.ToAdd + r.drift.ToRemove)) {
		if ctx.Err() != nil {
			if err := r.save(ctx, nil); err != nil {
				return err
			}
			return context.Cause(ctx)
		}
		state.Writing = batch.Change
		if err := r.save(ctx, nil); err != nil {
			return err
		}
		// A batch is not cut short by a pause: its writes must be checked against the source.
		made, err := batch.Repair(context.WithoutCancel(ctx), r.attempt.CheckLease)
		if err != nil {
			return fmt.Errorf("repair the tag sets: %w", err)
		}
		r.changes.Include(made.Largest(len(made))...)
		total := made.Total()
		state.Done = Change{Added: state.Done.Added + total.Added, Removed: state.Done.Removed + total.Removed}
		state.Before = Change{Added: state.Before.Added - batch.Added, Removed: state.Before.Removed - batch.Removed}
		state.Writing = Change{}
	}
	return r.drift.Confirm(ctx)
}

func (r *repairing) save(ctx context.Context, write func(store.Tx) error) error {
	done, left := r.state.Done, r.state.Before.Added+r.state.Before.Removed
	r.attempt.Report(1-0.3*float64(left)/float64(max(r.drift.ToAdd+r.drift.ToRemove, 1)),
		"tagindex.changed", message.New("count.pairs", done.Added), done.Removed)
	r.state.Changes = r.changes.Largest(tagsShown)
	result := Result{Survey: r.drift.Survey, Added: done.Added, Removed: done.Removed, Changes: r.state.Changes}
	return r.attempt.Save(ctx, rebuildStep{Checkpoint: &r.state, Result: &result, Write: write})
}
