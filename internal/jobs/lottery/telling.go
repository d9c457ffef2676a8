package lottery

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/keyname"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// A winner has been told once a mail server has taken their message, or a person says so. Only then does their time to claim begin.

const (
	winnerMail   = "winner"
	reminderMail = "reminder"
)

// Untold reports whether a winner has yet to be told, or to be told of a deadline that has since been set.
func Untold(l store.Lottery, p store.Place) bool {
	if !p.HoldsPrize() || !p.ClaimedAt.IsZero() || p.Mail == store.MailWaiting {
		return false
	}
	return p.ToldAt.IsZero() || p.DueAt.IsZero() && l.ClaimWithin.Duration > 0
}

// addressOf returns "" for an entrant whose id is no e-mail address.
func addressOf(p store.Place) string {
	if address := string(canonical(p.Entrant)); mail.IsAddress(address) {
		return address
	}
	return ""
}

func mailable(l store.Lottery, places []store.Place) []store.Place {
	return slices.DeleteFunc(slices.Clone(places), func(p store.Place) bool { return !Untold(l, p) || addressOf(p) == "" })
}

// ClaimPath is a winner's private page.
func ClaimPath(l store.Lottery, p store.Place) string {
	return claimLink.path(l, strconv.Itoa(p.Position))
}

// A Mailing is what would be sent now.
type Mailing struct {
	Count   int    `json:"count" doc:"Winners who have an address and have not been told."`
	To      string `json:"to,omitempty" doc:"The first of them."`
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text,omitempty"`
	// Revision changes with the words and with who would get them.
	Revision access.Revision `json:"-"`
}

// Mailing previews the mail to winners. Before the draw it shows that of a stand-in.
func (s *Service) Mailing(ctx context.Context, l store.Lottery, places []store.Place) (Mailing, error) {
	base, err := s.BaseURL(ctx)
	if err != nil {
		return Mailing{}, err
	}
	winners := mailable(l, places)
	positions := make([]int, len(winners))
	for i, p := range winners {
		positions[i] = p.Position
	}
	first, link := store.Place{Tier: 1}, base+string(claimLink)+"…"
	if len(winners) > 0 {
		first = winners[0]
		link = base + ClaimPath(l, first)
	}
	first.Allowed = l.ClaimWithin
	m := announcement(l, first, link, s.languageOf(ctx, l, first))
	return Mailing{len(winners), m.Recipient, m.Subject, m.Body, access.NewRevision(l.ID, FollowUpOf(l), positions)}, nil
}

// SendMailing mails the winners who have not been told, and returns how many those are.
func (s *Service) SendMailing(ctx context.Context, by access.Actor, ref string) (count int, err error) {
	if !s.Outbox.On() {
		return 0, errNoMail
	}
	err = s.editResult(ctx, ref, func(tx store.Tx, l store.Lottery, places []store.Place) error {
		mailing, err := s.Mailing(tx, l, places)
		if err != nil {
			return err
		}
		if err := by.CheckRevision(mailing.Revision); err != nil {
			return problem.New(problem.Stale, "lottery.mailing_changed")
		}
		count = mailing.Count
		if count == 0 {
			return nil
		}
		if err := s.mailWinners(tx, l, mailable(l, places)); err != nil {
			return err
		}
		return s.db.Audit(tx, by, l.ID, "lottery.audit_mail", message.New("count.winners", count), l.Name)
	})
	return count, err
}

// editResult lets change work on a locked lottery that has its result, and on its places.
func (s *Service) editResult(ctx context.Context, ref string, change func(store.Tx, store.Lottery, []store.Place) error) error {
	_, err := s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if err := CheckHasRecord(*l); err != nil {
			return err
		}
		places, err := s.db.Places(tx, l.ID)
		if err != nil {
			return err
		}
		return change(tx, *l, places)
	})
	return err
}

func (s *Service) mailWinners(tx store.Tx, l store.Lottery, winners []store.Place) error {
	base, err := s.BaseURL(tx)
	if err != nil {
		return err
	}
	mails := make([]store.Mail, len(winners))
	for i := range winners {
		p := &winners[i]
		p.Mail, p.MailError, p.Allowed = store.MailWaiting, "", l.ClaimWithin
		mails[i] = announcement(l, *p, base+ClaimPath(l, *p), s.languageOf(tx, l, *p))
	}
	if err := s.Outbox.Add(tx, mails...); err != nil {
		return err
	}
	return s.db.SavePlaces(tx, winners...)
}

// languageOf is the one that a winner signed up in, or else the lottery's for mail.
func (s *Service) languageOf(ctx context.Context, l store.Lottery, p store.Place) *message.Language {
	var entry store.SignUp
	if l.Joined > 0 {
		entry, _ = s.db.SignUp(ctx, l.ID, keyname.Name(addressOf(p))) // most have none
	}
	return message.Best(entry.Language, l.MailLanguage, l.Language)
}

func announcement(l store.Lottery, p store.Place, link string, language *message.Language) store.Mail {
	const tries = 3 * day
	say := language.Say
	var deadline message.Message
	if p.Allowed.Duration > 0 {
		deadline = message.New("mail.within", message.Exactly(p.Allowed.Duration))
	}
	return store.Mail{
		Owner: l.ID, Purpose: winnerMail, Ref: p.Position, Recipient: addressOf(p), ExpiresAt: store.At(time.Now().Add(tries)),
		Subject: say(message.New("mail.won_subject", l.Name)),
		Body: paragraphs(
			say(message.New("mail.won", l.Name, l.Prizes[p.Tier-1].Name)),
			l.MailText, say("mail.claim_here"), link, say(deadline),
		),
	}
}

func reminder(l store.Lottery, p store.Place, link string, language *message.Language) store.Mail {
	say := language.Say
	return store.Mail{
		Owner: l.ID, Purpose: reminderMail, Ref: p.Position, Recipient: addressOf(p), ExpiresAt: p.DueAt,
		Subject: say(message.New("mail.reminder_subject", l.Name)),
		Body: paragraphs(
			say(message.New("mail.reminder", l.Name, l.Prizes[p.Tier-1].Name, calendar.In(p.DueAt.Truncate(time.Minute), l.Zone))),
			say("mail.claim_here"), link,
		),
	}
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n") + "\n"
}

// startClock notes that a winner has now been told. The reminder comes when half of their time has gone.
func startClock(p *store.Place) {
	p.ToldAt = store.Now()
	if allowed := p.Allowed.Duration; allowed > 0 {
		p.RemindAt, p.DueAt = store.At(p.ToldAt.Add(allowed/2)), store.At(p.ToldAt.Add(allowed))
	}
}

// MarkTold records that a person has told some winners, and starts their time. It passes over those who need no telling.
func (s *Service) MarkTold(ctx context.Context, by access.Actor, ref string, positions []int) error {
	return s.editResult(ctx, ref, func(tx store.Tx, l store.Lottery, places []store.Place) error {
		if err := s.checkRevision(tx, by, l); err != nil {
			return err
		}
		var told []store.Place
		for _, position := range slices.Compact(slices.Sorted(slices.Values(positions))) {
			if position < 1 || position > len(places) || !places[position-1].HoldsPrize() {
				return problem.New(problem.Conflict, "lottery.holds_no_prize", position)
			}
			p := places[position-1]
			if p.Mail == store.MailWaiting && p.ClaimedAt.IsZero() { // it may never arrive, and would give another deadline
				if err := s.stopClock(tx, &p); err != nil {
					return err
				}
			}
			if !Untold(l, p) {
				continue
			}
			p.Allowed = l.ClaimWithin
			startClock(&p)
			told = append(told, p)
		}
		if len(told) == 0 {
			return nil
		}
		if err := s.db.SavePlaces(tx, told...); err != nil {
			return err
		}
		return s.db.Audit(tx, by, l.ID, "lottery.audit_told", message.New("count.winners", len(told)), l.Name)
	})
}

// stopClock ends a winner's deadline, and withdraws any mail to them that has not left. The caller saves the place.
func (s *Service) stopClock(tx store.Tx, p *store.Place) error {
	p.RemindAt, p.DueAt = store.Time{}, store.Time{}
	if p.Mail == store.MailWaiting {
		p.Mail, p.MailError = "", ""
	}
	return s.db.WithdrawMails(tx, p.LotteryID, mail.Mailbox(addressOf(*p)), p.Position)
}

// SendMail sends what waits in the outbox.
func (s *Service) SendMail(ctx context.Context) error { return s.Outbox.Deliver(ctx, s.noteMail) }

// noteMail shows on a winner's place what has become of their mail.
func (s *Service) noteMail(tx store.Tx, m store.Mail) error {
	if m.Purpose != winnerMail {
		return nil
	}
	l, err := s.db.LockLottery(tx, m.Owner)
	if err != nil {
		return err
	}
	p, err := s.db.Place(tx, l.ID, m.Ref)
	if err != nil || p.Mail != store.MailWaiting || !l.ErasedAt.IsZero() {
		return err
	}
	p.Mail, p.MailError = m.State, m.Error
	if m.State == store.MailSent {
		startClock(&p)
	}
	if err := s.db.SavePlaces(tx, p); err != nil || m.State != store.MailFailed {
		return err
	}
	return s.Hooks.AlertPage(tx, adminPath(l), "prize.untold",
		message.New("lottery.notice_refused", p.Position, l.Name))
}
