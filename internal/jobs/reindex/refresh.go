package reindex

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/jobs"
	"steward/internal/problem"
	"steward/internal/tagindex"
	"steward/internal/words"
)

// MaxRefreshed is how many items one run refreshes.
const MaxRefreshed = 5000

// Refresh repairs the items that tags.refresh events name. As a run, it keeps a slow source from holding up their inbox.
type Refresh struct{ Indexes *tagindex.Service }

// Traits implements jobs.Kind. Nobody could send its events again, so it outlasts a day's outage.
func (Refresh) Traits() jobs.Traits {
	return jobs.Traits{Name: tagindex.RefreshKind, Right: access.Manage, Tries: 3000, StartsOver: true}
}

// Plan implements jobs.Kind.
func (k Refresh) Plan(ctx context.Context, _ access.Actor, p *tagindex.RefreshParams) (jobs.Plan, error) {
	x, err := k.Indexes.Store.Index(ctx, p.Index)
	if err != nil {
		return jobs.Plan{}, err
	}
	layout, err := tagindex.LayoutOf(x)
	if err != nil {
		return jobs.Plan{}, err
	}
	p.Index, p.Items = x.ID, slices.Compact(slices.Sorted(slices.Values(p.Items)))
	switch {
	case layout.Type == tagindex.File:
		return jobs.Plan{}, tagindex.ErrNoLiveSource
	case len(p.Items) == 0 || len(p.Items) > MaxRefreshed || p.Items[0] == "":
		return jobs.Plan{}, problem.Field("items", "Give the ids of 1 to %s items.", words.Number(MaxRefreshed))
	}
	return jobs.Plan{
		Title: "Refresh items of " + x.Name, Detail: words.Some(p.Items, 3), Binding: x.Binding, Subject: x.ID, Scope: "refresh " + x.ID,
		Once: "Items are refreshed by events. To repair them all on a schedule, rebuild the index.",
	}, nil
}

// Merge implements jobs.Merger.
func (Refresh) Merge(into *tagindex.RefreshParams, more tagindex.RefreshParams) bool {
	if len(into.Items)+len(more.Items) > MaxRefreshed {
		return false
	}
	into.Items = append(into.Items, more.Items...)
	return true
}

// Work implements jobs.Kind.
func (k Refresh) Work(ctx context.Context, a *jobs.Attempt, p tagindex.RefreshParams) error {
	changes, err := k.Indexes.Refresh(ctx, p.Index, p.Items...)
	if err != nil {
		return err
	}
	total := changes.Total()
	a.Report(1, "Refreshed %s: added %s and removed %s.", words.Count(len(p.Items), "item"), words.Count(total.Added, "pair"), words.Number(total.Removed))
	return a.Save(ctx, jobs.Step{Result: total})
}
