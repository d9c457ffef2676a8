package schedule

import (
	"cmp"
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/store"
)

// A job that does not run says nothing by itself. So people are told when its ticks begin to be missed or skipped, and when a success is overdue.

// troubleShown is how long a missed or skipped tick stays on Home, unless an admin dismisses it.
const troubleShown = 24 * time.Hour

// Health returns whether a job does its work when it should.
func (s *Service) Health(ctx context.Context, job store.Job) (store.Health, error) {
	return s.db.Health(ctx, job.ID)
}

// Unhealthy returns some of the jobs that are overdue, or have lately missed or skipped a tick.
func (s *Service) Unhealthy(ctx context.Context, most int) ([]store.Health, error) {
	return s.db.Unhealthy(ctx, time.Now().Add(-troubleShown), most)
}

// Dismiss takes a job's missed or skipped ticks off Home, until there is another.
func (s *Service) Dismiss(ctx context.Context, by access.Actor, ref string) error {
	if err := by.Need(access.Manage); err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx store.Tx) error {
		job, err := s.db.LockJob(tx, ref)
		if err != nil {
			return err
		}
		health, err := s.Health(tx, job)
		if err != nil {
			return err
		}
		health.TroubleAt = store.Time{}
		if err := s.db.SaveTrouble(tx, health); err != nil {
			return err
		}
		return s.db.Audit(tx, by, job.ID, "job.audit_dismiss", job.Name)
	})
}

// Overdue says since when a job has not succeeded.
func Overdue(h store.Health) message.Message {
	if h.SucceededAt.IsZero() {
		return message.New("job.overdue_never", h.ExpectEvery.String())
	}
	return message.New("job.overdue_since", h.ExpectEvery.String(), calendar.In(h.SucceededAt.Time, "UTC"))
}

// dueSuccesses is the Timer of the jobs that should have succeeded by some time.
func (c Clock) dueSuccesses(ctx context.Context, most int) ([]Due, error) {
	expected, err := c.db.NextExpected(ctx, most)
	due := make([]Due, len(expected))
	for i, h := range expected {
		due[i] = Due{At: h.ExpectedBy.Time, Fire: func(ctx context.Context, _ time.Time) error {
			return c.db.Tx(ctx, func(tx store.Tx) error {
				if claimed, err := c.db.ClaimOverdue(tx, h); !claimed {
					return err
				}
				return c.hooks.AlertJob(tx, h.JobID, "job.overdue", message.Sentences(message.New("job.notice_overdue", h.Name), Overdue(h)))
			})
		}}
	}
	return due, err
}

// missed reports whether a tick has passed with no run, or one that should have begun long ago.
func (f firing) missed(now time.Time) bool {
	const tolerable = time.Minute
	return f.passedOver || f.tick.DueAt.After(f.job.NextAt.Time) || now.Sub(f.job.NextAt.Time) > tolerable
}

// noteTrouble records that a tick was missed or skipped. People are told unless one of the two ticks before it went the same way.
func (c Clock) noteTrouble(tx store.Tx, f firing, now time.Time) error {
	missed := f.missed(now)
	if !missed && f.tick.Skipped == "" {
		return nil
	}
	health, err := c.Health(tx, f.job)
	if err != nil {
		return err
	}
	event, last := "job.skipped", &health.SkippedAt
	health.Trouble = message.Sentences(message.New("job.tick_skipped", calendar.In(f.tick.DueAt.Time, f.job.Zone)), f.tick.Skipped)
	if missed {
		event, last = "job.missed", &health.MissedAt
		missedAt := message.New("job.tick_missed", calendar.In(f.job.NextAt.Time, f.job.Zone))
		health.Trouble = message.Sentences(missedAt, cmp.Or(f.tick.Skipped, catchingUp))
	}
	news := last.IsZero() || f.schedule.Next(f.schedule.Next(last.Time)).Before(f.job.NextAt.Time)
	*last = f.tick.DueAt
	health.TroubleAt = store.At(now)
	if err := c.db.SaveTrouble(tx, health); err != nil || !news {
		return err
	}
	return c.hooks.AlertJob(tx, f.job.ID, event, message.New("common.labelled", f.job.Name, health.Trouble))
}

const catchingUp message.Message = "job.catching_up"
