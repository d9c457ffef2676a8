package purge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/time/rate"

	"steward/internal/glob"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

type (
	attempt = runner.Attempt[checkpoint, Result]
	step    = runner.Step[checkpoint, Result]
)

// purge is one attempt's work.
type purge struct {
	*selector
	attempt *attempt
	journal *journal
	limiter *rate.Limiter // nil without a rate
	capped  atomic.Bool   // a sweep found more than the cap allows
	// exhausted is set if the cap left no room as the round began. Reaching it within a
	// round is not enough to stop: some of what was reserved may not have been deleted.
	exhausted bool
}

// Work implements runner.Kind. Any fault ends the attempt, so that a dropped
// connection, a failover and a crash are all recovered from in the same way.
func (k Kind) Work(ctx context.Context, a *attempt, params Params) error {
	if err := k.checkResumable(ctx, a.Run); err != nil {
		return err
	}
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	p := &purge{attempt: a}
	if p.selector, err = k.newSelector(ctx, client, params, a.Protected()); err != nil {
		return err
	}
	p.journal = openJournal(k.Store, a, params)
	if params.Rate > 0 {
		const callsASecond = 20
		p.limiter = rate.NewLimiter(rate.Limit(params.Rate), max(params.Rate/callsASecond, 1))
	}
	return keyspace.Scan{Selector: p.Selector, Address: a.Run.Address, Progress: &p.journal.state.Progress}.Run(ctx, p)
}

// checkResumable refuses a purge whose keys have begun to come back, or whose backup is no longer whole.
func (k Kind) checkResumable(ctx context.Context, run store.Run) error {
	undone, err := k.Store.HasBegun(ctx, UndoName, run.AsSubject())
	if err != nil {
		return err
	}
	if undone {
		return problem.New(problem.Conflict, "purge.resume_undone")
	}
	expired, err := k.Store.BackupExpired(ctx, run.ID)
	if expired {
		return problem.New(problem.Conflict, "purge.resume_no_backup")
	}
	return err
}

// BeginRound implements keyspace.Sweeper.
func (p *purge) BeginRound(ctx context.Context, masters redisops.Nodes, first bool) error {
	if p.params.DryRun {
		return nil
	}
	if err := masters.Writable(); err != nil {
		return err
	}
	if first && p.params.Backup {
		if err := checkBackup(ctx, masters[0]); err != nil {
			return err
		}
	}
	if err := p.finishOpenChunks(ctx); err != nil {
		return fmt.Errorf("finish the deletions of an earlier attempt: %w", err)
	}
	p.capped.Store(false)
	p.exhausted = p.journal.room.Load() <= 0
	return nil
}

// Rescan implements keyspace.Sweeper. It takes back what the stale nodes would have counted twice.
func (p *purge) Rescan(ctx context.Context, nodes, stale redisops.Nodes) (redisops.Nodes, error) {
	state := &p.journal.state
	if len(state.Nodes) > 0 {
		p.attempt.Note(ctx, "purge.rescanning")
	}
	if p.params.DryRun { // nothing was deleted, so all would be found again
		*state = emptyCheckpoint()
		forget := func(tx store.Tx) error { return p.journal.store.DeleteBlob(tx, reportOf(p.attempt.Run.ID)) }
		return nodes, p.attempt.Save(ctx, step{Checkpoint: state, Write: forget})
	}
	if !state.WasAt(p.attempt.Run.Address) {
		return stale, nil
	}
	err := p.recount(ctx, stale)
	p.exhausted = p.journal.room.Load() <= 0 // the keys that came back have made room
	return stale, err
}

// Sweep implements keyspace.Sweeper.
func (p *purge) Sweep(ctx context.Context, node *redisops.Node, from keyspace.Position) error {
	return newSweep(p, node, from).run(ctx)
}

// EndRound implements keyspace.Sweeper. It halts a purge that its cap has stopped.
func (p *purge) EndRound() error {
	if !p.exhausted || !p.capped.Load() {
		return nil
	}
	limit := p.journal.limit()
	return &runner.Halt{By: store.ByCap, Needs: new(2 * max(limit, p.journal.state.Settled.Deleted)), Reason: message.New("purge.capped", p.params.count(limit))}
}

// finishOpenChunks deletes what an earlier attempt committed to and may not have finished.
func (p *purge) finishOpenChunks(ctx context.Context) error {
	counted := map[string]bool{} // after a rescan, one name can be in two of them
	for _, seq := range slices.Sorted(maps.Keys(p.journal.state.Open)) {
		c, err := readChunk(ctx, p.journal.store, p.attempt.Run.ID, seq, p.params.Backup)
		if err != nil {
			return err
		}
		c.retain(func(name string) bool {
			defer func() { counted[name] = true }()
			return !counted[name]
		})
		for c.pending() > 0 {
			removal, err := p.nextRemoval(ctx, c, c.pending())
			if err != nil {
				return err
			}
			if err := p.attempt.Proceed(ctx); err != nil {
				return err
			}
			removed, err := p.client.Remove(ctx, removal)
			if err != nil {
				return fmt.Errorf("delete keys: %w", err)
			}
			if err := p.account(ctx, c, removal, removed); err != nil {
				return err
			}
		}
		if err := p.journal.commit(ctx, entry{settled: []*chunk{c}}); err != nil {
			return err
		}
	}
	return nil
}

// nextRemoval returns the next call's worth of a chunk, once the rate allows it.
func (p *purge) nextRemoval(ctx context.Context, c *chunk, most int) (redisops.Removal, error) {
	removal := redisops.Removal{Scan: p.Scan, NoTTL: p.params.NoTTL, Dumps: c.dumps}
	protected, err := p.Protected(ctx)
	if err != nil {
		return removal, err
	}
	if protected != c.protected {
		if err := p.shield(ctx, c, protected); err != nil {
			return removal, err
		}
	}
	n := min(most, removal.Most(), c.pending())
	if p.limiter != nil {
		n = min(n, p.limiter.Burst())
	}
	if c.dumps != nil {
		n = fitting(c.dumps[c.done:c.done+n], callBytes, func(d redisops.Dump) int64 { return int64(len(d.Value)) })
		removal.Dumps = c.dumps[c.done : c.done+n]
	}
	removal.Names = c.names[c.done : c.done+n]
	if p.limiter != nil {
		err = p.limiter.WaitN(ctx, n)
	}
	return removal, err
}

// shield takes out of a chunk the keys that have become protected since it was filled.
// One that an earlier attempt has already deleted stays in it, to be counted and to keep its backup.
func (p *purge) shield(ctx context.Context, c *chunk, protected *glob.Set) error {
	gone := map[string]bool{}
	if c.doubtful {
		names := slices.DeleteFunc(slices.Clone(c.names[c.done:]), func(name string) bool { return !protected.Match(name) })
		exist, err := p.client.Exist(ctx, names)
		if err != nil {
			return err
		}
		for i, name := range names {
			gone[name] = !exist[i]
		}
	}
	c.protected = protected
	c.retain(func(name string) bool { return gone[name] || !protected.Match(name) })
	return nil
}

// account records the server's reply to a removal. Where an earlier reply
// may have been lost, every committed name that is gone counts as deleted.
func (p *purge) account(ctx context.Context, c *chunk, removal redisops.Removal, removed redisops.Removed) error {
	first := c.done
	if !removal.Checked() {
		if c.doubtful {
			removed.Deleted = len(removal.Names)
		}
		c.done += len(removal.Names)
		c.deleted += int64(removed.Deleted)
		return nil
	}
	if err := p.retryChanged(ctx, c, removal, removed.Fates); err != nil {
		return err
	}
	for i, fate := range removed.Fates {
		switch {
		case fate == redisops.Deleted || fate == redisops.Missing && c.doubtful:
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
