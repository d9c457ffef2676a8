package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/store"
	"steward/internal/summary"
)

// Summarizer is a Kind that says what its runs came to. Without it, the summary is the fields of the result.
type Summarizer[P, R any] interface {
	Summarize(ctx context.Context, outcome Outcome[P, R]) (summary.Summary, error)
}

// Outcome is a run with its parameters, and its result so far.
type Outcome[P, R any] struct {
	store.Run
	Params P
	Result *R // nil until one is saved
}

// Describer is a Kind that puts its parameters into words.
type Describer[P any] interface {
	Facts(params P) []summary.Fact
}

func (d definition[P, C, R]) facts(doc store.Doc) ([]summary.Fact, error) {
	params, err := d.decode(doc, "")
	if err != nil {
		return nil, err
	}
	return d.factsOf(params), nil
}

func (d definition[P, C, R]) factsOf(params P) []summary.Fact {
	if describer, ok := d.Kind.(Describer[P]); ok {
		return describer.Facts(params)
	}
	if d.Traits().Help == "" {
		return nil
	}
	return summary.FactsOf(params)
}

func (d definition[P, C, R]) summarize(ctx context.Context, run store.Run, doc store.Doc, owned bool) (summary.Summary, error) {
	params, err := d.decode(doc, "")
	if err != nil {
		return summary.Summary{}, err
	}
	outcome := Outcome[P, R]{Run: run, Params: params}
	if err := run.Result.Decode(&outcome.Result); err != nil {
		return summary.Summary{}, fmt.Errorf("read the run's result: %w", err)
	}
	var s summary.Summary
	if summarizer, ok := d.Kind.(Summarizer[P, R]); ok {
		s, err = summarizer.Summarize(ctx, outcome)
	} else if outcome.Result != nil {
		s = summary.Of(*outcome.Result, !owned)
	}
	s.Facts = append(d.factsOf(params), s.Facts...)
	return s, err
}

// Summarize says what a run that Get returned has come to. Whoever does not own it gets only the figures of its public fields.
func (c *Client) Summarize(ctx context.Context, by access.Actor, run store.Run) (summary.Summary, error) {
	kind, err := c.Kinds.Named(run.Kind)
	if err != nil { // another process may know the kind; the run's state and status still show
		return summary.Summary{}, nil
	}
	if !c.Kinds.Owns(by, run) {
		s, err := kind.summarize(ctx, c.publicPart(run), "", false)
		return summary.Summary{Figures: s.Figures}, err
	}
	params, err := c.store.Params(ctx, run.ID)
	if err != nil {
		return summary.Summary{}, err
	}
	s, err := kind.summarize(ctx, run, params, true)
	if err != nil {
		return s, err
	}
	if run.JobID != "" && by.Can(access.Manage) {
		s.Facts = slices.Insert(s.Facts, 0, summary.Fact{Label: "runs.saved_job", Text: run.Title, Path: "/jobs/" + run.JobID, To: run.JobID})
	}
	if run.ParentID != "" {
		s.Facts = slices.Insert(s.Facts, 0, summary.Fact{Label: "runs.step_of", Text: "runs.its_workflow", Path: "/runs/" + run.ParentID, To: run.ParentID})
	}
	return s, c.dropDeadLinks(ctx, &s)
}

// dropDeadLinks says so in place of each link to a thing that is gone.
func (c *Client) dropDeadLinks(ctx context.Context, s *summary.Summary) error {
	var failure error
	gone := func(id string) bool {
		if id == "" || failure != nil {
			return false
		}
		exists, err := c.store.Exists(ctx, id)
		failure = err
		return !exists
	}
	for i, fact := range s.Facts {
		if gone(fact.To) {
			s.Facts[i] = summary.Fact{Label: fact.Label, Text: "runs.gone"}
		}
	}
	var links []summary.Link
	for _, link := range s.Links {
		if gone(link.To) {
			s.Notes = append(s.Notes, summary.Note{Text: message.New("runs.link_gone", link.Text)})
			continue
		}
		links = append(links, link)
	}
	s.Links = links
	return failure
}

// publicPart takes from a run whatever could name a key or an entrant. A new kind or field is hidden by default.
func (c *Client) publicPart(run store.Run) store.Run {
	run.Detail = ""
	run.Scope = ""
	run.Checkpoint = ""
	run.Protect = nil
	if run.Error != "" {
		run.Error = "runner.hidden_reason"
	}
	var all map[string]json.RawMessage
	kind, err := c.Kinds.Named(run.Kind)
	if err != nil || run.Result.Decode(&all) != nil || all == nil {
		run.Result = ""
		return run
	}
	public := map[string]json.RawMessage{}
	for _, field := range summary.Fields(kind.ResultType()) {
		if value, set := all[field.Key]; set && field.Public() {
			public[field.Key] = value
		}
	}
	run.Result, _ = store.NewDoc(public) // it was decoded a moment ago
	return run
}
