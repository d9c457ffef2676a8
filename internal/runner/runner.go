package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"steward/internal/loop"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Unless its kind says otherwise, a run fails for good after this many attempts in a row that got no further: about five minutes of trying.
const (
	maxFailures  = 15
	longestRetry = 30 * time.Second
)

// Execute gives a delivered run one attempt, if it is this worker's to take, and reports whether all went well
// for the worker. When ctx ends, the attempt saves its work and the run goes back to the queue.
func (s *Service) Execute(ctx context.Context, runID string) bool {
	if ctx.Err() != nil {
		return false
	}
	_, err := s.attempt(ctx, runID, false)
	if err != nil && !problem.Is(err, problem.NotFound) {
		slog.Warn("cannot work on a run", "run", runID, "error", err)
	}
	return err == nil
}

// Attend carries out a foreground run in this process, with its retries, and
// returns it once it is no longer active. When ctx ends, the run pauses.
func (s *Service) Attend(ctx context.Context, runID string) (store.Run, error) {
	for {
		run, err := s.attempt(ctx, runID, true)
		if err != nil || run.State != store.Queued || !run.Foreground {
			return run, err
		}
		if loop.Sleep(ctx, 50*time.Millisecond) != nil {
			return s.change(ctx, runID, func(ctx context.Context, run *store.Run, _ time.Time) error {
				return s.move(ctx, run, Pause, "Paused: its command was interrupted.")
			})
		}
	}
}

// attempt claims a run if it can, works on it and records the outcome.
func (s *Service) attempt(ctx context.Context, runID string, foreground bool) (store.Run, error) {
	var deadline time.Time
	claimed := false
	run, err := s.change(ctx, runID, func(ctx context.Context, run *store.Run, now time.Time) (err error) {
		deadline = time.Now().Add(s.Lease)
		claimed, err = s.claim(ctx, run, now, foreground)
		return err
	})
	if err != nil || !claimed {
		return run, err
	}
	slog.Info("run started", "run", run.ID, "kind", run.Kind, "attempt", run.Attempt)

	workCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := &Attempt{Run: run, service: s, stop: stop, deadline: deadline, progress: run.Progress}
	var keeper sync.WaitGroup
	keepCtx, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	keeper.Go(func() { a.keep(keepCtx) })
	failure := s.work(workCtx, a)
	stopKeeping()
	keeper.Wait()

	run, err = s.change(ctx, runID, func(txCtx context.Context, run *store.Run, now time.Time) error {
		if run.State != store.Running || run.Attempt != a.Run.Attempt {
			return nil // it has passed to another attempt, or was stopped while this one was silent
		}
		return s.conclude(txCtx, a, run, now, failure, ctx.Err() != nil)
	})
	slog.Info("run stopped", "run", run.ID, "kind", run.Kind, "attempt", a.Run.Attempt, "state", run.State, "reason", run.Error)
	return run, err
}

// claim starts the next attempt at a locked run, unless the run is not for this process or must wait.
func (s *Service) claim(ctx context.Context, run *store.Run, now time.Time, foreground bool) (bool, error) {
	if run.State != store.Queued || run.Foreground != foreground {
		return false, nil
	}
	if _, err := s.kind(system, run.Kind); err != nil { // another worker may have it
		return false, err
	}
	if err := s.Targets.Serve(run.Binding); err != nil {
		return false, err
	}
	if run.NotBefore.After(now) {
		return false, nil
	}
	if err := s.Store.Lock(ctx, "claim"); err != nil {
		return false, err
	}
	occupants, err := s.Store.Occupants(ctx)
	if err != nil {
		return false, err
	}
	run.LeaseUntil = store.At(now.Add(s.Lease))
	if s.obstacle(run.Turn(), started(occupants)) != "" {
		run.DeliverAt = store.Time{}
		if foreground { // it keeps its place in line, so that the workers leave it room
			run.DeliverAt = store.At(now.Add(redeliver))
		}
		return false, s.Store.SaveRun(ctx, *run)
	}
	run.Attempt, run.Worker, run.Error = run.Attempt+1, s.Worker, ""
	if run.StartedAt.IsZero() {
		run.StartedAt = store.Now()
	}
	return true, s.move(ctx, run, claim, fmt.Sprintf("Attempt %d began on %s.", run.Attempt, s.Worker))
}

// work calls the kind. A panic in it fails the run and spares the process.
func (s *Service) work(ctx context.Context, a *Attempt) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a run panicked", "run", a.Run.ID, "panic", cause, "stack", string(debug.Stack()))
			err = problem.New(problem.Conflict, "Steward has a fault, which is in the worker's log: %v", cause)
		}
	}()
	kind, err := s.kind(system, a.Run.Kind)
	if err != nil {
		return err
	}
	params, err := s.Store.Params(ctx, a.Run.ID)
	if err != nil {
		return err
	}
	return redisops.Explain(kind.work(ctx, a, params))
}

// conclude moves a locked run on from an attempt that ended with failure, or with none.
func (s *Service) conclude(ctx context.Context, a *Attempt, run *store.Run, now time.Time, failure error, leaving bool) error {
	run.Progress = a.achieved()
	halt, halted := errors.AsType[*Halt](failure)
	switch {
	case failure == nil:
		run.Fraction, run.Halt, run.Error = 1, "", ""
		return s.move(ctx, run, succeed, "Finished.")
	case run.Request != "":
		return s.grant(ctx, run)
	case halted:
		return s.halt(ctx, run, halt)
	case leaving && run.Foreground:
		return s.move(ctx, run, Pause, "Paused: its command was interrupted.")
	case leaving:
		if err := s.requeue(ctx, run, now, 0); err != nil {
			return err
		}
		return s.move(ctx, run, release, "Its worker is stopping, and handed it on.")
	case problem.Lasting(failure):
		run.Error = store.Text(failure.Error())
		return s.move(ctx, run, fail, "Failed. "+run.Error)
	case redisops.Loading(failure) || store.OutOfSpace(failure): // that takes as long as it takes
		run.Failures = min(run.Failures, 3)
	}
	return s.retry(ctx, run, now, failure.Error(), loop.Backoff(run.Failures+1, longestRetry))
}

// halt pauses a locked run for a person to decide.
func (s *Service) halt(ctx context.Context, run *store.Run, halt *Halt) error {
	run.Halt, run.Needs, run.Error = halt.By, halt.Needs, store.Text(halt.Reason)
	return s.move(ctx, run, Pause, "Stopped by "+halt.By.Cause()+". "+halt.Reason)
}

// grant makes the change that was asked of a running run.
func (s *Service) grant(ctx context.Context, run *store.Run) error {
	if run.Request == store.Cancelled {
		return s.move(ctx, run, Cancel, "Cancelled.")
	}
	return s.move(ctx, run, Pause, "Paused.")
}

// retry queues a locked run again after a failure that may pass, unless there have been too many.
func (s *Service) retry(ctx context.Context, run *store.Run, now time.Time, reason string, delay time.Duration) error {
	run.Failures, run.Error = run.Failures+1, store.Text(reason)
	if run.Failures >= cmp.Or(s.traitsOf(*run).Tries, maxFailures) {
		return s.move(ctx, run, fail, fmt.Sprintf("Failed %d times in a row. %s", run.Failures, reason))
	}
	if err := s.requeue(ctx, run, now, delay); err != nil {
		return err
	}
	return s.move(ctx, run, release, fmt.Sprintf("Interrupted; it goes on in %s. %s", delay, reason))
}
