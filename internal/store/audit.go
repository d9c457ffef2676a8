package store

import (
	"context"
	"fmt"

	"steward/internal/access"
)

// AuditEntry says who did what. Entries are never pruned, so they name no entrant.
type AuditEntry struct {
	ID      string
	At      Time
	Actor   string
	Origin  access.Origin
	Subject string
	Text    string
}

// Audit records an action on a subject, which is an id or empty.
func (s *Store) Audit(ctx context.Context, by access.Actor, subject, format string, args ...any) error {
	return add(ctx, s, "audit", AuditEntry{
		ID: NewID(), At: Now(), Actor: by.Name, Origin: by.Origin, Subject: subject, Text: Text(fmt.Sprintf(format, args...)),
	})
}

// Audited makes a change and records it, both or neither.
func (s *Store) Audited(ctx context.Context, by access.Actor, subject, text string, change func(context.Context) error) error {
	return s.Tx(ctx, func(ctx context.Context) error {
		if err := change(ctx); err != nil {
			return err
		}
		if err := s.Witness(ctx); err != nil {
			return err
		}
		return s.Audit(ctx, by, subject, "%s", text)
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
