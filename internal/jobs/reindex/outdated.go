package reindex

import (
	"cmp"
	"context"

	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/tagindex"
)

// unchanged refuses a run whose saved index is no longer what the run was started for.
func (k Kind) unchanged(ctx context.Context, p tagindex.Params) error {
	if p.Index == "" {
		return nil
	}
	x, err := k.Indexes.Store.Index(ctx, p.Index)
	if err != nil {
		return err
	}
	now, err := tagindex.LayoutOf(x)
	if err == nil && (now.Source != p.Source || *now.Prefix != *p.Prefix) {
		return problem.New(problem.Conflict, "The index has been edited since this run was started, so the run changes nothing more. Start a new rebuild.")
	}
	return err
}

// latestFile refuses a run whose file would undo what a later one has made of its saved index.
func (k Kind) latestFile(ctx context.Context, runID string, p tagindex.Params) error {
	if p.Index == "" || p.Type != tagindex.File || p.DryRun {
		return nil
	}
	for page := (store.Page{Limit: 1}); ; {
		runs, err := k.Indexes.Store.Runs(ctx, store.RunFilter{Subject: p.Index, State: store.Succeeded}, page)
		if len(runs) == 0 || runs[0].ID < runID {
			return err
		}
		page.After = runs[0].ID
		var later tagindex.Params
		params, err := k.Indexes.Store.Params(ctx, runs[0].ID)
		if err := cmp.Or(err, params.Decode(&later)); err != nil {
			return err
		}
		if !later.DryRun {
			return problem.New(problem.Conflict, "Run %s has rebuilt the index from a later file, which this one would undo. To go back to this file, send it again.", runs[0].ID)
		}
	}
}
