package inbox

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"steward/internal/access"
	"steward/internal/jobs"
	"steward/internal/lottery"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/words"
)

// The types of event.
const (
	runJob      = "run"
	joinLottery = "lottery.join"
	refreshTags = "tags.refresh"
)

// An event is one JSON object. Fields that Steward does not know are the application's business.
type event struct {
	Type string `json:"type"`
	ID   Scalar `json:"event_id"`

	Job  string            `json:"job"`
	Args map[string]Scalar `json:"args"`

	Lottery string `json:"lottery"`
	Entrant Scalar `json:"entrant"`
	Name    string `json:"name"`

	Index string `json:"index"`
	Item  Scalar `json:"item"`
}

// Scalar is text that may also be written as a whole number, as ids often are.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if len(bytes.TrimLeft(data, "-0123456789")) == 0 {
		*s = Scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func parseEvent(raw string) (e event, err error) {
	if !utf8.ValidString(raw) {
		return e, problem.New(problem.Invalid, "The item is not UTF-8, so it is not JSON.")
	}
	if err := json.Unmarshal([]byte(raw), &e); err != nil {
		return e, problem.New(problem.Invalid, "The item is not a JSON object of the right form: %s.", strings.TrimPrefix(err.Error(), "json: "))
	}
	switch {
	case len(e.ID) > words.MaxName || !words.Plain(string(e.ID)):
		return e, problem.New(problem.Invalid, "The event_id must be plain text of at most %d bytes.", words.MaxName)
	case e.Type == refreshTags && e.Item == "":
		return e, problem.New(problem.Invalid, "The event has no item.")
	case e.Type != runJob && e.Type != joinLottery && e.Type != refreshTags:
		return e, problem.New(problem.Invalid, "The type must be %s, %s or %s.", runJob, joinLottery, refreshTags)
	}
	return e, nil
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
		err := redisops.Explain(handle(n, groups[n]))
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

// refresh repairs the items of tags.refresh events, with one scan for each index.
func (s *Service) refresh(ctx context.Context, items []*item, refusals *int) error {
	return byName(items, refreshTags, func(e event) string { return e.Index }, func(name string, group []*item) error {
		ids := make([]string, len(group))
		for i, it := range group {
			ids[i] = string(it.event.Item)
		}
		_, err := s.Indexes.Refresh(ctx, name, ids...)
		if err == nil || ctx.Err() != nil || problem.Lasting(redisops.Explain(err)) {
			return err
		}
		if *refusals++; *refusals > hookTries { // one index's Redis must not hold up the inbox for good
			return problem.New(problem.Conflict, "%v", err)
		}
		return err
	})
}

// act gives events their effect in the batch's transaction, and returns the marks of their ids.
func (s *Service) act(ctx context.Context, in store.Inbox, items []*item) ([]string, error) {
	mark := func(it *item) string { return "event " + string(it.event.ID) }
	var marks []string
	for _, it := range items {
		if it.live() && it.event.ID != "" {
			marks = append(marks, mark(it))
		}
	}
	seen, err := s.Store.Seen(ctx, in.ID, marks)
	if err != nil {
		return nil, err
	}
	for _, it := range items {
		if it.live() && it.event.ID != "" {
			it.repeat, seen[mark(it)] = seen[mark(it)], true
		}
	}
	err = byName(items, joinLottery, func(e event) string { return e.Lottery }, func(name string, group []*item) error { return s.join(ctx, name, group) })
	if err != nil {
		return nil, err
	}
	err = byName(items, runJob, func(e event) string { return e.Job }, func(name string, group []*item) error { return s.trigger(ctx, in, name, group) })

	marks = marks[:0] // only of those that acted, so that a dead letter can be replayed
	for _, it := range items {
		if it.live() && it.event.ID != "" {
			marks = append(marks, mark(it))
		}
	}
	return marks, err
}

func (s *Service) join(ctx context.Context, name string, group []*item) error {
	joins := make([]store.Join, 0, len(group))
	for _, it := range group {
		join, err := lottery.NewJoin(string(it.event.Entrant), it.event.Name)
		if it.fault = err; err == nil {
			joins = append(joins, join)
		}
	}
	return s.Lotteries.Admit(ctx, name, joins)
}

func (s *Service) trigger(ctx context.Context, in store.Inbox, name string, group []*item) error {
	job, err := s.Store.Job(ctx, name)
	switch {
	case err != nil:
		return err
	case !job.Events:
		return problem.New(problem.Forbidden, "The job %q has not been opened to events.", job.Name)
	case !job.Enabled:
		return problem.New(problem.Conflict, "The job %q is disabled.", job.Name)
	}
	each := make([]jobs.Args, len(group))
	for i, it := range group {
		each[i] = jobs.Args{}
		for name, value := range it.event.Args {
			each[i][name] = string(value)
		}
	}
	by := jobs.System(access.Event)
	by.Name = "inbox " + in.Name
	drafts, faults, err := s.Runs.PrepareEach(ctx, by, job, each)
	if err != nil {
		return err
	}
	for i, fault := range faults {
		group[i].fault = fault
	}
	for _, draft := range drafts {
		if _, err := s.Runs.Create(ctx, draft); err != nil {
			return err
		}
	}
	return nil
}
