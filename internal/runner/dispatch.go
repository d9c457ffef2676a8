package runner

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"steward/internal/message"
	"steward/internal/store"
)

// A run that cannot start yet waits in SQL, and is put on the queue when it can. The claim checks again, under a lock.

// Lane is a queue with places of its own on each worker.
type Lane string

// The lanes.
const (
	Ordinary Lane = ""
	// Prompt is for runs that must start on time, however much other work there is.
	Prompt Lane = "prompt"
)

// Lanes lists them all.
var Lanes = []Lane{Prompt, Ordinary}

// Queue carries the ids of runs to the workers. It may lose any.
type Queue interface {
	Enqueue(ctx context.Context, lane Lane, runID string) error
	// Backlogged reports whether the lane holds ids that no worker has taken yet.
	Backlogged(ctx context.Context, lane Lane) (bool, error)
}

// redeliver is how long a run may be on the queue before it is looked at again.
const redeliver = 2 * time.Second

// obstacle says what a run must wait for, if anything.
func (c *Client) obstacle(run store.Turn, occupants []store.Turn) message.Message {
	rivals := 0
	for _, other := range occupants {
		sameJob := run.JobID != "" && run.JobID == other.JobID
		switch {
		case other.ID == run.ID:
		case other.State == store.Paused && sameJob:
			return message.New("runner.waits_for_cap", other.ID)
		case other.State == store.Paused:
		case sameJob:
			return "runner.waits_for_job"
		case run.Scope != "" && other.Scope != "" && (strings.HasPrefix(run.Scope, other.Scope) || strings.HasPrefix(other.Scope, run.Scope)):
			return "runner.waits_for_scope"
		case run.Heavy && other.Heavy && run.Address == other.Address:
			rivals++
		}
	}
	if run.Heavy && rivals >= c.HeavyLimit {
		return "runner.waits_for_place"
	}
	return ""
}

// started leaves out the occupants that are only about to start, and so would otherwise wait for each other.
func started(occupants []store.Turn) []store.Turn {
	return slices.DeleteFunc(occupants, func(t store.Turn) bool { return t.State == store.Queued })
}

// fullAddresses returns the targets that have no place for another heavy run.
func (c *Client) fullAddresses(occupants []store.Turn) (full []string) {
	heavy := map[string]int{}
	for _, t := range occupants {
		if !t.Heavy || t.State == store.Paused {
			continue
		}
		heavy[t.Address]++
		if heavy[t.Address] == c.HeavyLimit {
			full = append(full, t.Address)
		}
	}
	return full
}

// requeue prepares a locked run to be taken after a delay. If it could start now, it goes on the queue with the commit.
func (c *Client) requeue(tx store.Tx, run *store.Run, now time.Time, delay time.Duration) error {
	run.NotBefore = store.At(now.Add(delay))
	run.LeaseUntil = store.At(now.Add(delay + c.Lease))
	run.DeliverAt = store.Time{}
	if delay > 0 || run.Foreground {
		return nil
	}
	occupants, err := c.store.Occupants(tx)
	if err != nil || c.obstacle(run.Turn(), occupants) != "" {
		return err
	}
	if run.ParentID == "" { // a step is also left for the worker that has just started it, which is quicker than the queue
		run.DeliverAt = store.At(now.Add(redeliver))
	}
	c.enqueueAfterCommit(tx, *run)
	return nil
}

func (c *Client) enqueueAfterCommit(tx store.Tx, run store.Run) {
	tx.AfterCommit(func(ctx context.Context) {
		if err := c.enqueue(ctx, c.Kinds.Traits(run.Kind).Lane, run.ID); err != nil { // the sweep delivers it again
			slog.Warn("cannot queue a run yet", "run", run.ID, "error", err)
		}
	})
}

func (c *Client) enqueue(ctx context.Context, lane Lane, runID string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return c.queue.Enqueue(ctx, lane, runID)
}

// startable returns the ids of a lane's waiting runs that could all start now, oldest first.
func (w *Worker) startable(ctx context.Context, lane Lane, overdue bool) ([]string, error) {
	const pageSize, most = 20, 200
	filter := store.WaitingFilter{Bindings: w.Targets.Bindings(), Overdue: overdue}
	for _, kind := range w.Kinds.All() {
		if traits := kind.Traits(); traits.Lane == lane {
			filter.Kinds = append(filter.Kinds, traits.Name)
		}
	}
	occupants, err := w.store.Occupants(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := w.store.WokenRuns(ctx, filter, most/2)
	if err != nil {
		return nil, err
	}
	for page := (store.Page{Limit: pageSize}); len(ids) < most; {
		filter.Full = w.fullAddresses(occupants)
		waiting, err := w.store.WaitingRuns(ctx, filter, page)
		if err != nil {
			return nil, err
		}
		for _, run := range waiting {
			page.After = run.ID
			if w.obstacle(run, occupants) == "" {
				ids = append(ids, run.ID)
				occupants = append(occupants, run)
			}
		}
		if len(waiting) < pageSize {
			break
		}
	}
	return ids, nil
}

// deliver puts runs on the queue, unless another process has just done so.
func (w *Worker) deliver(ctx context.Context, lane Lane, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	ids, err := w.store.MarkDelivered(ctx, ids, redeliver)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	for _, id := range ids {
		if err := w.enqueue(ctx, lane, id); err != nil {
			return err
		}
	}
	return nil
}

// Work is what a worker does with a delivered run: it gives it an attempt, and then goes on
// with a run that waited for its place, which saves that one a trip through the queue.
func (w *Worker) Work(ctx context.Context, lane Lane, runID string) {
	for w.Execute(ctx, runID) && ctx.Err() == nil {
		next, err := w.startable(ctx, lane, false)
		if err != nil || len(next) == 0 || w.deliver(ctx, lane, next[1:]) != nil {
			return // the sweep finds whatever is left
		}
		runID = next[0]
	}
}

// explainWaits sets the status of each queued run to what it is waiting for.
func (c *Client) explainWaits(ctx context.Context, runs []store.Run) error {
	if !slices.ContainsFunc(runs, func(run store.Run) bool { return run.State == store.Queued }) {
		return nil
	}
	occupants, err := c.store.Occupants(ctx)
	if err != nil {
		return err
	}
	freezes, err := c.store.Freezes(ctx)
	occupants = started(occupants)
	for i, run := range runs {
		if run.State != store.Queued {
			continue
		}
		runs[i].Status = cmp.Or(c.obstacle(run.Turn(), occupants), run.Status)
		if len(freezes) == 0 {
			continue
		}
		f, err := c.store.FreezeOn(ctx, run)
		if err != nil {
			return err
		}
		if f != nil {
			runs[i].Status = frozenUntil(*f)
		}
	}
	return err
}
