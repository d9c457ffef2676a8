package jobs

import (
	"context"
	"errors"
	"time"

	"steward/internal/store"
)

// Sweep recovers whatever a dead process or a lost queue left behind. Any number of processes may call it.
func (s *Service) Sweep(ctx context.Context) error {
	return errors.Join(s.Reap(ctx), s.redeliver(ctx, ""))
}

// Reap takes runs away from processes that have stopped renewing their leases.
func (s *Service) Reap(ctx context.Context) error {
	ids, err := s.Store.LapsedRuns(ctx)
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

// redeliver queues the runs that have waited too long or, given an address, all that wait for that Redis.
func (s *Service) redeliver(ctx context.Context, freed string) error {
	ids, err := s.Store.TakeDeliveries(ctx, s.Targets.Bindings(), freed, redeliver)
	for _, id := range ids {
		if err := s.Enqueue(ctx, id); err != nil {
			return err
		}
	}
	return err
}
