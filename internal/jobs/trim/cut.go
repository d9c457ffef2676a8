package trim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"steward/internal/pack"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/sweep"
)

// A place is how far the trimming has come through the plan.
type place struct {
	// Servers is the identity of the masters that were written to.
	Servers string `json:"servers"`
	Done    int64  `json:"done"` // chunks
	// Of the next chunk: how many entries have been counted, and how many keys reached.
	Removed int64 `json:"removed"`
	Reached int   `json:"reached"`
	// Busy is set unless the last attempt is known to have counted all that it removed.
	Busy bool `json:"busy"`
}

// A cutter works through the plan.
type cutter struct {
	*work
	*place
	guards  []sweep.LagGuard
	limiter *rate.Limiter
	saved   time.Time
}

func (w *work) cutAll(ctx context.Context) (err error) {
	if w.rule, err = w.params.rule(w.Checkpoint.Now); err != nil {
		return err
	}
	return w.client.Steadily(ctx, func(masters redisops.Nodes) error {
		c := &cutter{work: w, place: &w.Checkpoint.Cutting, limiter: w.params.Limiter()}
		for _, node := range masters {
			c.guards = append(c.guards, sweep.LagGuard{Lease: w.Lease, Node: node})
		}
		if err := c.recover(ctx, masters.Identity()); err != nil {
			return fmt.Errorf("count what an earlier attempt removed: %w", err)
		}
		c.Busy = true
		if err := c.record(ctx, nil); err != nil {
			return err
		}
		for stored, err := range w.store.ChunksAfter(ctx, planOf(w.Run.ID), c.Done) {
			if err == nil {
				err = c.cutChunk(ctx, stored.Data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// recover corrects the count by the keys' levels: for the chunk that a fault cut short, or
// for all if Redis has restarted or failed over. It may then have lost writes, so those are made again.
func (c *cutter) recover(ctx context.Context, servers string) error {
	restarted := c.Servers != "" && c.Servers != servers
	c.Servers = servers
	if !restarted && !c.Busy {
		return nil
	}
	current := c.Done + 1
	if restarted {
		c.Result.Removed, c.Done, c.Removed, c.Reached = 0, 0, 0, 0
	}
	for stored, err := range c.store.ChunksAfter(ctx, planOf(c.Run.ID), c.Done) {
		if err != nil || stored.Seq > current {
			return err
		}
		gone, err := c.goneSincePlan(ctx, stored.Data)
		if err != nil {
			return err
		}
		c.Result.Removed += max(gone-c.Removed, 0)
		if !restarted {
			c.Removed = max(gone, c.Removed)
		}
	}
	return nil
}

func (c *cutter) goneSincePlan(ctx context.Context, chunk []byte) (gone int64, _ error) {
	keys, err := decodePlan(chunk)
	if err != nil {
		return 0, err
	}
	now, err := c.client.Excesses(ctx, c.rule, namesOf(keys))
	for i, excess := range now {
		gone += max(excess.Level-keys[i].Level, 0)
	}
	return gone, err
}

// record saves the place, and the keys of the current chunk that have been reached as its part of the report.
func (c *cutter) record(ctx context.Context, reached []planned) error {
	c.saved = time.Now()
	c.show()
	seq := c.Done + 1
	if c.Reached == 0 { // the chunk has just been finished
		seq = c.Done
	}
	return c.save(ctx, func(tx store.Tx) error {
		if len(reached) == 0 {
			return nil
		}
		return c.store.PutChunk(tx, sweep.ReportOf(c.Run.ID), seq, pack.Strings(namesOf(reached)))
	})
}

func (c *cutter) show() {
	share := min(float64(c.Result.Removed)/float64(max(c.Checkpoint.Expected, 1)), 0.99)
	c.Report(planningShare+(1-planningShare)*share, "trim.did", entries(c.Result.Removed))
}

func (c *cutter) cutChunk(ctx context.Context, chunk []byte) error {
	const saveEvery = 200 * time.Millisecond
	keys, err := decodePlan(chunk)
	if err != nil {
		return err
	}
	for pending := slices.Clone(keys); len(pending) > 0; {
		ahead := len(keys) - len(pending)
		called, unfinished, err := c.cutSome(ctx, pending)
		c.Reached = max(c.Reached, ahead+called)
		if err != nil {
			c.Busy = called > 0 // the call itself failed
			return errors.Join(err, c.record(ctx, keys[:c.Reached]))
		}
		pending = pending[called-len(unfinished):]
		copy(pending, unfinished)
		if time.Since(c.saved) < saveEvery {
			continue
		}
		if err := c.record(ctx, keys[:c.Reached]); err != nil {
			return err
		}
	}
	c.Done++
	c.Removed, c.Reached = 0, 0
	return c.record(ctx, keys)
}

// cutSome makes one call on the first of the keys. It returns on how many, and those of them that have more to lose.
func (c *cutter) cutSome(ctx context.Context, pending []planned) (called int, unfinished []planned, err error) {
	limit := c.params.Limit(c.Run)
	room := max(limit-c.Result.Removed, 0)
	names, limits, err := c.nextCall(ctx, pending, room)
	if err != nil {
		return 0, nil, err
	}
	trimmed, err := c.client.Trim(context.WithoutCancel(ctx), c.rule, c.params.NoTTL, names, limits)
	if err != nil {
		return len(names), nil, fmt.Errorf("trim keys: %w", err)
	}
	protected, err := c.Protected(ctx)
	for i, t := range trimmed {
		c.Removed += t.Removed
		c.Result.Removed += t.Removed
		if t.More && err == nil && !protected.Match(names[i]) {
			// A key that had more than was thought gets twice as much each time.
			unfinished = append(unfinished, planned{name: names[i], Count: max(pending[i].Count-t.Removed, 2*t.Removed, 1)})
		}
	}
	if err == nil && room == 0 && len(unfinished) > 0 {
		return 0, nil, sweep.Capped(limit, c.Result.Removed, entries(limit))
	}
	return len(names), unfinished, err
}

// nextCall waits until the next call may be made, and shares among its keys what it may remove. With no room it only asks whether more should go.
func (c *cutter) nextCall(ctx context.Context, pending []planned, room int64) (names []string, limits []int64, _ error) {
	for i := range c.guards {
		if err := c.guards[i].Await(ctx); err != nil {
			return nil, nil, err
		}
	}
	protected, err := c.Protected(ctx)
	if err != nil {
		return nil, nil, err
	}
	budget := min(room, redisops.TrimEntries)
	if c.limiter != nil {
		budget = min(budget, int64(c.limiter.Burst()))
	}
	left := budget
	for _, key := range pending[:min(len(pending), redisops.TrimKeys)] {
		share := min(key.Count, left)
		if protected.Match(key.name) {
			share = 0
		}
		names, limits, left = append(names, key.name), append(limits, share), left-share
		if left == 0 && room > 0 {
			break
		}
	}
	if c.limiter != nil {
		if err := c.limiter.WaitN(ctx, int(budget-left)); err != nil {
			return nil, nil, err
		}
	}
	return names, limits, c.Proceed(ctx)
}
