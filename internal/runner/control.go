package runner

import (
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// change lets edit work on a locked run, with the database's time.
func (c *Client) change(ctx context.Context, id string, edit func(tx store.Tx, run *store.Run, now time.Time) error) (store.Run, error) {
	var run store.Run
	err := c.store.Tx(ctx, func(tx store.Tx) (err error) {
		if run, err = c.store.LockRun(tx, id); err != nil {
			return err
		}
		now, err := c.store.Now(tx)
		if err != nil {
			return err
		}
		return edit(tx, &run, now)
	})
	return run, err
}

// move makes a legal change of state to a locked run, and notes it in the timeline.
func (c *Client) move(tx store.Tx, run *store.Run, action Action, note message.Message) error {
	next, legal := transitions[run.State][action]
	if !legal {
		return problem.New(problem.Conflict, "runner.illegal_action", action, run.State)
	}
	run.State = next
	run.Request = ""
	run.EndsAt = store.Time{}
	run.FinishedAt = store.Time{}
	if Finished(next) {
		run.FinishedAt = store.Now()
	}
	if !Active(next) {
		run.Deadline = store.Time{}
	}
	if err := c.store.SaveRun(tx, *run); err != nil {
		return err
	}
	if err := c.store.Log(tx, run.ID, note); err != nil {
		return err
	}
	if err := c.store.Witness(tx); err != nil {
		return err
	}
	if err := c.stopSteps(tx, *run); err != nil {
		return err
	}
	if moved := *run; moved.ParentID != "" && (action == Resume || !Active(next)) {
		tx.AfterCommit(func(ctx context.Context) { c.tellParent(ctx, moved) })
	}
	return c.announce(tx, *run)
}

// steer is change for a person's action.
func (c *Client) steer(ctx context.Context, by access.Actor, id string, action Action, edit func(store.Tx, *store.Run, time.Time) error) (store.Run, error) {
	return c.change(ctx, id, func(tx store.Tx, run *store.Run, now time.Time) error {
		if _, err := c.Kinds.find(by, run.Kind); err != nil {
			return err
		}
		if err := check(*run, action); err != nil {
			return err
		}
		if err := edit(tx, run, now); err != nil {
			return err
		}
		asked := message.New("runner.audit_steer", action, c.Kinds.Noun(run.Kind), run.ID)
		return c.store.Audit(tx, by, run.ID, allowing(asked, *run, action))
	})
}

// allowing adds to a message what an admin has allowed a run that is resumed.
func allowing(m message.Message, run store.Run, action Action) message.Message {
	if action != Resume || run.Allowance == nil {
		return m
	}
	return message.New("runner.allowing", m, run.Allowance)
}

// Stop pauses or cancels a run: at once if nothing is working on it, and otherwise as soon as that work is saved.
func (c *Client) Stop(ctx context.Context, by access.Actor, id string, action Action) (store.Run, error) {
	return c.steer(ctx, by, id, action, func(tx store.Tx, run *store.Run, now time.Time) error {
		run.Halt, run.Needs, run.Error = "", nil, ""
		return c.stop(tx, by, run, now, action)
	})
}

var stopped = map[store.State]message.Message{store.Paused: "runner.paused", store.Cancelled: "runner.cancelled"}

// stop pauses or cancels a locked run, or asks the attempt that holds it to.
func (c *Client) stop(tx store.Tx, by access.Actor, run *store.Run, now time.Time, action Action) error {
	next := transitions[run.State][action]
	if run.State != store.Running || run.Parked() || !run.LeaseUntil.After(now) {
		return c.move(tx, run, action, message.Sentences(message.New("runner.asked", by.Name, action), run.Error, stopped[next]))
	}
	run.Request = next
	if err := c.store.SaveRun(tx, *run); err != nil {
		return err
	}
	if err := c.store.Witness(tx); err != nil {
		return err
	}
	return c.store.Log(tx, run.ID, message.Sentences(message.New("runner.asked", by.Name, action), run.Error))
}

// Resumption says how a run is to go on.
type Resumption struct {
	// Allow raises the cap, or approves the guard, that stopped the run: the most that it may delete or remove in all.
	Allow *int64
	// Foreground keeps the run for a call of Attend.
	Foreground bool
}

// Resume lets a paused or failed run go on from its checkpoint.
func (c *Client) Resume(ctx context.Context, by access.Actor, id string, r Resumption) (store.Run, error) {
	return c.steer(ctx, by, id, Resume, func(tx store.Tx, run *store.Run, now time.Time) error {
		if r.Foreground {
			if err := c.Targets.CheckBinding(run.Binding); err != nil {
				return err
			}
		}
		if r.Allow != nil {
			if *r.Allow < 0 {
				return problem.Field("max", "runner.negative_allowance")
			}
			if run.Halt == store.ByCap && run.Needs != nil && *r.Allow <= *run.Needs/2 { // Needs is twice the cap
				return problem.Field("max", "runner.cap_not_raised", *run.Needs/2)
			}
			run.Allowance = r.Allow
			c.askAgain(by, run)
		} else if run.Halt == store.ByApproval {
			return problem.New(problem.Conflict, run.Error)
		}
		kind, err := c.Kinds.Named(run.Kind)
		if err != nil {
			return err
		}
		if err := kind.resume(tx, by, run, r); err != nil {
			return err
		}
		run.Foreground = r.Foreground
		return c.goOn(tx, run, now, message.New("common.sentence", allowing(message.New("runner.resumed", by.Name), *run, Resume)))
	})
}

// goOn queues a locked run that had stopped.
func (c *Client) goOn(tx store.Tx, run *store.Run, now time.Time, note message.Message) error {
	run.Failures = 0
	run.Halt = ""
	run.Needs = nil
	run.Error = ""
	if err := c.requeue(tx, run, now, 0); err != nil {
		return err
	}
	if err := c.move(tx, run, Resume, note); err != nil {
		return err
	}
	if halt := c.approvalHalt(*run); halt != nil {
		return c.halt(tx, run, halt)
	}
	return nil
}

// Adopt resumes a run for a call of Attend, first waiting out the lease of a process that has died.
func (w *Worker) Adopt(ctx context.Context, by access.Actor, id string, allow *int64) (store.Run, error) {
	first, err := w.store.Run(ctx, id)
	run := first
	for err == nil && !run.Parked() && (run.State == store.Running || run.State == store.Queued && run.Foreground) {
		if run.LeaseUntil.After(first.LeaseUntil.Add(heartbeat)) {
			return run, problem.New(problem.Conflict, "runner.busy", run.Worker)
		}
		if err := w.Reap(ctx); err != nil {
			return run, err
		}
		if err := loop.Sleep(ctx, 50*time.Millisecond); err != nil {
			return run, err
		}
		run, err = w.store.Run(ctx, id)
	}
	if err != nil || run.State == store.Succeeded || run.Parked() {
		return run, err
	}
	err = w.store.Tx(ctx, func(tx store.Tx) (err error) {
		if run.State == store.Queued { // take it from the workers
			if _, err := w.Stop(tx, by, id, Pause); err != nil {
				return err
			}
		}
		run, err = w.Resume(tx, by, id, Resumption{Allow: allow, Foreground: true})
		return err
	})
	return run, err
}

// Repoint binds the work that was set up for another address to the target of that name in this process.
func (c *Client) Repoint(ctx context.Context, by access.Actor, from store.Binding, target string) error {
	to, err := c.Targets.Bind(target)
	if err != nil {
		return err
	}
	return c.store.Audited(ctx, by, "", message.New("runner.audit_repoint", from.Target, from.Address, to.Target, to.Address),
		func(tx store.Tx) error { return c.store.Rebind(tx, from, to, by.Behind()) })
}
