package lottery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"steward/internal/access"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// FollowUp is the rules for what comes after the draw. Unlike the others, they can still be changed then.
type FollowUp struct {
	ClaimWithin  string `json:"claim_within,omitempty" doc:"Such as 7d, from when a winner is told. After it, an unclaimed prize goes to the next reserve."`
	MailWinners  bool   `json:"mail_winners,omitempty" doc:"Mail each winner as soon as they have a prize."`
	MailText     string `json:"mail_text,omitempty" doc:"Your own words in that mail."`
	MailLanguage string `json:"mail_language,omitempty" doc:"en or zh-Hans, for those who did not sign up in a language. By default, that of the public page."`
	EraseAfter   string `json:"erase_after,omitempty" doc:"Such as 90d, from the draw."`
}

// FollowUpOf returns a lottery's.
func FollowUpOf(l store.Lottery) FollowUp {
	return FollowUp{
		ClaimWithin: l.ClaimWithin.String(), MailWinners: l.MailWinners, MailText: l.MailText, MailLanguage: l.MailLanguage, EraseAfter: l.EraseAfter.String(),
	}
}

var errNoMail = &problem.Error{Code: problem.Conflict, Field: "mail_winners", Message: "lottery.no_mail_server"}

// apply also puts the durations in the form that they are shown in.
func (f *FollowUp) apply(l *store.Lottery, canMail bool) (err error) {
	if l.ClaimWithin.Duration, err = keyspace.Duration("claim_within", f.ClaimWithin); err != nil {
		return err
	}
	if l.EraseAfter.Duration, err = keyspace.Duration("erase_after", f.EraseAfter); err != nil {
		return err
	}
	if err := words.Paragraphs("mail_text", "lottery.the_message", &f.MailText, MaxDescription); err != nil {
		return err
	}
	if f.MailLanguage != "" && message.Named(f.MailLanguage) == nil {
		return problem.Field("mail_language", "lottery.bad_language")
	}
	if f.MailWinners && !l.MailWinners && !canMail {
		return errNoMail
	}
	l.MailWinners, l.MailText, l.MailLanguage = f.MailWinners, f.MailText, f.MailLanguage
	*f = FollowUpOf(*l)
	return nil
}

func (f FollowUp) describe() []message.Message {
	return []message.Message{
		message.New("lottery.rule_claim", orNone(f.ClaimWithin)),
		message.New("lottery.rule_mail", f.MailWinners),
		message.New("lottery.rule_message", orNone(fingerprint(f.MailText))),
		message.New("lottery.rule_mail_language", orNone(f.MailLanguage)),
		message.New("lottery.rule_erase", orNone(f.EraseAfter)),
	}
}

// SetFollowUp changes those rules alone. Winners who have been told keep the deadline that they were given, unless there now is none.
func (s *Service) SetFollowUp(ctx context.Context, by access.Actor, ref string, f FollowUp) (store.Lottery, error) {
	return s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if !l.ErasedAt.IsZero() {
			return errErased
		}
		if err := s.checkRevision(tx, by, *l); err != nil {
			return err
		}
		old := FollowUpOf(*l)
		if err := f.apply(l, s.Outbox.On()); err != nil {
			return err
		}
		if l.State == store.Drawn && f.EraseAfter != old.EraseAfter {
			l.EraseAt = eraseTime(*l, time.Now().Add(day)) // which leaves time to take back a slip
		}
		if f.ClaimWithin == "" {
			if err := s.db.StopClocks(tx, l.ID); err != nil {
				return err
			}
			if err := s.db.WithdrawMailsOf(tx, l.ID, reminderMail); err != nil {
				return err
			}
		}
		changes := message.Join("common.clauses", differences(old.describe(), f.describe())...)
		return s.save(tx, by, *l, "lottery.audit_update", l.Name, cmp.Or(changes, "lottery.same_rules"))
	})
}

func eraseTime(l store.Lottery, earliest time.Time) store.Time {
	if l.EraseAfter.Duration == 0 {
		return store.Time{}
	}
	return store.At(later(l.DrawnAt.Add(l.EraseAfter.Duration), earliest))
}

const day = 24 * time.Hour

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// beginFollowUp works on a locked lottery that has just been drawn, which the caller saves.
func (s *Service) beginFollowUp(tx store.Tx, l *store.Lottery, places []store.Place) error {
	l.EraseAt = eraseTime(*l, time.Now())
	if l.Repeat != "" {
		l.RepeatAt = store.Now()
	}
	if !l.MailWinners {
		return nil
	}
	return s.mailWinners(tx, *l, mailable(*l, places))
}

// Attend does what has come due after draws: next rounds, reminders, deadlines and erasures. Any number of processes may call it.
func (s *Service) Attend(ctx context.Context) error {
	toRepeat, repeatErr := s.db.LotteriesToRepeat(ctx)
	withClaims, claimsErr := s.db.LotteriesWithClaimsDue(ctx)
	toErase, eraseErr := s.db.LotteriesToErase(ctx)
	failures := []error{repeatErr, claimsErr, eraseErr}
	note := func(what, id string, err error) {
		if err != nil {
			failures = append(failures, fmt.Errorf("%s of lottery %s: %w", what, id, err))
		}
	}
	for _, l := range toRepeat {
		note("make the next round", l.ID, s.repeat(ctx, l))
	}
	for _, id := range withClaims {
		note("keep the deadlines", id, s.keepDeadlines(ctx, id))
	}
	for _, l := range toErase {
		note("erase the data", l.ID, s.eraseIfDue(ctx, l))
	}
	return errors.Join(failures...)
}

// adminPath is a lottery's page in the admin.
func adminPath(l store.Lottery) string { return "/lotteries/" + l.ID }
