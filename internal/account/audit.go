package account

import (
	"cmp"
	"context"
	"io"
	"iter"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/store"
	"steward/internal/table"
)

// An AuditQuery selects entries, also by a text that they have in a language.
type AuditQuery struct {
	store.AuditFilter
	Text     string
	Language *message.Language
}

func describeChanges(e store.AuditEntry) string {
	lines := make([]string, len(e.Changes))
	for i, change := range e.Changes {
		lines[i] = change.String()
	}
	return strings.Join(lines, "\n")
}

// entries yields those that a query selects, newest first, from after an id. Words are not stored, so a text is looked for here.
func (s *Service) entries(ctx context.Context, q AuditQuery, after string, atOnce int) iter.Seq2[store.AuditEntry, error] {
	wanted := strings.ToLower(strings.TrimSpace(q.Text))
	return func(yield func(store.AuditEntry, error) bool) {
		for page := (store.Page{After: after, Limit: atOnce}); ; page.Limit = 1000 {
			some, err := s.db.AuditLog(ctx, q.AuditFilter, page)
			if err != nil {
				yield(store.AuditEntry{}, err)
				return
			}
			for _, e := range some {
				page.After = e.ID
				matches := wanted == "" || strings.Contains(strings.ToLower(q.Language.Say(e.Text)+"\n"+e.Place+"\n"+describeChanges(e)), wanted)
				if matches && !yield(e, nil) {
					return
				}
			}
			if len(some) < page.Limit {
				return
			}
		}
	}
}

// AuditLog returns a page of what everyone has done.
func (s *Service) AuditLog(ctx context.Context, q AuditQuery, page store.Page) (found []store.AuditEntry, _ error) {
	for e, err := range s.entries(ctx, q, page.After, page.Limit) {
		if err != nil {
			return nil, err
		}
		if found = append(found, e); len(found) == page.Limit {
			break
		}
	}
	return found, nil
}

// WriteAuditLog writes all that a query selects as CSV.
func (s *Service) WriteAuditLog(ctx context.Context, q AuditQuery, w io.Writer) error {
	var failure error
	err := table.WriteCSV(w, func(yield func([]string) bool) {
		var headings []string
		for _, heading := range []message.Message{"account.audit_when", "account.audit_who", "account.audit_via", "account.audit_place", "common.redis", "account.audit_what", "account.audit_changes"} {
			headings = append(headings, q.Language.Say(heading))
		}
		if !yield(headings) {
			return
		}
		for e, err := range s.entries(ctx, q, "", 1000) {
			if failure = err; err != nil || !yield([]string{e.At.Format(time.RFC3339), e.Actor, string(e.Origin), e.Place, e.Target, q.Language.Say(e.Text), describeChanges(e)}) {
				return
			}
		}
	})
	return cmp.Or(failure, err)
}

// RecordDownload records that someone has taken a copy of something about a subject.
func (s *Service) RecordDownload(ctx context.Context, by access.Actor, subject string, what message.Message) error {
	return s.db.Record(ctx, by, store.Text(subject), message.New("account.audit_download", what))
}

// RecordJoins records that a token enters people in a lottery. Joins are too many for an entry each, so a process writes one an hour.
func (s *Service) RecordJoins(ctx context.Context, by access.Actor, lottery string) error {
	hour := time.Now().Truncate(time.Hour)
	if last, seen := s.joins.Swap([2]string{by.Name, lottery}, hour); seen && last == hour {
		return nil
	}
	l, err := s.db.ThingFor(ctx, access.Join, lottery)
	if err != nil {
		return err
	}
	return s.db.Record(ctx, by, l.ID, message.New("account.audit_joins", l.Name))
}
