package tagindex

import (
	"context"
	"strings"
	"unicode/utf8"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// These calls are recorded before they act, since Redis and the audit log share no transaction.

// RefreshItem repairs one item for someone, at once. On a large keyspace it leaves the scan for unknown sets to a run.
func (s *Service) RefreshItem(ctx context.Context, by access.Actor, ref, id string) (Refreshed, error) {
	x, err := s.Connect(ctx, ref)
	switch {
	case err != nil:
		return Refreshed{}, err
	case x.live == nil:
		return Refreshed{}, ErrNoLiveSource
	case id == "":
		return Refreshed{}, problem.Field("item", "tagindex.no_id")
	}
	entry := message.New("tagindex.audit_refresh", x.saved.Name, keyname.Name(store.Text(id)))
	if x.client.HasAtMost(ctx, smallKeyspace) || !utf8.ValidString(id) { // a run's parameters cannot hold such an id
		if err := s.db.Record(ctx, by, x.saved.ID, entry); err != nil {
			return Refreshed{}, err
		}
		return x.Refresh(ctx, []string{id})
	}
	draft, err := s.draftRefresh(ctx, runner.System(access.Event), RefreshParams{Index: x.saved.ID, Items: []string{id}})
	if err != nil {
		return Refreshed{}, err
	}
	err = s.db.Audited(ctx, by, x.saved.ID, entry, func(tx store.Tx) error {
		_, err := s.runs.Create(tx, draft)
		return err
	})
	if err != nil {
		return Refreshed{}, err
	}
	return x.refreshKnown(ctx, id)
}

// Retag changes an item's tags for someone, and returns those that it then has.
func (s *Service) Retag(ctx context.Context, by access.Actor, ref, id string, add, remove []string) ([]string, error) {
	const shown = 20
	some := func(tags []string) message.Message {
		return message.Text(store.Text(strings.Join(tags[:min(len(tags), shown)], ", ")))
	}
	x, err := s.Connect(ctx, ref)
	if err != nil {
		return nil, err
	}
	entry := message.New("tagindex.audit_retag", x.saved.Name, keyname.Name(store.Text(id)), some(add), some(remove))
	if err := s.db.Record(ctx, by, x.saved.ID, entry); err != nil {
		return nil, err
	}
	return x.Retag(ctx, id, add, remove)
}
