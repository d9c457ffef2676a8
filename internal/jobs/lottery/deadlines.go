package lottery

import (
	"context"
	"log/slog"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
)

var steward = runner.System(access.Schedule)

// deadlines are the winners whose time has come, by what is to be done for them.
type deadlines struct{ remind, expire, extend, reset []store.Place }

// keepDeadlines sends a lottery's reminders, and passes on the prizes that were not claimed in time.
func (s *Service) keepDeadlines(ctx context.Context, id string) error {
	restore, err := s.runs.LatestRestore(ctx)
	if err != nil {
		return err
	}
	return s.editResult(ctx, id, func(tx store.Tx, l store.Lottery, places []store.Place) error {
		due := s.sortDeadlines(places, restore.At.Time)
		if err := s.remind(tx, l, due.remind); err != nil {
			return err
		}
		if err := s.moveDeadlines(tx, l, due.extend, message.New("lottery.audit_extended", message.New("count.winners", len(due.extend)), l.Name)); err != nil {
			return err
		}
		if err := s.moveDeadlines(tx, l, due.reset, message.New("lottery.audit_reset", message.New("count.winners", len(due.reset)), l.Name)); err != nil {
			return err
		}
		if len(due.expire) == 0 {
			return nil
		}
		return s.lapse(tx, steward, l, places, due.expire)
	})
}

// sortDeadlines takes no prize from someone who could not have claimed it, or whose claim may have been lost.
func (s *Service) sortDeadlines(places []store.Place, restoredAt time.Time) (due deadlines) {
	const mostAtOnce, unattended = 500, time.Minute
	now := time.Now()
	come := func(t store.Time) bool { return !t.IsZero() && !t.After(now) }
	for _, p := range places {
		if !come(p.RemindAt) && !come(p.DueAt) {
			continue
		}
		p.RemindAt = store.Time{}
		switch {
		case p.ToldAt.Before(restoredAt):
			p.DueAt = store.Time{}
			due.reset = append(due.reset, p)
		case !come(p.DueAt):
			due.remind = append(due.remind, p)
		case p.DueAt.Before(s.startedAt) || now.Sub(p.DueAt.Time) > unattended:
			p.RemindAt, p.DueAt = store.Now(), store.At(now.Add(min(p.Allowed.Duration, day)))
			due.extend = append(due.extend, p)
		case len(due.expire) < mostAtOnce:
			p.Lapse = "lottery.unclaimed"
			due.expire = append(due.expire, p)
		}
	}
	return due
}

func (s *Service) moveDeadlines(tx store.Tx, l store.Lottery, moved []store.Place, why message.Message) error {
	if len(moved) == 0 {
		return nil
	}
	if err := s.db.SavePlaces(tx, moved...); err != nil {
		return err
	}
	return s.db.Audit(tx, steward, l.ID, why)
}

func (s *Service) remind(tx store.Tx, l store.Lottery, winners []store.Place) error {
	base, err := s.BaseURL(tx)
	if err != nil {
		return err
	}
	var mails []store.Mail
	for _, p := range winners {
		if p.Mail == store.MailSent || p.Mail == "" && s.Outbox.On() && addressOf(p) != "" {
			mails = append(mails, reminder(l, p, base+ClaimPath(l, p), s.languageOf(tx, l, p)))
		}
	}
	if err := s.Outbox.Add(tx, mails...); err != nil {
		return err
	}
	return s.db.SavePlaces(tx, winners...)
}

// lapse passes on prizes that no member of staff has asked to, and so tells them.
func (s *Service) lapse(tx store.Tx, by access.Actor, l store.Lottery, places, losers []store.Place) error {
	successors, err := s.passOn(tx, by, l, places, losers)
	if err != nil {
		return err
	}
	tx.AfterCommit(func(ctx context.Context) {
		if err := s.takeFromSet(ctx, l, successors); err != nil {
			slog.Warn("a new winner is still in the linked set", "lottery", l.ID, "error", err)
		}
	})
	return s.Hooks.AlertPage(tx, adminPath(l), "prize.passed",
		message.New("lottery.notice_passed", l.Name, message.New("count.prizes", len(losers)), message.New("count.reserves", len(successors)), losers[0].Lapse))
}
