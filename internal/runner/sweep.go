package runner

import (
	"context"
	"errors"
	"time"

	"steward/internal/store"
)

// Sweep recovers whatever a dead process or a lost queue left behind, and delivers
// the runs whose wait is over. Any number of processes may call it.
func (s *Service) Sweep(ctx context.Context) error {
	err := s.Reap(ctx)
	for _, lane := range Lanes {
		err = errors.Join(err, s.sweepLane(ctx, lane))
	}
	return err
}

// Reap takes runs away from processes that have stopped renewing their leases.
func (s *Service) Reap(ctx context.Context) error {
	ids, err := s.Store.LapsedRuns(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := s.RecheckHome(ctx); err != nil {
		return err
	}
	for _, id := range ids {
		_, failure := s.change(ctx, id, s.reap)
		err = errors.Join(err, failure)
	}
	return err
}

func (s *Service) reap(ctx context.Context, run *store.Run, now time.Time) error {
	held := run.State == store.Running || run.State == store.Queued && run.Foreground
	switch {
	case !held || run.LeaseUntil.After(now):
		return nil // somebody else was quicker
	case run.Request != "":
		return s.grant(ctx, run)
	case run.Foreground:
		run.Error = "The command that ran it is gone. It goes on only if someone resumes it."
		return s.move(ctx, run, Pause, "Paused. "+run.Error)
	}
	return s.retry(ctx, run, now, "Its worker, "+run.Worker+", went silent.", 0)
}

func (s *Service) sweepLane(ctx context.Context, lane Lane) error {
	ids, err := s.startable(ctx, lane, true)
	if err != nil || len(ids) == 0 {
		return err
	}
	// While the queue has a backlog the workers have no place, and an overdue run is most likely still in it.
	backlogged, err := s.Queue.Backlogged(ctx, lane)
	if err != nil || backlogged {
		return err
	}
	if err := s.RecheckHome(ctx); err != nil {
		return err
	}
	return s.deliver(ctx, lane, ids)
}
