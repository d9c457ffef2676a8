package lottery

import (
	"context"
	"slices"
	"strconv"
	"time"

	"steward/internal/keyname"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// ConfirmationsADay is how many links one lottery sends to one mailbox in a day.
const ConfirmationsADay = 3

const confirmationMail = "confirmation"

// askToConfirm mails the links, which are all that holds a sign-up until it is confirmed.
// Past a mailbox's limit it is silent, since a refusal would show that someone has used the address.
func (s *Service) askToConfirm(ctx context.Context, id string, applications []store.SignUp) error {
	_, err := s.edit(ctx, id, func(tx store.Tx, l *store.Lottery) error {
		if err := CheckTakesSignUps(*l); err != nil {
			return err
		}
		base, err := s.BaseURL(tx)
		if err != nil {
			return err
		}
		mailboxes := make([]string, len(applications))
		for i, a := range applications {
			mailboxes[i] = mail.Mailbox(string(a.Entrant))
		}
		recent, err := s.db.RecentMails(tx, l.ID, confirmationMail, slices.Compact(slices.Sorted(slices.Values(mailboxes))), time.Now().Add(-day))
		if err != nil {
			return err
		}
		sent := map[string][]store.Mail{}
		for _, m := range recent {
			sent[m.Mailbox] = append(sent[m.Mailbox], m)
		}
		var mails []store.Mail
		for i, a := range applications {
			justNow := func(m store.Mail) bool {
				return m.Recipient == string(a.Entrant) && time.Since(m.CreatedAt.Time) < time.Minute
			}
			if earlier := sent[mailboxes[i]]; len(earlier) >= ConfirmationsADay || slices.ContainsFunc(earlier, justNow) {
				continue
			}
			m := confirmationOf(*l, a, base)
			m.CreatedAt, m.ExpiresAt = store.Now(), store.At(time.Now().Add(day))
			sent[mailboxes[i]] = append(sent[mailboxes[i]], m)
			mails = append(mails, m)
		}
		return s.Outbox.Add(tx, mails...)
	})
	return err
}

// confirmationOf has nothing in it that the sender of the form wrote, so the form cannot be used to write to strangers.
func confirmationOf(l store.Lottery, a store.SignUp, base string) store.Mail {
	language := message.Best(a.Language)
	link := confirmLink.path(l, string(a.Entrant), a.Name, a.Network, a.TermsID, strconv.FormatInt(a.ConsentedAt.UnixMilli(), 36), a.Language)
	return store.Mail{
		Owner: l.ID, Purpose: confirmationMail, Priority: 1, Recipient: string(a.Entrant),
		Subject: language.Say(message.New("mail.confirm_subject", l.Name)),
		Body: paragraphs(
			language.Say(message.New("mail.confirm_text", l.Name)),
			base+link+"?lang="+language.Tag,
			language.Say("mail.confirm_end"),
		),
	}
}

// Confirmation is what a mailed link leads to.
type Confirmation struct {
	Lottery store.Lottery
	store.SignUp
	// Receipt is its path, once the address is confirmed.
	Receipt string
}

// Confirmation reads a link and changes nothing, since scanners open links.
func (s *Service) Confirmation(ctx context.Context, token string) (Confirmation, error) {
	l, values, err := s.follow(ctx, confirmLink, token)
	if err != nil {
		return Confirmation{}, err
	}
	id := keyname.Name(values[0])
	consented, _ := strconv.ParseInt(values[4], 36, 64) // it was sealed
	c := Confirmation{Lottery: l, SignUp: store.SignUp{
		LotteryID: l.ID, Person: id, Entrant: id, Name: values[1], Network: values[2], Language: values[5], TermsID: values[3], ConsentedAt: store.At(time.UnixMilli(consented)),
	}}
	_, err = s.db.SignUp(ctx, l.ID, id)
	if problem.Is(err, problem.NotFound) {
		return c, nil
	}
	c.Receipt = ReceiptPath(l, id)
	return c, err
}

// Confirm enters the owner of a link, and returns the path of their receipt. It is safe to repeat.
func (s *Service) Confirm(ctx context.Context, token string) (string, error) {
	c, err := s.Confirmation(ctx, token)
	if err != nil || c.Receipt != "" {
		return c.Receipt, err
	}
	c.ConfirmedAt = store.Now()
	return ReceiptPath(c.Lottery, c.Entrant), s.signUp(ctx, c.Lottery, c.SignUp)
}
