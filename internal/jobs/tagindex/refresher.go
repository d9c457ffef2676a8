package tagindex

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
)

// MaxRefreshed is how many items one run refreshes.
const MaxRefreshed = 5000

// Refresher repairs the items that tags.refresh events name. As a run, it keeps a slow source from holding up their inbox.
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
	case layout.Type == File:
		return runner.Plan{}, ErrNoLiveSource
	case len(p.Items) == 0 || len(p.Items) > MaxRefreshed || p.Items[0] == "":
		return runner.Plan{}, problem.Field("items", "tagindex.item_count", MaxRefreshed)
	}
	return runner.Plan{
		Title: message.New("tagindex.refresh_title", x.Name), Detail: message.Some(p.Items, 3), Binding: x.Binding, Subject: x.AsSubject(), Scope: "refresh " + x.ID,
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
	r, err := k.Indexes.Refresh(ctx, p.Index, p.Items...)
	if err != nil {
		return err
	}
	a.Report(1, "tagindex.refreshed", message.New("count.items", int64(len(p.Items))-r.Unreadable), message.New("count.pairs", r.Added), r.Removed)
	return a.SaveResult(ctx, r)
}
