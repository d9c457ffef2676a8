package tagindex

import (
	"cmp"
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
)

// MaxRefreshed is how many items one run refreshes.
const MaxRefreshed = 5000

// Refresher scans for an index's sets, and repairs some items in all of them. As a run, one scan serves
// every request that came while it waited, and a slow source holds up no inbox.
type Refresher struct{ Indexes *Service }

// Traits implements runner.Kind. Nobody could send its events again, so it outlasts a day's outage.
func (Refresher) Traits() runner.Traits {
	return runner.Traits{Name: RefreshKind, Noun: "tagindex.refresh_kind", Right: access.Manage, Writes: true, Retry: runner.Retry{Tries: 3000}, StartsOver: true}
}

// Plan implements runner.Kind.
func (k Refresher) Plan(ctx context.Context, _ access.Actor, p *RefreshParams) (runner.Plan, error) {
	x, err := k.Indexes.db.Index(ctx, p.Index)
	if err != nil {
		return runner.Plan{}, err
	}
	layout, err := LayoutOf(x)
	if err != nil {
		return runner.Plan{}, err
	}
	p.Index = x.ID
	p.Items = slices.Compact(slices.Sorted(slices.Values(p.Items)))
	switch {
	case layout.Type == File && len(p.Items) > 0:
		return runner.Plan{}, ErrNoLiveSource
	case len(p.Items) > MaxRefreshed || slices.Contains(p.Items, ""):
		return runner.Plan{}, problem.Field("items", "tagindex.item_count", MaxRefreshed)
	}
	return runner.Plan{
		Title: message.New("tagindex.refresh_title", x.Name), Detail: cmp.Or(message.Some(p.Items, 3), "tagindex.tag_list"), Binding: x.Binding, Subject: x.AsSubject(), Scope: "refresh " + x.ID,
		Once: "tagindex.refresh_once",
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
func (k Refresher) Work(ctx context.Context, a *runner.Attempt[runner.None, Refreshed], p RefreshParams) error {
	x, err := k.Indexes.Connect(ctx, p.Index)
	if err != nil {
		return err
	}
	r, err := x.Refresh(ctx, p.Items)
	if err != nil {
		return err
	}
	if len(p.Items) == 0 {
		a.Report(1, "tagindex.tags_listed")
		return nil
	}
	a.Report(1, "tagindex.refreshed", message.New("count.items", int64(len(p.Items))-r.Unreadable), message.New("count.pairs", r.Added), r.Removed)
	return a.SaveResult(ctx, r)
}
