package tagindex

import (
	"context"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// refreshEvent asks for one item's tags to be read again from the source.
type refreshEvent struct {
	inbox.Head
	Index string       `json:"index"`
	Item  inbox.Scalar `json:"item"`
}

func (e refreshEvent) About() string { return e.Index }

func (e refreshEvent) Check() error {
	if e.Item == "" {
		return problem.New(problem.Invalid, "tagindex.no_item")
	}
	return nil
}

// RefreshEvents is the type of event that starts a refresh.
func (s *Service) RefreshEvents() inbox.EventType {
	return inbox.NewEventType("tags.refresh", s.planRefresh)
}

func (s *Service) planRefresh(ctx context.Context, by access.Actor, events []refreshEvent) (inbox.Effect, error) {
	params := RefreshParams{Index: events[0].Index}
	for _, e := range events {
		params.Items = append(params.Items, string(e.Item))
	}
	draft, err := s.draftRefresh(ctx, by, params)
	if err != nil {
		return inbox.Effect{}, err
	}
	return inbox.Effect{Drafts: []runner.Draft{draft}}, nil
}

// draftRefresh plans a refresh, as part of the one that is waiting if there is one.
func (s *Service) draftRefresh(ctx context.Context, by access.Actor, params RefreshParams) (runner.Draft, error) {
	doc, err := store.NewDoc(params)
	if err != nil {
		return runner.Draft{}, err
	}
	draft, err := s.runs.Prepare(ctx, by, runner.Request{Kind: RefreshKind, Params: doc})
	if err != nil {
		return draft, err
	}
	err = s.runs.MergeWaiting(ctx, &draft)
	return draft, err
}
