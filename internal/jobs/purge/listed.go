package purge

import (
	"cmp"
	"context"
	"slices"

	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// A purge that applies a dry run goes through that run's list in place of a scan.

// dryRun returns a finished dry run of a purge, whose list can be applied.
func (k Kind) dryRun(ctx context.Context, id string) (store.Run, Params, error) {
	run, err := k.Store.Run(ctx, id)
	if problem.Is(err, problem.NotFound) {
		return run, Params{}, problem.Field("from_run", "purge.no_dry_run", id)
	}
	if err != nil {
		return run, Params{}, err
	}
	params, err := runner.ParamsOf[Params](ctx, k.Runs, run)
	switch {
	case run.Kind != Name || err == nil && !params.DryRun:
		return run, params, problem.Field("from_run", "purge.not_dry_run", id)
	case run.State != store.Succeeded:
		return run, params, problem.Field("from_run", "purge.dry_run_unfinished", run.State)
	}
	return run, params, err
}

// adoptDryRun gives the parameters their dry run's target, patterns and conditions, and its other options where they have none.
func (k Kind) adoptDryRun(ctx context.Context, p *Params) (store.Run, error) {
	run, dry, err := k.dryRun(ctx, p.FromRun)
	if err != nil {
		return run, err
	}
	if err := k.Runs.Targets.CheckBinding(run.Binding); err != nil {
		return run, problem.New(problem.Conflict, "purge.dry_run_moved", run.Address, run.Target)
	}
	if p.Target != "" && p.Target != dry.Target {
		return run, problem.Field("target", "purge.dry_run_elsewhere", dry.Target, p.Target)
	}
	if !p.sameChoice(Params{}) && !p.sameChoice(dry) {
		return run, problem.Field("from_run", "purge.dry_run_differs")
	}
	dry.FromRun, dry.DryRun = p.FromRun, p.DryRun
	dry.Backup = dry.Backup || p.Backup
	dry.Rate = cmp.Or(p.Rate, dry.Rate)
	dry.Max = cmp.Or(p.Max, dry.Max)
	*p = dry
	return run, nil
}

// sameChoice reports whether two purges choose the same names.
func (p Params) sameChoice(other Params) bool {
	return slices.Equal(p.Patterns, other.Patterns) && slices.Equal(p.Prefixes, other.Prefixes) && p.sameFilters(other)
}

func (p Params) sameFilters(other Params) bool {
	return p.SameFilters(other.Choice) && p.MembersOf == other.MembersOf
}
