package tagindex

import (
	"context"

	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

// Facts implements runner.Describer.
func (Rebuilder) Facts(p Params) []summary.Fact {
	if p.Index == "" {
		return nil
	}
	return []summary.Fact{{Label: "tagindex.index", Text: "tagindex.open_index", Path: "/indexes/" + p.Index, To: p.Index}}
}

// Summarize implements runner.Summarizer.
func (Rebuilder) Summarize(_ context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, _ error) {
	if o.Params.Type == File && o.Halt == store.ByGuard && o.Needs == nil && o.Subject != "" { // its file cannot be read
		s.Futile = true
		s.Links = append(s.Links, summary.Link{Text: "tagindex.send_again", Path: "/indexes/" + o.Subject.ID(), To: o.Subject.ID(), Primary: true})
	}
	r := o.Result
	if r == nil {
		return s, nil
	}
	if r.DryRun || r.Guard != "" || o.Halt == store.ByGuard { // a viewer's result has no Guard
		s.Count("tagindex.would_add", r.ToAdd)
		s.Count("tagindex.would_remove", r.ToRemove)
		s.Table.Headings = []message.Message{"tagindex.tag", "tagindex.to_add", "tagindex.to_remove"}
	} else {
		s.Count("common.added", r.Added)
		s.Count("tagindex.removed", r.Removed)
		s.Table.Headings = []message.Message{"tagindex.tag", "common.added", "tagindex.removed"}
	}
	s.Figures = append(s.Figures, r.Figures()...)
	for _, change := range r.Changes {
		s.Table.Rows = append(s.Table.Rows, summary.Row{Name: change.Tag, Counts: []int64{change.Added, change.Removed}})
	}
	if len(r.Changes) == tagsShown {
		s.Table.Caption = message.New("tagindex.most_changed", tagsShown)
	}
	if r.DryRun && r.Guard != "" {
		s.Warn(message.Sentences("tagindex.guard_would_stop", guard(o.Params.Source, r.Survey, Change{}, nil)))
	}
	s.Notes = append(s.Notes, r.Remarks()...)
	if r.DryRun {
		s.Actions = []summary.Action{{Text: "tagindex.apply", Path: "/runs/" + o.ID + "/rebuild", Primary: true}}
	}
	return s, nil
}

// Figures are the size of the source.
func (v Survey) Figures() []summary.Figure {
	return []summary.Figure{{Label: "tagindex.source_items", Value: v.Items}, {Label: "tagindex.tags", Value: v.Tags}, {Label: "tagindex.pairs", Value: v.Pairs}}
}

// Remarks are what a person may want to put right.
func (v Survey) Remarks() []summary.Note {
	var s summary.Summary
	for _, twins := range v.CaseTwins {
		s.List("tagindex.case_twins", twins)
	}
	s.List(message.New("tagindex.unreadable_items", message.New("count.items", v.Unreadable)), v.UnreadableItems)
	s.List(message.New("tagindex.foreign_keys", message.New("count.keys", v.Foreign)), v.ForeignKeys)
	return s.Notes
}

// Facts implements runner.Describer.
func (Refresher) Facts(p RefreshParams) []summary.Fact {
	return Rebuilder{}.Facts(Params{Index: p.Index})
}
