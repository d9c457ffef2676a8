package runner

import (
	"context"
	"log/slog"
	"time"

	"steward/internal/access"
	"steward/internal/store"
)

// A copy of the database knows nothing of what happened after it was made. Its unfinished runs may since
// have been cancelled, and what was due may have been done, so after a restore both wait for a person.

const (
	restoredMeta = "restored at"
	reviewedMeta = "restore reviewed"
)

const restoredReason = "Steward's database was restored from a copy, which cannot know what became of this run. " +
	"It may have finished, or been cancelled or undone. Resume it only if it should still run."

// NoticeRestore pauses the active runs if the database has been restored from a copy. Every process calls it as it starts.
func (s *Service) NoticeRestore(ctx context.Context) error {
	return s.checkHome(ctx, store.OnAnotherTimeline)
}

// RecheckHome is NoticeRestore for a process that has been running, and so knows a failover for what it is.
func (s *Service) RecheckHome(ctx context.Context) error { return s.checkHome(ctx, store.Restored) }

// checkHome takes a standing from restoredFrom on for a restore.
func (s *Service) checkHome(ctx context.Context, restoredFrom store.Standing) error {
	home, err := s.Store.Home(ctx)
	if err != nil {
		return err
	}
	standing, err := s.Store.Standing(ctx, home)
	if err != nil || standing == store.AtHome {
		return err
	}
	return s.Store.Tx(ctx, func(ctx context.Context) error {
		if err := s.Store.Lock(ctx, "home"); err != nil {
			return err
		}
		standing, err := s.Store.Standing(ctx, home) // another process may have been quicker
		if err != nil || standing == store.AtHome {
			return err
		}
		if err := s.Store.RecordHome(ctx, home); err != nil || standing < restoredFrom {
			return err
		}
		return s.holdRestored(ctx)
	})
}

func (s *Service) holdRestored(ctx context.Context) error {
	slog.Warn("the database was restored from a copy: unfinished runs are paused, and overdue draws wait for a person")
	if err := s.Store.SetMeta(ctx, restoredMeta, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	runs, err := s.Store.UnfinishedRuns(ctx, store.RunFilter{})
	if err != nil {
		return err
	}
	for _, listed := range runs {
		_, err := s.change(ctx, listed.ID, func(ctx context.Context, run *store.Run, _ time.Time) error {
			switch {
			case run.Request == store.Cancelled:
				return s.grant(ctx, run)
			case Active(run.State):
				return s.halt(ctx, run, &Halt{By: store.ByRestore, Reason: restoredReason})
			}
			return s.Store.Log(ctx, run.ID, restoredReason)
		})
		if err != nil {
			return err
		}
	}
	return s.Store.Audit(ctx, System(access.Schedule), "", "Found that the database was restored from a copy")
}

// Restore is the latest time that the database was found to have been restored.
type Restore struct {
	At store.Time // zero if it never was
	// Reviewed is set once an admin has said that they have checked what came back.
	Reviewed bool
}

// LatestRestore also looks whether there has just been one.
func (s *Service) LatestRestore(ctx context.Context) (Restore, error) {
	if err := s.RecheckHome(ctx); err != nil {
		return Restore{}, err
	}
	text, err := s.Store.Meta(ctx, restoredMeta)
	if err != nil || text == "" {
		return Restore{}, err
	}
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return Restore{}, err
	}
	reviewed, err := s.Store.Meta(ctx, reviewedMeta)
	return Restore{At: store.At(at), Reviewed: reviewed == text}, err
}

// ReviewRestore records that an admin has checked what the latest restore brought back.
func (s *Service) ReviewRestore(ctx context.Context, by access.Actor) error {
	return s.Store.Audited(ctx, by, "", "Checked the restored database", func(ctx context.Context) error {
		text, err := s.Store.Meta(ctx, restoredMeta)
		if err != nil {
			return err
		}
		return s.Store.SetMeta(ctx, reviewedMeta, text)
	})
}
