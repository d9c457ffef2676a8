package runner

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Worker carries out runs. It alone takes leases, and decides what becomes of an attempt.
type Worker struct {
	*Client
	// Name stands for this process in the timelines of the runs that it takes.
	Name string
	// Saved, if set, is called after each checkpoint. An error from it ends the attempt at that point.
	Saved func(run store.Run) error
}

// NewWorker returns a worker for a client's kinds and targets.
func NewWorker(client *Client, name string) *Worker { return &Worker{Client: client, Name: name} }

// Execute gives a delivered run one attempt, if it is this worker's to take, and reports whether all went well
// for the worker. When ctx ends, the attempt saves its work and the run goes back to the queue.
func (w *Worker) Execute(ctx context.Context, runID string) bool {
	if ctx.Err() != nil {
		return false
	}
	_, err := w.attempt(ctx, runID, false)
	if err != nil && !problem.Is(err, problem.NotFound) {
		slog.Warn("cannot work on a run", "run", runID, "error", err)
	}
	return err == nil
}

// Attend carries out a foreground run in this process, with its retries, and
// returns it once it is no longer active. When ctx ends, the run pauses.
func (w *Worker) Attend(ctx context.Context, runID string) (store.Run, error) {
	for {
		run, err := w.attempt(ctx, runID, true)
		if err == nil && run.Parked() {
			return w.follow(ctx, run)
		}
		if err != nil || run.State != store.Queued || !run.Foreground {
			return run, err
		}
		if loop.Sleep(ctx, 50*time.Millisecond) != nil {
			return w.change(ctx, runID, func(tx store.Tx, run *store.Run, _ time.Time) error {
				return w.move(tx, run, Pause, "runner.interrupted")
			})
		}
	}
}

// attempt claims a run if it can, works on it and records the outcome.
func (w *Worker) attempt(ctx context.Context, runID string, foreground bool) (store.Run, error) {
	var deadline time.Time
	var timeLeft time.Duration
	claimed := false
	run, err := w.change(ctx, runID, func(tx store.Tx, run *store.Run, now time.Time) (err error) {
		deadline = time.Now().Add(w.Lease)
		claimed, err = w.claim(tx, run, now, foreground)
		timeLeft = run.Deadline.Sub(now)
		return err
	})
	if err != nil || !claimed {
		return run, err
	}

	workCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if !run.Deadline.IsZero() && !run.Committed {
		var cancel context.CancelFunc
		workCtx, cancel = context.WithTimeoutCause(workCtx, timeLeft, errTimedOut)
		defer cancel()
	}
	l := &Lease{Run: run, worker: w, stop: stop, deadline: deadline, progress: run.Progress}
	var keeper sync.WaitGroup
	keepCtx, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	keeper.Go(func() { l.keep(keepCtx) })
	failure := w.work(workCtx, l)
	stopKeeping()
	keeper.Wait()
	if _, waits := errors.AsType[Wait](failure); failure != nil && !waits && problem.As(failure) == nil { // people are told less than this
		slog.Info("attempt ended", "run", run.ID, "error", failure)
	}
	failure = interruption(workCtx, failure)

	run, err = w.change(ctx, runID, func(tx store.Tx, run *store.Run, now time.Time) error {
		if run.State != store.Running || run.Attempt != l.Run.Attempt {
			return nil // it has passed to another attempt, or was stopped while this one was silent
		}
		return w.conclude(tx, l, run, now, failure, ctx.Err() != nil)
	})
	if !run.Parked() {
		slog.Info("run stopped", "run", run.ID, "kind", run.Kind, "attempt", l.Run.Attempt, "state", run.State, "reason", run.Error)
	}
	return run, err
}

// interruption returns the timeout or the freeze that has cut an attempt short, however its kind reported that.
func interruption(workCtx context.Context, failure error) error {
	cause := context.Cause(workCtx)
	if _, frozen := errors.AsType[*Halt](cause); failure != nil && (frozen || errors.Is(cause, errTimedOut)) {
		return cause
	}
	return failure
}

// claim starts the next attempt at a locked run, unless the run is not for this process or must wait.
func (w *Worker) claim(tx store.Tx, run *store.Run, now time.Time, foreground bool) (bool, error) {
	if run.State != store.Queued && !run.Parked() || run.Foreground != foreground {
		return false, nil
	}
	if _, err := w.Kinds.Named(run.Kind); err != nil { // another worker may have it
		return false, err
	}
	if err := w.Targets.CheckBinding(run.Binding); err != nil {
		return false, err
	}
	if run.NotBefore.After(now) {
		return false, nil
	}
	run.LeaseUntil = store.At(now.Add(w.Lease))
	parked := run.Parked()
	if !parked {
		if free, err := w.checkWay(tx, run, now); !free {
			return false, err
		}
	}
	run.Worker = w.Name
	run.NotBefore = store.At(now)
	if run.Deadline.IsZero() && run.Timeout.Duration > 0 {
		run.Deadline = store.At(now.Add(run.Timeout.Duration))
	}
	if parked { // its attempt goes on
		return true, w.store.SaveRun(tx, *run)
	}
	run.Attempt++
	run.Error = ""
	if run.StartedAt.IsZero() {
		run.StartedAt = store.Now()
	}
	slog.Info("run started", "run", run.ID, "kind", run.Kind, "attempt", run.Attempt)
	return true, w.move(tx, run, claim, message.New("runner.attempt_began", run.Attempt, w.Name))
}

// checkWay reports whether a locked run that is queued may start. If not, it leaves it to wait.
func (w *Worker) checkWay(tx store.Tx, run *store.Run, now time.Time) (bool, error) {
	if halt := w.approvalHalt(*run); halt != nil { // it was made by a process that asks for none, or has been re-pointed
		return false, w.halt(tx, run, halt)
	}
	if err := w.store.Lock(tx, "claim"); err != nil {
		return false, err
	}
	occupants, err := w.store.Occupants(tx)
	if err != nil {
		return false, err
	}
	freeze, err := w.store.FreezeOn(tx, *run)
	switch {
	case err != nil:
		return false, err
	case freeze != nil && (run.Foreground || run.Attempt > 0):
		return false, w.halt(tx, run, &Halt{By: store.ByFreeze, Reason: frozenUntil(*freeze)})
	case freeze == nil && w.obstacle(run.Turn(), started(occupants)) == "":
		return true, nil
	}
	run.DeliverAt = store.Time{}
	if run.Foreground { // it keeps its place in line, so that the workers leave it room
		run.DeliverAt = store.At(now.Add(redeliver))
	}
	return false, w.store.SaveRun(tx, *run)
}

// work calls the kind. A panic in it fails the run and spares the process.
func (w *Worker) work(ctx context.Context, l *Lease) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a run panicked", "run", l.Run.ID, "panic", cause, "stack", string(debug.Stack()))
			err = problem.New(problem.Conflict, "runner.panicked", cause)
		}
	}()
	kind, err := w.Kinds.Named(l.Run.Kind)
	if err != nil {
		return err
	}
	params, err := w.store.Params(ctx, l.Run.ID)
	if err != nil {
		return err
	}
	return redisops.Explain(kind.work(ctx, l, params))
}

// conclude moves a locked run on from an attempt that ended with failure, or with none.
func (w *Worker) conclude(tx store.Tx, l *Lease, run *store.Run, now time.Time, failure error, leaving bool) error {
	run.Progress = l.achieved()
	halt, halted := errors.AsType[*Halt](failure)
	wait, waits := errors.AsType[Wait](failure)
	switch {
	case failure == nil:
		run.Fraction, run.Halt, run.Error = 1, "", ""
		return w.move(tx, run, succeed, "runner.finished")
	case run.Request != "":
		return w.grant(tx, run)
	case waits || halted && woken(*run): // the step that it would stop for has changed
		return w.park(tx, run, now, wait)
	case errors.Is(failure, errTimedOut) && !run.Committed:
		run.Error = message.Sentences(message.New("runner.timed_out", run.Timeout.String()), run.Status, run.Error) // where it stood, and why it was last tried again
		return w.move(tx, run, fail, message.Sentences("runner.failed", run.Error))
	case halted:
		return w.halt(tx, run, halt)
	case leaving && run.Foreground:
		return w.move(tx, run, Pause, "runner.interrupted")
	case leaving:
		if err := w.requeue(tx, run, now, 0); err != nil {
			return err
		}
		return w.move(tx, run, release, "runner.handed_on")
	case problem.Lasting(failure):
		run.Error = message.Of(failure)
		return w.move(tx, run, fail, message.Sentences("runner.failed", run.Error))
	case redisops.Loading(failure) || store.OutOfSpace(failure): // that takes as long as it takes
		run.Failures = min(run.Failures, 3)
	}
	later, _ := errors.AsType[Later](failure)
	delay := max(later.After, w.Kinds.Traits(run.Kind).Retry.wait(run.Failures+1))
	return w.retry(tx, run, now, message.Sentence(failure), withinDeadline(*run, now, delay), run.Retries)
}

// halt pauses a locked run for a person to decide.
func (c *Client) halt(tx store.Tx, run *store.Run, halt *Halt) error {
	run.Halt, run.Needs, run.Error = halt.By, halt.Needs, halt.Reason
	return c.move(tx, run, Pause, message.New("runner.halted", halt.By, halt.Reason))
}

// grant makes the change that was asked of a running run.
func (c *Client) grant(tx store.Tx, run *store.Run) error {
	if run.Request == store.Cancelled {
		return c.move(tx, run, Cancel, "runner.cancelled")
	}
	return c.move(tx, run, Pause, "runner.paused")
}

// retry queues a locked run again after a failure that may pass, unless there have been too many.
func (w *Worker) retry(tx store.Tx, run *store.Run, now time.Time, reason message.Message, delay time.Duration, retries *int) error {
	run.Failures++
	run.Error = reason
	if run.Failures >= w.Kinds.Traits(run.Kind).Retry.tries(retries) {
		return w.move(tx, run, fail, message.New("runner.gave_up", run.Failures, reason))
	}
	if err := w.requeue(tx, run, now, delay); err != nil {
		return err
	}
	return w.move(tx, run, release, message.New("runner.retrying", delay, reason))
}
