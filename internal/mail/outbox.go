package mail

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	gomail "github.com/wneessen/go-mail"

	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/store"
)

// A Transport takes letters on their way.
type Transport interface {
	Send(ctx context.Context, letter Letter) error
}

// An Outbox keeps mail in the database until a server has taken it, so that none is lost in a restart.
type Outbox struct {
	db *store.Store
	// Transport is nil where the settings name no mail server.
	Transport Transport
}

// NewOutbox returns an outbox. The sender may be nil.
func NewOutbox(db *store.Store, sender *Sender) *Outbox {
	if sender == nil {
		return &Outbox{db: db}
	}
	return &Outbox{db: db, Transport: sender}
}

// On reports whether this process can send mail.
func (o *Outbox) On() bool { return o.Transport != nil }

// Add stores mail in the caller's transaction. Each needs its owner, address, words and ExpiresAt.
func (o *Outbox) Add(tx store.Tx, mails ...store.Mail) error {
	for i := range mails {
		m := &mails[i]
		m.ID, m.State, m.Mailbox = store.NewID(), store.MailWaiting, Mailbox(m.Recipient)
		m.CreatedAt, m.NextAt = store.Now(), store.Now()
	}
	return o.db.AddMails(tx, mails)
}

// Mailbox is the same for the addresses that commonly reach one person: those that differ by a +tag, or by dots at Gmail.
func Mailbox(address string) string {
	user, domain, found := strings.Cut(strings.ToLower(address), "@")
	if !found {
		return address
	}
	user, _, _ = strings.Cut(user, "+")
	if domain == "gmail.com" || domain == "googlemail.com" {
		return strings.ReplaceAll(user, ".", "") + "@gmail.com"
	}
	return user + "@" + domain
}

// A Report is told how a try has ended, in the transaction that records it.
type Report func(tx store.Tx, m store.Mail) error

const (
	sendTimeout = 30 * time.Second
	atOnce      = 4
)

// Deliver sends what is due, a few at a time, until the server takes no more. One process at a time does so.
func (o *Outbox) Deliver(ctx context.Context, report Report) error {
	if due, err := o.db.DueMails(ctx, 1); len(due) == 0 {
		return err
	}
	holder := store.NewID()
	hold := func(length time.Duration) (bool, error) {
		return o.db.Lease(context.WithoutCancel(ctx), "mail", holder, length)
	}
	defer func() { _, _ = hold(0) }() // otherwise it lapses
	for ctx.Err() == nil {
		if held, err := hold(sendTimeout + 5*time.Second); !held {
			return err
		}
		due, err := o.db.DueMails(ctx, atOnce)
		if len(due) == 0 {
			return err
		}
		var senders sync.WaitGroup
		for i := range due {
			senders.Go(func() { o.try(ctx, &due[i]) })
		}
		senders.Wait()
		if err := o.record(ctx, due, report); err != nil {
			return err
		}
		if !slices.ContainsFunc(due, func(m store.Mail) bool { return m.State != store.MailWaiting }) {
			return nil
		}
	}
	return nil
}

// try sends one mail, and notes in it how that went.
func (o *Outbox) try(ctx context.Context, m *store.Mail) {
	if time.Now().After(m.ExpiresAt.Time) {
		m.State, m.Body = store.MailFailed, ""
		m.Error = message.Sentences("mail.given_up", m.Error)
		return
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := o.Transport.Send(sending, Letter{ID: m.ID, To: []string{m.Recipient}, Subject: m.Subject, Text: m.Body})
	switch {
	case err == nil:
		m.State, m.Body, m.Error = store.MailSent, "", ""
	case ctx.Err() != nil: // Steward is stopping, which says nothing of the server
	case refusesAddress(err):
		m.State, m.Body = store.MailFailed, ""
		m.Error = message.New("mail.refused", reasonOf(err))
	default:
		m.Attempts++
		m.NextAt = store.At(time.Now().Add(loop.Backoff(m.Attempts, 10*time.Minute)))
		m.Error = message.New("mail.delayed", reasonOf(err))
	}
}

// refusesAddress tells a lasting fault of one letter from a fault of the server or of Steward's account, which someone can fix.
func refusesAddress(err error) bool {
	const lasting, needsSignIn = 500, 530
	refusal, ok := errors.AsType[*gomail.SendError](err)
	if !ok || refusal.ErrorCode() < lasting || refusal.ErrorCode() == needsSignIn {
		return errors.Is(err, errBadAddress)
	}
	return refusal.Reason == gomail.ErrSMTPRcptTo || refusal.Reason == gomail.ErrSMTPDataClose
}

// reasonOf drops what the library adds around the server's words.
func reasonOf(err error) string {
	reason, _, _ := strings.Cut(err.Error(), ", affected ")
	if _, answer, found := strings.Cut(reason, " command: "); found {
		return answer
	}
	return strings.TrimPrefix(reason, "send failed: ")
}

func (o *Outbox) record(ctx context.Context, mails []store.Mail, report Report) error {
	for _, m := range mails {
		err := o.db.Tx(ctx, func(tx store.Tx) error {
			if err := report(tx, m); err != nil {
				return err
			}
			return o.db.UpdateMail(tx, m)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
