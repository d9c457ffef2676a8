package tagindex

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/words"
)

// MaxRefreshed is how many items one run refreshes.
const MaxRefreshed = 5000

// Refresher repairs the items that tags.refresh events name. As a run, it keeps a slow source from holding up their inbox.
type Refresher struct{ Indexes *Service }

// Traits implements runner.Kind. Nobody could send its events again, so it outlasts a day's outage.
func (Refresher) Traits() runner.Traits {
	return runner.Traits{Name: RefreshKind, Right: access.Manage, Retry: runner.Retry{Tries: 3000}, StartsOver: true}
}

// Plan implements runner.Kind.
func (k Refresher) Plan(ctx context.Context, _ access.Actor, p *RefreshParams) (runner.Plan, error) {
	x, err := k.Indexes.Store.Index(ctx, p.Index)
	if err != nil {
		return runner.Plan{}, err
	}
	layout, err := LayoutOf(x)
	if err != nil {
		return runner.Plan{}, err
	}
	p.Index, p.Items = x.ID, slices.Compact(slices.Sorted(slices.Values(p.Items)))
	switch {
	case layout.Type == File:
		return runner.Plan{}, ErrNoLiveSource
	case len(p.Items) == 0 || len(p.Items) > MaxRefreshed || p.Items[0] == "":
		return runner.Plan{}, problem.Field("items", "Give the ids of 1 to %s items.", words.Number(MaxRefreshed))
	}
	return runner.Plan{
		Title: "Refresh items of " + x.Name, Detail: words.Some(p.Items, 3), Binding: x.Binding, Subject: x.ID, Scope: "refresh " + x.ID,
		Once: "Items are refreshed by events. To repair them all on a schedule, rebuild the index.",
	}, nil
}

// Merge implements runner.Merger.
func (Refresher) Merge(into *RefreshParams, more RefreshParams) bool {
	if len(into.Items)+len(more.Items) > MaxRefreshed {
		return false
	}
	into.Items = append(into.Items, more.Items...)
	return true
}

// Work implements runner.Kind.
func (k Refresher) Work(ctx context.Context, a *runner.Attempt[runner.None, Change], p RefreshParams) error {
	changes, err := k.Indexes.Refresh(ctx, p.Index, p.Items...)
	if err != nil {
		return err
	}
	total := changes.Total()
	a.Report(1, "Refreshed %s: added %s and removed %s.", words.Count(len(p.Items), "item"), words.Count(total.Added, "pair"), words.Number(total.Removed))
	return a.SaveResult(ctx, total)
}
