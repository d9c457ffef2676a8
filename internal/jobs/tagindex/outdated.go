package tagindex

import (
	"cmp"
	"context"

	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// adoptDryRun replaces parameters that name a dry run with that run's own, unless what it looked at has changed.
func (k Rebuilder) adoptDryRun(ctx context.Context, p *Params) error {
	runs := k.Indexes.runs
	run, err := k.Indexes.db.Run(ctx, p.FromRun)
	if err != nil {
		return err
	}
	dry, err := runner.ParamsOf[Params](ctx, runs, run)
	if run.Kind != Kind || err == nil && !dry.DryRun {
		return problem.Field("from_run", "tagindex.not_dry_run", run.ID)
	}
	if err != nil {
		return err
	}
	if err := runs.Targets.CheckBinding(run.Binding); err != nil {
		return err
	}
	if err := k.unchanged(ctx, dry); err != nil {
		return err
	}
	dry.FromRun, dry.DryRun = run.ID, false
	*p = dry
	return nil
}

// unchanged refuses parameters whose saved index is no longer what they were made for, or whose prefix another index has taken since.
func (k Rebuilder) unchanged(ctx context.Context, p Params) error {
	if p.Index == "" {
		_, err := k.Indexes.Check(ctx, "", &p.Layout)
		return err
	}
	x, err := k.Indexes.db.Index(ctx, p.Index)
	if err != nil {
		return err
	}
	now, err := LayoutOf(x)
	if err == nil && !now.Equal(p.Layout) {
		return problem.New(problem.Conflict, "tagindex.edited")
	}
	return err
}

// latestUploadOf names the id of the newest file that has been written to some sets. Ids sort by time.
func latestUploadOf(p Params, binding store.Binding) string {
	return "latest upload " + cmp.Or(p.Index, binding.Address+" "+*p.Prefix)
}

// checkUpload refuses a file that would undo what a later one has made of the sets.
func (k Rebuilder) checkUpload(ctx context.Context, p Params, binding store.Binding) error {
	if p.Type != File || p.DryRun {
		return nil
	}
	latest, err := k.Indexes.db.Meta(ctx, latestUploadOf(p, binding))
	if latest > p.Upload {
		return problem.New(problem.Conflict, "tagindex.later_file")
	}
	return err
}
