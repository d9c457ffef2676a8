package runner

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"steward/internal/access"
	"steward/internal/loop"
	"steward/internal/store"
)

// A run that waits for something outside Steward, or for its steps, is parked: it stays running, and holds no worker and no lease.

// Wait is the error with which a kind parks its run. Work is called again after a time, or once one of the run's steps has stopped.
type Wait struct {
	For time.Duration
	// Frozen is set if a freeze holds what it waits for. Its timeout then begins again afterwards.
	Frozen bool
}

func (Wait) Error() string { return "the run is waiting" }

// woken reports whether a step of the run has changed since its attempt began, or since it was parked.
func woken(run store.Run) bool { return run.NotBefore.IsZero() }

// park ends an attempt at a locked run without ending the run. Any process may then go on with it.
func (c *Client) park(tx store.Tx, run *store.Run, now time.Time, wait Wait) error {
	if woken(*run) {
		wait.For = 0
	}
	if wait.Frozen {
		run.Deadline = store.Time{}
	}
	run.Worker = ""
	run.Foreground = false
	run.Failures = 0
	run.NotBefore = store.At(now.Add(withinDeadline(*run, now, wait.For)))
	run.DeliverAt = store.Time{}
	return c.store.SaveRun(tx, *run)
}

// withinDeadline shortens a wait that would outlast a run's timeout.
func withinDeadline(run store.Run, now time.Time, wait time.Duration) time.Duration {
	if run.Deadline.IsZero() || run.Committed {
		return wait
	}
	return min(wait, max(run.Deadline.Sub(now), 0))
}

// heldByStep reports whether a run that has steps is paused only because one of them is.
func heldByStep(run store.Run) bool {
	return run.State == store.Paused && (run.Halt == store.ByStep || run.Halt == store.ByCap || run.Halt == store.ByGuard)
}

// tellParent has a step's parent look at it again. That takes a transaction of its own, since a parent is always locked
// before its steps. If it is lost, a parked parent notices when its wait is over.
func (c *Client) tellParent(ctx context.Context, step store.Run) {
	_, err := c.change(ctx, step.ParentID, func(tx store.Tx, run *store.Run, now time.Time) error {
		if heldByStep(*run) && step.State != store.Paused {
			return c.goOn(tx, run, now, "runner.step_went_on")
		}
		if run.State != store.Running {
			return nil
		}
		run.NotBefore = store.Time{}
		c.enqueueAfterCommit(tx, *run)
		return c.store.SaveRun(tx, *run)
	})
	if err != nil {
		slog.Warn("cannot tell a workflow of its step", "run", step.ParentID, "error", err)
	}
}

// stopSteps has the steps of a locked run that has stopped do the same.
func (c *Client) stopSteps(tx store.Tx, parent store.Run) error {
	if Active(parent.State) || !c.Kinds.HasSteps(parent.Kind) {
		return nil
	}
	action := Cancel
	if parent.State == store.Paused {
		action = Pause
	}
	ids, err := c.store.UnfinishedSteps(tx, parent.ID)
	if err != nil {
		return err
	}
	for _, id := range ids {
		_, err := c.change(tx, id, func(tx store.Tx, step *store.Run, now time.Time) error {
			if held, err := c.keepPaused(tx, step, action, "", ""); held || !Allows(*step, action) {
				return err
			}
			step.Halt, step.Needs, step.Error = "", nil, ""
			return c.stop(tx, access.Actor{Name: parent.Title.String()}, step, now, action)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ResumeStep has a step that failed or was cancelled go on from its checkpoint, under its own id, so that what it has sent is not sent as new.
func (c *Client) ResumeStep(tx store.Tx, by access.Actor, id string) error {
	_, err := c.change(tx, id, func(tx store.Tx, step *store.Run, _ time.Time) error {
		if step.State != store.Cancelled {
			return nil
		}
		step.State = store.Failed
		return c.store.SaveRun(tx, *step)
	})
	if err != nil {
		return err
	}
	_, err = c.Resume(tx, by, id, Resumption{})
	return err
}

// PrepareStep plans a run of a saved job as a step of another, with those of the arguments that the job takes.
func (c *Client) PrepareStep(ctx context.Context, parent *Lease, job store.Job, args Args) (Draft, error) {
	names, err := c.Kinds.Placeholders(ctx, job)
	if err != nil {
		return Draft{}, err
	}
	own := Args{}
	for _, name := range names {
		own[name] = args[name]
	}
	drafts, faults, err := c.planEach(ctx, parent.Starter(), job, []Args{own})
	if err != nil {
		return Draft{}, err
	}
	if faults[0] != nil {
		return Draft{}, faults[0]
	}
	drafts[0].id, drafts[0].parentID = store.NewID(), parent.Run.ID
	return drafts[0], nil
}

// Help gives a run and its steps whatever attempts are due, in this process, if there is no worker to do so.
func (w *Worker) Help(ctx context.Context, runID string) error {
	if none, err := w.NoWorker(ctx); !none || err != nil {
		return err
	}
	if err := errors.Join(w.Reap(ctx), w.thaw(ctx)); err != nil {
		return err
	}
	return w.attemptWithSteps(ctx, runID)
}

func (w *Worker) attemptWithSteps(ctx context.Context, runID string) error {
	if _, err := w.attempt(ctx, runID, false); err != nil {
		return err
	}
	steps, err := w.store.UnfinishedSteps(ctx, runID)
	for _, id := range steps {
		err = errors.Join(err, w.attemptWithSteps(ctx, id))
	}
	return err
}

// follow returns a run once it is no longer active, or as it stands when ctx ends.
func (w *Worker) follow(ctx context.Context, run store.Run) (_ store.Run, err error) {
	for err == nil && Active(run.State) && loop.Sleep(ctx, 20*time.Millisecond) == nil {
		if err := w.Help(ctx, run.ID); err != nil && ctx.Err() == nil {
			return run, err
		}
		run, err = w.store.Run(context.WithoutCancel(ctx), run.ID)
	}
	return run, err
}
