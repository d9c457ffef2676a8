package runner

import (
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/store"
)

// A Withdrawal takes back the decision that some runs rest on.
type Withdrawal struct {
	// Reason is a sentence that stays with each run.
	Reason message.Message
	// LetFinish spares the runs that are in progress.
	LetFinish bool
	// Hold pauses the runs instead of cancelling them. It is for runs that carry events, which nobody could send again.
	Hold bool
}

// Withdraw stops the unfinished runs that the filter selects, in the caller's transaction. One whose result is final goes on.
func (c *Client) Withdraw(ctx context.Context, by access.Actor, filter store.RunFilter, w Withdrawal) error {
	runs, err := c.store.UnfinishedRuns(ctx, filter)
	if err != nil {
		return err
	}
	action, halt := Cancel, store.Halt("")
	if w.Hold {
		action, halt = Pause, store.ByJob
	}
	for _, listed := range runs {
		_, err := c.change(ctx, listed.ID, func(tx store.Tx, run *store.Run, now time.Time) error {
			if held, err := c.keepPaused(tx, run, action, halt, w.Reason); held {
				return err
			}
			if !Allows(*run, action) || w.LetFinish && run.State == store.Running {
				return nil
			}
			run.Halt, run.Needs, run.Error = halt, nil, w.Reason
			return c.stop(tx, by, run, now, action)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
