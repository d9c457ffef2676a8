package store

import (
	"context"

	"steward/internal/access"
	"steward/internal/message"
)

// AuditEntry says who did what. Entries are never pruned, so they name no entrant.
type AuditEntry struct {
	ID      string
	At      Time
	Actor   string
	Origin  access.Origin
	Subject string
	Text    message.Message
}

// Audit records an action on a subject, which is an id or empty.
func (s *Store) Audit(tx Tx, by access.Actor, subject string, id message.Message, args ...any) error {
	return add(tx, s, "audit", AuditEntry{
		ID: NewID(), At: Now(), Actor: by.Name, Origin: by.Origin, Subject: subject, Text: message.New(id, args...),
	})
}

// Audited makes a change and records it, both or neither.
func (s *Store) Audited(ctx context.Context, by access.Actor, subject string, text message.Message, change func(Tx) error) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		if err := s.Witness(tx); err != nil {
			return err
		}
		return s.Audit(tx, by, subject, text)
	})
}

// AuditLog lists entries, newest first, about one subject or about all.
func (s *Store) AuditLog(ctx context.Context, subject string, page Page) ([]AuditEntry, error) {
	var a arguments
	query := "SELECT * FROM audit WHERE TRUE"
	if subject != "" {
		query += " AND subject = " + a.add(subject)
	}
	return all[AuditEntry](ctx, s, query+page.newestFirst(&a), a...)
}
