package runner

import (
	"context"
	"errors"
	"time"

	"steward/internal/message"
	"steward/internal/store"
)

// Sweep recovers whatever a dead process or a lost queue left behind, and delivers
// the runs whose wait is over. Any number of processes may call it.
func (w *Worker) Sweep(ctx context.Context) error {
	err := errors.Join(w.Reap(ctx), w.thaw(ctx))
	for _, lane := range Lanes {
		err = errors.Join(err, w.sweepLane(ctx, lane))
	}
	return err
}

// Reap takes runs away from processes that have stopped renewing their leases.
func (w *Worker) Reap(ctx context.Context) error {
	ids, err := w.store.LapsedRuns(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := w.RecheckHome(ctx); err != nil {
		return err
	}
	for _, id := range ids {
		_, failure := w.change(ctx, id, w.reap)
		err = errors.Join(err, failure)
	}
	return err
}

func (w *Worker) reap(tx store.Tx, run *store.Run, now time.Time) error {
	held := run.State == store.Running && !run.Parked() || run.State == store.Queued && run.Foreground
	switch {
	case !held || run.LeaseUntil.After(now):
		return nil // somebody else was quicker
	case run.Request != "":
		return w.grant(tx, run)
	case run.Foreground:
		run.Error = "runner.command_gone"
		return w.move(tx, run, Pause, message.Sentences("runner.paused", run.Error))
	}
	return w.retry(tx, run, now, message.New("runner.worker_silent", run.Worker), 0, nil) // that is no fault of its job's
}

func (w *Worker) sweepLane(ctx context.Context, lane Lane) error {
	ids, err := w.startable(ctx, lane, true)
	if err != nil || len(ids) == 0 {
		return err
	}
	// While the queue has a backlog the workers have no place, and an overdue run is most likely still in it.
	backlogged, err := w.queue.Backlogged(ctx, lane)
	if err != nil || backlogged {
		return err
	}
	if err := w.RecheckHome(ctx); err != nil {
		return err
	}
	return w.deliver(ctx, lane, ids)
}
