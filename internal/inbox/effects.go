package inbox

import (
	"context"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// errChanged has a batch planned again, since what it was planned from has changed.
var errChanged = problem.New(problem.Unavailable, "inbox.changed")

// effects are what a batch's events are to do. They are planned first, so that the transaction only writes.
type effects struct {
	inbox  store.Inbox
	items  []*item
	groups []*group
}

// A group is the events of a batch that have one type and are about one thing.
type group struct {
	items  []*item
	effect Effect
}

// blame gives the items their own faults, or else a lasting error that is common to them. It returns any other error.
func (g *group) blame(faults []error, err error) error {
	if err != nil && !problem.Lasting(err) {
		return err
	}
	for i, fault := range faults {
		if fault != nil {
			g.items[i].fault = fault
		}
	}
	for _, it := range g.items {
		if it.fault == nil {
			it.fault = err
		}
	}
	return nil
}

// groupsOf sorts the live events into groups, in the order of their first items.
func groupsOf(items []*item) []*group {
	type key struct {
		eventType *EventType
		about     string
	}
	var groups []*group
	byKey := map[key]*group{}
	for _, it := range items {
		if !it.live() || it.event == nil {
			continue
		}
		k := key{it.eventType, it.event.About()}
		g := byKey[k]
		if g == nil {
			g = &group{}
			byKey[k] = g
			groups = append(groups, g)
		}
		g.items = append(g.items, it)
	}
	return groups
}

// plan sets aside the events that have acted before, and has the others' types plan them.
func (s *Service) plan(ctx context.Context, in store.Inbox, items []*item) (effects, error) {
	e := effects{inbox: in, items: items}
	seen, err := s.db.Seen(ctx, in.ID, marksOf(items))
	if err != nil {
		return e, err
	}
	for _, it := range items {
		if it.live() && it.mark != "" {
			it.repeat = seen[it.mark]
			seen[it.mark] = true
		}
	}
	by := runner.System(access.Event)
	by.Name = "inbox " + in.Name
	for _, g := range groupsOf(items) {
		effect, refusal := g.items[0].eventType.plan(ctx, by, g.items)
		if err := g.blame(effect.Faults, refusal); err != nil {
			return e, err
		}
		if refusal == nil {
			g.effect = effect
			e.groups = append(e.groups, g)
		}
	}
	return e, nil
}

// apply gives the events their effect, in a transaction that holds the inbox's lock.
func (s *Service) apply(tx store.Tx, e effects) error {
	seen, err := s.db.Seen(tx, e.inbox.ID, marksOf(e.items))
	if err != nil {
		return err
	}
	if len(seen) > 0 {
		return errChanged
	}
	var drafts []runner.Draft
	for _, g := range e.groups {
		drafts = append(drafts, g.effect.Drafts...)
		if g.effect.Write == nil {
			continue
		}
		if err := g.blame(g.effect.Write(tx, e.inbox.ID)); err != nil {
			return err
		}
	}
	for _, draft := range drafts {
		_, err := s.runs.Create(tx, draft)
		if problem.Lasting(err) {
			return errChanged
		}
		if err != nil {
			return err
		}
	}
	return s.db.MarkSeen(tx, e.inbox.ID, marksOf(e.items)) // only of those that acted, so that a dead letter can be replayed
}

// marksOf returns the marks of the live events that have an id.
func marksOf(items []*item) (marks []string) {
	for _, it := range items {
		if it.live() && it.mark != "" {
			marks = append(marks, it.mark)
		}
	}
	return marks
}
