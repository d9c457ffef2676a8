package tagindex

import (
	"context"
	"fmt"

	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/words"
)

// Facts implements runner.Describer.
func (Rebuilder) Facts(p Params) []summary.Fact {
	if p.Index == "" {
		return nil
	}
	return []summary.Fact{{Label: "Index", Text: "The index", Path: "/indexes/" + p.Index}}
}

// Summarize implements runner.Summarizer.
func (Rebuilder) Summarize(_ context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, _ error) {
	if o.Params.Type == File && o.Halt == store.ByGuard && o.Needs == nil && o.Subject != "" { // its file cannot be read
		s.Futile = true
		s.Links = append(s.Links, summary.Link{Text: "Send the file again", Path: "/indexes/" + o.Subject, Primary: true})
	}
	r := o.Result
	if r == nil {
		return s, nil
	}
	if r.DryRun || r.Guard != "" {
		s.Count("Would add", r.ToAdd)
		s.Count("Would remove", r.ToRemove)
		s.Table.Headings = []string{"Tag", "To add", "To remove"}
	} else {
		s.Count("Added", r.Added)
		s.Count("Removed", r.Removed)
		s.Table.Headings = []string{"Tag", "Added", "Removed"}
	}
	s.Figures = append(s.Figures, r.Figures()...)
	for _, change := range r.Changes {
		s.Table.Rows = append(s.Table.Rows, summary.Row{Name: change.Tag, Counts: []int64{change.Added, change.Removed}})
	}
	if len(r.Changes) == tagsShown {
		s.Table.Caption = fmt.Sprintf("These are the %d tags with the most changes.", tagsShown)
	}
	if r.DryRun && r.Guard != "" {
		s.Warn("The guard would stop this. " + r.Guard)
	}
	s.Notes = append(s.Notes, r.Remarks()...)
	if r.DryRun {
		s.Actions = []summary.Action{{Link: summary.Link{Text: "Apply these changes", Path: "/runs/" + o.ID + "/rebuild", Primary: true}}}
	}
	return s, nil
}

// Figures are the size of the source.
func (v Survey) Figures() []summary.Figure {
	return []summary.Figure{{Label: "Items in the source", Value: v.Items}, {Label: "Tags", Value: v.Tags}, {Label: "Pairs", Value: v.Pairs}}
}

// Remarks are what a person may want to put right.
func (v Survey) Remarks() []summary.Note {
	var s summary.Summary
	for _, twins := range v.CaseTwins {
		s.List("These tags differ only by case:", twins)
	}
	s.List(fmt.Sprintf("Left alone: %s whose tags cannot be read.", words.Count(v.Unreadable, "item")), v.UnreadableItems)
	s.List(fmt.Sprintf("Left alone: %s of another type than set.", words.Count(v.Foreign, "key")), v.ForeignKeys)
	return s.Notes
}

// Facts implements runner.Describer.
func (Refresher) Facts(p RefreshParams) []summary.Fact {
	return Rebuilder{}.Facts(Params{Index: p.Index})
}
