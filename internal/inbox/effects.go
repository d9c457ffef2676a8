package inbox

import (
	"context"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/tagindex"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// errChanged has a batch planned again, since what it was planned from has changed.
var errChanged = problem.New(problem.Unavailable, "Something that the events name was changed while they were being handled.")

// effects are what a batch's events are to do. They are planned first, so that the transaction only writes.
type effects struct {
	inbox  store.Inbox
	items  []*item
	drafts []runner.Draft
}

// plan sets aside the events that have acted before, and drafts the runs that the others ask for.
func (s *Service) plan(ctx context.Context, in store.Inbox, items []*item) (effects, error) {
	e := effects{inbox: in, items: items}
	seen, err := s.Store.Seen(ctx, in.ID, marksOf(items))
	if err != nil {
		return e, err
	}
	for _, it := range items {
		if it.live() && it.event.ID != "" {
			mark := it.event.mark()
			it.repeat = seen[mark]
			seen[mark] = true
		}
	}
	by := runner.System(access.Event)
	by.Name = "inbox " + in.Name
	err = byName(items, runJob, func(e event) string { return e.Job }, func(name string, group []*item) error {
		drafts, err := s.planRuns(ctx, by, name, group)
		e.drafts = append(e.drafts, drafts...)
		return err
	})
	if err != nil {
		return e, err
	}
	err = byName(items, refreshTags, func(e event) string { return e.Index }, func(name string, group []*item) error {
		draft, err := s.planRefresh(ctx, by, name, group)
		if err == nil {
			e.drafts = append(e.drafts, draft)
		}
		return err
	})
	return e, err
}

// apply gives the events their effect, in a transaction that holds the inbox's lock.
func (s *Service) apply(ctx context.Context, e effects) error {
	seen, err := s.Store.Seen(ctx, e.inbox.ID, marksOf(e.items))
	if err != nil {
		return err
	}
	if len(seen) > 0 {
		return errChanged
	}
	err = byName(e.items, joinLottery, func(e event) string { return e.Lottery }, func(name string, group []*item) error { return s.join(ctx, name, group) })
	if err != nil {
		return err
	}
	for _, draft := range e.drafts {
		_, err := s.Runs.Create(ctx, draft)
		if problem.Lasting(err) {
			return errChanged
		}
		if err != nil {
			return err
		}
	}
	return s.Store.MarkSeen(ctx, e.inbox.ID, marksOf(e.items)) // only of those that acted, so that a dead letter can be replayed
}

// marksOf returns the marks of the live events that have an id.
func marksOf(items []*item) (marks []string) {
	for _, it := range items {
		if it.live() && it.event.ID != "" {
			marks = append(marks, it.event.mark())
		}
	}
	return marks
}

// byName calls handle for each group of live items of a type that name the same thing, in the order of
// their first items. A lasting error is the fault of the group's items; any other is returned.
func byName(items []*item, eventType string, name func(event) string, handle func(name string, group []*item) error) error {
	var names []string
	groups := map[string][]*item{}
	for _, it := range items {
		if n := name(it.event); it.live() && it.event.Type == eventType {
			if groups[n] == nil {
				names = append(names, n)
			}
			groups[n] = append(groups[n], it)
		}
	}
	for _, n := range names {
		err := handle(n, groups[n])
		if err != nil && !problem.Lasting(err) {
			return err
		}
		for _, it := range groups[n] {
			if it.fault == nil {
				it.fault = err
			}
		}
	}
	return nil
}

func (s *Service) join(ctx context.Context, name string, group []*item) error {
	joins, valid := make([]store.Join, 0, len(group)), make([]*item, 0, len(group))
	for _, it := range group {
		join, err := lottery.NewJoin(string(it.event.Entrant), it.event.Name)
		if err != nil {
			it.fault = err
			continue
		}
		joins, valid = append(joins, join), append(valid, it)
	}
	refusals, err := s.Lotteries.Admit(ctx, name, joins)
	for i, refusal := range refusals {
		valid[i].fault = refusal
	}
	return err
}

func (s *Service) planRuns(ctx context.Context, by access.Actor, name string, group []*item) ([]runner.Draft, error) {
	job, err := s.Store.Job(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case !job.Events:
		return nil, problem.New(problem.Forbidden, "The job %q has not been opened to events.", job.Name)
	case !job.Enabled:
		return nil, problem.New(problem.Conflict, "The job %q is disabled.", job.Name)
	}
	each := make([]runner.Args, len(group))
	for i, it := range group {
		each[i] = runner.Args{}
		for name, value := range it.event.Args {
			each[i][name] = string(value)
		}
	}
	drafts, faults, err := s.Runs.PrepareEach(ctx, by, job, each)
	if err != nil {
		return nil, err
	}
	for i, fault := range faults {
		group[i].fault = fault
	}
	return drafts, nil
}

func (s *Service) planRefresh(ctx context.Context, by access.Actor, name string, group []*item) (runner.Draft, error) {
	params := tagindex.RefreshParams{Index: name}
	for _, it := range group {
		params.Items = append(params.Items, string(it.event.Item))
	}
	doc, err := store.NewDoc(params)
	if err != nil {
		return runner.Draft{}, err
	}
	draft, err := s.Runs.Prepare(ctx, by, runner.Request{Kind: tagindex.RefreshKind, Params: doc})
	if err != nil {
		return draft, err
	}
	err = s.Runs.MergeWaiting(ctx, &draft)
	return draft, err
}
