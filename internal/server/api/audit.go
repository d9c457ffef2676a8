package api

import (
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/message"
	"steward/internal/store"
)

// AuditEntry says who did what.
type AuditEntry struct {
	ID      string         `json:"id"`
	At      time.Time      `json:"at"`
	Actor   string         `json:"actor"`
	Origin  access.Origin  `json:"origin"`
	Address string         `json:"address,omitempty" doc:"The network address that the action came from."`
	Target  string         `json:"target,omitempty"`
	Subject string         `json:"subject,omitempty" doc:"The id of the thing that was acted on."`
	Text    string         `json:"text"`
	Changes []store.Change `json:"changes,omitempty"`
}

func (x api) audit() {
	call(x, operation{"GET /audit", "List the audit log, newest first", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *struct {
			Actor   string    `query:"actor"`
			Target  string    `query:"target"`
			Subject string    `query:"subject"`
			From    time.Time `query:"from"`
			Until   time.Time `query:"until"`
			Text    string    `query:"q" doc:"Text in an entry or its changes."`
			Paging
		},
		) ([]AuditEntry, error) {
			query := account.AuditQuery{Actor: in.Actor, Target: in.Target, Subject: in.Subject, From: in.From, Until: in.Until, Text: in.Text, Language: message.English}
			entries, err := x.Accounts.AuditLog(ctx, query, in.page())
			return views(entries, err, func(e store.AuditEntry) AuditEntry {
				return AuditEntry{ID: e.ID, At: e.At.Time, Actor: e.Actor, Origin: e.Origin, Address: e.Place, Target: e.Target, Subject: e.Subject, Text: e.Text.String(), Changes: e.Changes}
			})
		})
}
