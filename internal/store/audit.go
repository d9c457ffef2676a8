package store

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"steward/internal/access"
	"steward/internal/message"
)

// AuditEntry says who did what. Entries are never pruned, so they hold no secret and name no entrant.
type AuditEntry struct {
	ID      string
	At      Time
	Actor   string
	Origin  access.Origin
	Place   string
	Subject string
	Target  string
	Text    message.Message
	Changes List[Change]
}

// Audit records an action on a subject, which is an id or empty.
func (s *Store) Audit(tx Tx, by access.Actor, subject string, id message.Message, args ...any) error {
	target, err := s.targetOf(tx, subject)
	if err != nil {
		return err
	}
	return s.record(tx, by, AuditEntry{Subject: subject, Target: target, Text: message.New(id, args...)})
}

// Audited makes a change and records it, both or neither, with what it has done to its subject's settings.
func (s *Store) Audited(ctx context.Context, by access.Actor, subject string, text message.Message, change func(Tx) error) error {
	return s.Tx(ctx, func(tx Tx) error {
		before, err := s.settingsOf(tx, subject)
		if err != nil {
			return err
		}
		if err := change(tx); err != nil {
			return err
		}
		after, err := s.settingsOf(tx, subject)
		if err != nil {
			return err
		}
		if err := s.Witness(tx); err != nil {
			return err
		}
		return s.record(tx, by, AuditEntry{Subject: subject, Target: cmp.Or(after["target"], before["target"]), Text: text, Changes: changesBetween(before, after)})
	})
}

// Record is Audit for an action that changes nothing in the database, such as a download.
func (s *Store) Record(ctx context.Context, by access.Actor, subject string, text message.Message) error {
	return s.Tx(ctx, func(tx Tx) error { return s.Audit(tx, by, subject, text) })
}

// record is where every entry is written, to the database and to the process's log.
func (s *Store) record(tx Tx, by access.Actor, e AuditEntry) error {
	e.ID, e.At = NewID(), Now()
	e.Actor, e.Origin, e.Place = by.Name, by.Origin, by.Place
	tx.AfterCommit(func(context.Context) {
		slog.Info("audit", "id", e.ID, "actor", e.Actor, "origin", e.Origin, "address", e.Place, "target", e.Target, "subject", e.Subject, "text", e.Text, "changes", e.Changes)
	})
	return add(tx, s, "audit", e)
}

// AuditFilter selects entries; an empty field selects all.
type AuditFilter struct {
	Subject, Actor, Target string
	// Until itself is left out.
	From, Until time.Time
}

// AuditLog lists entries, newest first.
func (s *Store) AuditLog(ctx context.Context, f AuditFilter, page Page) ([]AuditEntry, error) {
	var a arguments
	query := "SELECT * FROM audit WHERE TRUE"
	for column, value := range map[string]string{"subject": f.Subject, "actor": f.Actor, "target": f.Target} {
		if value != "" {
			query += " AND " + column + " = " + a.add(Text(value))
		}
	}
	query += RunFilter{From: f.From, Until: f.Until}.dates(&a)
	return all[AuditEntry](ctx, s, query+page.newestFirst(&a), a...)
}
