package runner

import (
	"context"
	"errors"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// A run that a freeze holds stays queued if it has not started, so that ticks and events join it. One in progress is paused.

// FreezeSpec is a freeze as people give it.
type FreezeSpec struct {
	Target string    `json:"target,omitempty"`
	From   time.Time `json:"from,omitzero" required:"false" doc:"Now by default."`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Freeze holds, for a time, every run that would change a target's data.
func (c *Client) Freeze(ctx context.Context, by access.Actor, spec FreezeSpec) (f store.Freeze, err error) {
	if err := by.Need(access.Manage); err != nil {
		return f, err
	}
	if err := words.Line("reason", theReason, &spec.Reason); err != nil {
		return f, err
	}
	now, err := c.store.Now(ctx)
	if err != nil {
		return f, err
	}
	if spec.From.IsZero() {
		spec.From = now
	}
	if !spec.Until.After(spec.From) || !spec.Until.After(now) {
		return f, problem.Field("until", "freeze.bad_end")
	}
	f = store.Freeze{ID: store.NewID(), StartsAt: store.At(spec.From), EndsAt: store.At(spec.Until), Reason: spec.Reason, Actor: by.Name, CreatedAt: store.At(now)}
	if f.Binding, err = c.Targets.Bind(spec.Target); err != nil {
		return f, err
	}
	audit := message.New("freeze.audit_add", f.Target, calendar.In(spec.From, "UTC"), calendar.In(spec.Until, "UTC"), f.Reason)
	return f, c.store.Audited(ctx, by, f.ID, audit, func(tx store.Tx) error { return c.store.AddFreeze(tx, f) })
}

const theReason message.Message = "freeze.the_reason"

// Freezes returns those that have not ended, soonest first.
func (c *Client) Freezes(ctx context.Context) ([]store.Freeze, error) { return c.store.Freezes(ctx) }

// Lift ends a freeze early, or calls it off.
func (c *Client) Lift(ctx context.Context, by access.Actor, id string) error {
	if err := by.Need(access.Manage); err != nil {
		return err
	}
	f, err := c.store.Freeze(ctx, id)
	if err != nil {
		return err
	}
	audit := message.New("freeze.audit_lift", f.Target, f.Reason)
	return c.store.Audited(ctx, by, f.ID, audit, func(tx store.Tx) error { return c.store.DeleteFreeze(tx, id) })
}

// FreezeOn returns the freeze that holds an unfinished run, or nil.
func (c *Client) FreezeOn(ctx context.Context, run store.Run) (*store.Freeze, error) {
	if run.State != store.Queued && run.Halt != store.ByFreeze {
		return nil, nil
	}
	return c.store.FreezeOn(ctx, run)
}

// LetThrough frees one run from the freezes that have been made so far. No more work can then join it.
func (c *Client) LetThrough(ctx context.Context, by access.Actor, id, reason string) (store.Run, error) {
	if err := by.Need(access.Manage); err != nil {
		return store.Run{}, err
	}
	if err := words.Line("reason", theReason, &reason); err != nil {
		return store.Run{}, err
	}
	return c.change(ctx, id, func(tx store.Tx, run *store.Run, now time.Time) error {
		steps, err := c.store.UnfinishedSteps(tx, run.ID)
		if err != nil {
			return err
		}
		if len(steps) > 0 { // a workflow is held by way of its step
			_, err := c.LetThrough(tx, by, steps[0], reason)
			return err
		}
		f, err := c.FreezeOn(tx, *run)
		if err != nil {
			return err
		}
		if f == nil {
			return problem.New(problem.Conflict, "freeze.not_held")
		}
		if err := c.store.Audit(tx, by, run.ID, "freeze.audit_let_through", run.ID, f.Target, reason); err != nil {
			return err
		}
		run.LetThroughAt = store.At(now)
		note := message.New("freeze.let_through_note", by.Name, reason)
		if run.State == store.Paused {
			return c.goOn(tx, run, now, note)
		}
		if err := c.store.SaveRun(tx, *run); err != nil { // the sweep delivers it
			return err
		}
		return c.store.Log(tx, run.ID, note)
	})
}

// frozenUntil names no reason, since a viewer may read it.
func frozenUntil(f store.Freeze) message.Message {
	return message.New("freeze.until", f.Target, calendar.In(f.EndsAt.Time, "UTC"))
}

// thaw lets the runs go on that a freeze has paused, once none holds them.
func (c *Client) thaw(ctx context.Context) error {
	ids, err := c.store.ThawedRuns(ctx)
	for _, id := range ids {
		_, failure := c.change(ctx, id, func(tx store.Tx, run *store.Run, now time.Time) error {
			if run.Halt != store.ByFreeze {
				return nil // somebody else was quicker
			}
			run.Foreground = false // its command has ended
			return c.goOn(tx, run, now, "freeze.ended")
		})
		err = errors.Join(err, failure)
	}
	return err
}

// keepPaused gives a locked run that a freeze has paused another reason to stay so, and reports whether it did. It would otherwise go on by itself.
func (c *Client) keepPaused(tx store.Tx, run *store.Run, action Action, halt store.Halt, reason message.Message) (bool, error) {
	if action != Pause || run.State != store.Paused || run.Halt != store.ByFreeze {
		return false, nil
	}
	run.Halt, run.Error = halt, reason
	return true, c.store.SaveRun(tx, *run)
}
