package sweep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"steward/internal/glob"
	"steward/internal/keyspace"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// work is one attempt's work.
type work struct {
	*selector
	lease   *runner.Lease
	now     func() time.Time // by the target's clock
	journal *journal
	limiter *rate.Limiter // nil without a rate
	capped  atomic.Bool   // a sweep found more than the cap allows
	// exhausted is set if the cap left no room as the round began. Reaching it within a
	// round is not enough to stop: some of what was reserved may not have been deleted.
	exhausted bool
	// readsTexts is set if a backup may read short strings as text.
	readsTexts bool
}

// Sweep is the Work of a kind whose result follows from a Result. Any fault ends the attempt,
// so that a dropped connection, a failover and a crash are all recovered from in the same way.
func (e Engine) Sweep[R any](ctx context.Context, a *runner.Attempt[Checkpoint, R], spec Spec, convert func(Result) R) error {
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	w := &work{lease: a.Lease, journal: openJournal(e.Store, a, spec, convert), limiter: spec.Limiter()}
	if w.selector, err = e.newSelector(ctx, client, spec, a.Protected()); err != nil {
		return err
	}
	return NewScan(ctx, a.Lease, w.Selector, &w.journal.state.Progress, spec.ScanReplicas && spec.FromRun == "").Run(ctx, w)
}

// BeginRound implements keyspace.Sweeper.
func (w *work) BeginRound(ctx context.Context, masters redisops.Nodes, first bool) (err error) {
	w.now = masters[0].Now
	w.journal.state.Settled.IdleDoubt = cmp.Or(w.IdleDoubt, w.journal.state.Settled.IdleDoubt)
	if w.spec.DryRun {
		return nil
	}
	if err := masters.Writable(); err != nil {
		return err
	}
	if first && w.spec.Backup {
		if w.readsTexts, err = checkBackup(ctx, masters[0]); err != nil {
			return err
		}
	}
	if err := w.finishOpenChunks(ctx); err != nil {
		return fmt.Errorf("finish the changes of an earlier attempt: %w", err)
	}
	w.capped.Store(false)
	w.exhausted = w.journal.room.Load() <= 0
	return nil
}

// EndRound implements keyspace.Sweeper. It halts a run that its cap has stopped.
func (w *work) EndRound() error {
	if !w.exhausted || !w.capped.Load() {
		return nil
	}
	limit := w.spec.Limit(w.lease.Run)
	return Capped(limit, w.journal.state.Settled.Deleted, w.spec.count(limit))
}

// Rescan implements keyspace.Sweeper. It takes back what the stale nodes would have counted twice.
func (w *work) Rescan(ctx context.Context, nodes, stale redisops.Nodes) (redisops.Nodes, error) {
	state := &w.journal.state
	if len(state.Nodes) > 0 {
		w.lease.Note(ctx, "sweep.rescanning")
	}
	if w.spec.DryRun { // nothing was deleted, so all would be found again
		*state = emptyCheckpoint()
		state.Settled.IdleDoubt = w.IdleDoubt
		forget := func(tx store.Tx) error { return w.journal.store.DeleteBlob(tx, w.journal.report) }
		return nodes, w.journal.save(ctx, state, Result{}, forget)
	}
	if !state.WasAt(w.lease.Run.Address) {
		return stale, nil
	}
	err := w.recount(ctx, stale)
	w.exhausted = w.journal.room.Load() <= 0 // the keys that came back have made room
	return stale, err
}

// Sweep implements keyspace.Sweeper.
func (w *work) Sweep(ctx context.Context, node *redisops.Node, from keyspace.Position) error {
	return newNodeSweep(w, node, from).run(ctx)
}

// finishOpenChunks deletes what an earlier attempt committed to and may not have finished.
func (w *work) finishOpenChunks(ctx context.Context) error {
	counted := map[string]bool{} // after a rescan, one name can be in two of them
	for _, seq := range slices.Sorted(maps.Keys(w.journal.state.Open)) {
		c, err := w.journal.read(ctx, seq)
		if err != nil {
			return err
		}
		c.retain(func(name string) bool {
			defer func() { counted[name] = true }()
			return !counted[name]
		})
		for c.pending() > 0 {
			removal, err := w.nextRemoval(ctx, c, c.pending())
			if err != nil {
				return err
			}
			if err := w.lease.Proceed(ctx); err != nil {
				return err
			}
			removed, err := w.client.Remove(ctx, removal)
			if err != nil {
				return fmt.Errorf("change keys: %w", err)
			}
			if err := w.account(ctx, c, removal, removed); err != nil {
				return err
			}
		}
		if err := w.journal.commit(ctx, entry{settled: []*chunk{c}}); err != nil {
			return err
		}
	}
	return nil
}

// nextRemoval returns the next call's worth of a chunk, once the rate allows it.
func (w *work) nextRemoval(ctx context.Context, c *chunk, most int) (redisops.Removal, error) {
	removal := redisops.Removal{Scan: w.Scan, Conditions: w.Conditions, Dumps: c.dumps}
	protected, err := w.Protected(ctx)
	if err != nil {
		return removal, err
	}
	if protected != c.protected {
		if err := w.shield(ctx, c, protected); err != nil {
			return removal, err
		}
	}
	switch {
	case w.spec.TTL > 0:
		removal.Act = redisops.Expire
		if err := w.refreshExpiries(ctx, c); err != nil {
			return removal, err
		}
	case w.spec.Backup:
		removal.Idle = w.idleSinceCopy(c)
	}
	n := min(most, removal.Most(), c.pending())
	if w.limiter != nil {
		n = min(n, w.limiter.Burst())
	}
	if c.dumps != nil {
		n = Fitting(c.dumps[c.done:c.done+n], CallBytes, func(d redisops.Dump) int64 { return int64(len(d.Value)) })
		removal.Dumps = c.dumps[c.done : c.done+n]
	}
	removal.Names = c.names[c.done : c.done+n]
	if w.limiter != nil {
		err = w.limiter.WaitN(ctx, n)
	}
	return removal, err
}

// shield takes out of a chunk the keys that have become protected since it was filled.
// One that an earlier attempt has already deleted stays in it, to be counted and to keep its backup.
func (w *work) shield(ctx context.Context, c *chunk, protected *glob.Set) error {
	gone := map[string]bool{}
	if c.doubtful {
		names := slices.DeleteFunc(slices.Clone(c.names[c.done:]), func(name string) bool { return !protected.Match(name) })
		untouched, err := w.untouched(ctx, names)
		if err != nil {
			return err
		}
		for i, name := range names {
			gone[name] = !untouched[i]
		}
	}
	c.protected = protected
	c.retain(func(name string) bool { return gone[name] || !protected.Match(name) })
	return nil
}

// account records the server's reply to a removal. Where an earlier reply
// may have been lost, every committed name that is gone counts as deleted.
func (w *work) account(ctx context.Context, c *chunk, removal redisops.Removal, removed redisops.Removed) error {
	first := c.done
	if !removal.Checked() {
		if c.doubtful {
			removed.Deleted = len(removal.Names)
		}
		c.done += len(removal.Names)
		c.deleted += int64(removed.Deleted)
		return nil
	}
	if err := w.retryChanged(ctx, c, removal, removed.Fates); err != nil {
		return err
	}
	for i, fate := range removed.Fates {
		switch {
		case fate == redisops.Done || fate == redisops.Missing && c.doubtful:
			c.deleted++
		case fate == redisops.Missing && !removed.Resent: // somebody else deleted it, and an undo must not bring it back
			c.spare(first+i, redisops.Ineligible)
		default:
			c.spare(first+i, fate)
		}
	}
	c.done += len(removal.Names)
	return nil
}
