package store

import (
	"context"
	"slices"
	"time"

	"steward/internal/message"
)

// MailState is how far a mail has come.
type MailState string

// The states of a mail.
const (
	MailWaiting MailState = "waiting"
	MailSent    MailState = "sent"
	MailFailed  MailState = "failed" // refused, or given up
)

// Mail is a message to one address.
type Mail struct {
	ID string
	// Owner, Purpose and Ref are for whoever made it to know it by.
	Owner, Purpose string
	Ref            int

	Recipient     string
	Mailbox       string // the same for the addresses that reach one person
	Subject, Body string

	State    MailState
	Error    message.Message
	Priority int // the lowest goes first
	Attempts int

	CreatedAt, NextAt, ExpiresAt Time
}

// AddMails puts mail in the outbox.
func (s *Store) AddMails(tx Tx, mails []Mail) error { return add(tx, s, "mails", mails...) }

// DueMails returns the next few to be sent.
func (s *Store) DueMails(ctx context.Context, limit int) ([]Mail, error) {
	return all[Mail](ctx, s, "SELECT * FROM mails WHERE state = 'waiting' AND next_at <= $1 ORDER BY priority, next_at LIMIT $2", Now(), limit)
}

// UpdateMail records a try, unless the mail has been withdrawn meanwhile.
func (s *Store) UpdateMail(tx Tx, m Mail) error {
	return s.exec(tx, "UPDATE mails SET state = $2, error = $3, attempts = $4, next_at = $5, body = $6 WHERE id = $1", m.ID, m.State, m.Error, m.Attempts, m.NextAt, m.Body)
}

// WithdrawMails removes the unsent mail to one mailbox that has a Ref.
func (s *Store) WithdrawMails(tx Tx, owner, mailbox string, ref int) error {
	return s.exec(tx, "DELETE FROM mails WHERE owner = $1 AND mailbox = $2 AND ref = $3 AND state = 'waiting'", owner, mailbox, ref)
}

// WithdrawMailsOf removes the unsent mail of one purpose.
func (s *Store) WithdrawMailsOf(tx Tx, owner, purpose string) error {
	return s.exec(tx, "DELETE FROM mails WHERE owner = $1 AND purpose = $2 AND state = 'waiting'", owner, purpose)
}

// RecentMails returns those of one purpose that were made since a time for some mailboxes, with only their addresses and times.
func (s *Store) RecentMails(ctx context.Context, owner, purpose string, mailboxes []string, since time.Time) (recent []Mail, _ error) {
	for some := range slices.Chunk(mailboxes, 100) {
		a := arguments{owner, purpose, At(since)}
		mails, err := all[Mail](ctx, s, "SELECT recipient, mailbox, created_at FROM mails WHERE owner = $1 AND purpose = $2 AND created_at > $3 AND mailbox IN "+list(&a, some), a...)
		if err != nil {
			return nil, err
		}
		recent = append(recent, mails...)
	}
	return recent, nil
}

// TroubledMails returns the latest of one purpose that have been refused or are being tried again.
func (s *Store) TroubledMails(ctx context.Context, owner, purpose string, limit int) ([]Mail, error) {
	return all[Mail](ctx, s, "SELECT * FROM mails WHERE owner = $1 AND purpose = $2 AND error <> '' ORDER BY id DESC LIMIT $3", owner, purpose, limit)
}

// CountUnconfirmed counts the addresses that were sent a lottery's mail of one purpose, and have not signed up.
func (s *Store) CountUnconfirmed(ctx context.Context, lotteryID, purpose string) (int64, error) {
	return one[int64](ctx, s, "store.row", `SELECT count(DISTINCT recipient) - (SELECT count(*) FROM sign_ups WHERE lottery_id = $1 AND confirmed_at > 0)
		FROM mails WHERE owner = $1 AND purpose = $2`, lotteryID, purpose)
}
