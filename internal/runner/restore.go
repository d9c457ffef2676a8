package runner

import (
	"context"
	"log/slog"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/store"
)

// A copy of the database knows nothing of what happened after it was made. Its unfinished runs may since
// have been cancelled, and what was due may have been done, so after a restore both wait for a person.

const (
	restoredMeta = "restored at"
	reviewedMeta = "restore reviewed"
)

const restoredReason message.Message = "runner.restored"

// NoticeRestore pauses the active runs if the database has been restored from a copy. Every process calls it as it starts.
func (c *Client) NoticeRestore(ctx context.Context) error {
	return c.checkHome(ctx, store.OnAnotherTimeline)
}

// RecheckHome is NoticeRestore for a process that has been running, and so knows a failover for what it is.
func (c *Client) RecheckHome(ctx context.Context) error { return c.checkHome(ctx, store.Restored) }

// checkHome takes a standing from restoredFrom on for a restore.
func (c *Client) checkHome(ctx context.Context, restoredFrom store.Standing) error {
	home, err := c.store.Home(ctx)
	if err != nil {
		return err
	}
	standing, err := c.store.Standing(ctx, home)
	if err != nil || standing == store.AtHome {
		return err
	}
	return c.store.Tx(ctx, func(tx store.Tx) error {
		if err := c.store.Lock(tx, "home"); err != nil {
			return err
		}
		standing, err := c.store.Standing(tx, home) // another process may have been quicker
		if err != nil || standing == store.AtHome {
			return err
		}
		if err := c.store.RecordHome(tx, home); err != nil || standing < restoredFrom {
			return err
		}
		return c.holdRestored(tx)
	})
}

func (c *Client) holdRestored(tx store.Tx) error {
	slog.Warn("the database was restored from a copy: unfinished runs are paused, and overdue draws wait for a person")
	if err := c.store.SetMeta(tx, restoredMeta, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	runs, err := c.store.UnfinishedRuns(tx, store.RunFilter{})
	if err != nil {
		return err
	}
	for _, listed := range runs {
		_, err := c.change(tx, listed.ID, func(tx store.Tx, run *store.Run, _ time.Time) error {
			switch {
			case run.Request == store.Cancelled:
				return c.grant(tx, run)
			case Active(run.State):
				return c.halt(tx, run, &Halt{By: store.ByRestore, Reason: restoredReason})
			}
			if _, err := c.keepPaused(tx, run, Pause, store.ByRestore, restoredReason); err != nil {
				return err
			}
			return c.store.Log(tx, run.ID, restoredReason)
		})
		if err != nil {
			return err
		}
	}
	return c.store.Audit(tx, System(access.Schedule), "", "runner.audit_restored")
}

// holdIfRestored returns why a run that nobody asked for must wait: its job came back with a
// copy, and may have been changed or deleted since. That lasts until an admin has checked the copy.
func (c *Client) holdIfRestored(ctx context.Context, d Draft) (*Halt, error) {
	unattended := d.by.Origin == access.Schedule || d.by.Origin == access.Event
	if d.request.Job.ID == "" || !unattended || d.traits.Harmless {
		return nil, nil
	}
	restore, err := c.recordedRestore(ctx)
	if err != nil || restore.Reviewed || !d.request.Job.CreatedAt.Before(restore.At.Time) {
		return nil, err
	}
	return &Halt{By: store.ByRestore, Reason: "runner.job_restored"}, nil
}

// Restore is the latest time that the database was found to have been restored.
type Restore struct {
	At store.Time // zero if it never was
	// Reviewed is set once an admin has said that they have checked what came back.
	Reviewed bool
}

// LatestRestore also looks whether there has just been one.
func (c *Client) LatestRestore(ctx context.Context) (Restore, error) {
	if err := c.RecheckHome(ctx); err != nil {
		return Restore{}, err
	}
	return c.recordedRestore(ctx)
}

func (c *Client) recordedRestore(ctx context.Context) (Restore, error) {
	text, err := c.store.Meta(ctx, restoredMeta)
	if err != nil || text == "" {
		return Restore{}, err
	}
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return Restore{}, err
	}
	reviewed, err := c.store.Meta(ctx, reviewedMeta)
	return Restore{At: store.At(at), Reviewed: reviewed == text}, err
}

// ReviewRestore records that an admin has checked what the latest restore brought back.
func (c *Client) ReviewRestore(ctx context.Context, by access.Actor) error {
	return c.store.Audited(ctx, by, "", "runner.audit_restore_checked", func(tx store.Tx) error {
		text, err := c.store.Meta(tx, restoredMeta)
		if err != nil {
			return err
		}
		return c.store.SetMeta(tx, reviewedMeta, text)
	})
}
