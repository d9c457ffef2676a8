// Package purge deletes the keys that match, and can bring them back.
package purge

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

// Name is the kind's name.
const Name = "purge"

// Params choose what to delete, and how carefully.
type Params struct {
	sweep.Selection
	MembersOf keyname.Name `json:"members_of,omitempty" doc:"Remove matching members of this key instead of keys."`
	Backup    bool         `json:"backup,omitempty"`
	FromRun   string       `json:"from_run,omitempty" doc:"A dry run. Only the keys on its list are deleted, and its patterns and conditions are used."`
}

// Result is what a purge did.
type Result sweep.Result

// Kind is the purge.
type Kind struct{ sweep.Engine }

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Noun: "purge.kind", Right: access.Manage, Heavy: true, Writes: true, Guarded: true, Undo: UndoName, Uses: slices.Concat(
		[]redisops.Use{{For: "purge.use_purges", Commands: []string{"SCAN", "UNLINK"}}},
		sweep.Uses,
		[]redisops.Use{
			{For: "purge.use_exists", Commands: []string{"EXISTS"}},
			{For: "purge.use_members", Commands: []string{
				"TYPE", "SCARD", "SSCAN", "SREM", "SISMEMBER", "HLEN", "HSCAN", "HDEL", "HEXISTS", "ZCARD", "ZSCAN", "ZREM", "ZSCORE",
			}},
			sweep.BackupUse,
			redisops.TextUse,
			{For: "purge.use_guessed_sizes", Commands: []string{"TYPE", "STRLEN", "LLEN", "SCARD", "HLEN", "ZCARD", "XLEN"}},
		},
	)}
}

// Plan implements runner.Kind.
func (k Kind) Plan(ctx context.Context, _ access.Actor, p *Params) (runner.Plan, error) {
	var dry store.Run
	if p.FromRun != "" {
		var err error
		if dry, err = k.adoptDryRun(ctx, p); err != nil {
			return runner.Plan{}, err
		}
	}
	if err := p.checkMembers(); err != nil {
		return runner.Plan{}, err
	}
	plan, err := k.PlanSelection(&p.Selection)
	plan.Title = "purge.run_title"
	if p.FromRun != "" {
		plan.Title, plan.Subject, plan.Once = "purge.list_title", dry.AsSubject(), "purge.list_once"
	}
	if p.DryRun {
		plan.Title = "purge.dry_run_title"
	}
	if p.MembersOf != "" {
		plan.Detail = message.New("purge.members_in", plan.Detail, p.MembersOf)
		plan.Goal += string(p.MembersOf)
	}
	return plan, err
}

func (p Params) checkMembers() error {
	switch {
	case p.MembersOf == "":
		return nil
	case p.Type != "" || p.NoTTL || p.Idle != "" || p.LargerThan != "":
		return problem.Field("members_of", "keyspace.members_filter")
	case p.Backup:
		return problem.Field("backup", "purge.members_backup")
	}
	return nil
}

var words = sweep.Words{
	Would: "purge.would",
	Found: func(count message.Message) message.Message { return message.New("purge.found", count) },
	Did:   func(count message.Message) message.Message { return message.New("purge.deleted", count) },
}

func (p Params) spec() sweep.Spec {
	return sweep.Spec{Selection: p.Selection, MembersOf: p.MembersOf, Backup: p.Backup, FromRun: p.FromRun, Weigh: true, Words: words}
}

// specOf is spec with the length of the dry run's list, if there is one.
func (k Kind) specOf(ctx context.Context, p Params) (sweep.Spec, error) {
	spec := p.spec()
	if p.FromRun == "" {
		return spec, nil
	}
	dry, _, err := k.dryRun(ctx, p.FromRun)
	if err != nil {
		return spec, err
	}
	var found Result
	err = dry.Result.Decode(&found)
	spec.Listed = found.Matched
	return spec, err
}

// Preview implements runner.Previewer.
func (k Kind) Preview(ctx context.Context, p Params) (sweep.Preview, error) {
	spec, err := k.specOf(ctx, p)
	if err != nil {
		return sweep.Preview{}, err
	}
	return k.Foresee(ctx, spec)
}

// Work implements runner.Kind.
func (k Kind) Work(ctx context.Context, a *runner.Attempt[sweep.Checkpoint, Result], p Params) error {
	if err := k.CheckNotUndone(ctx, a.Run); err != nil {
		return err
	}
	expired, err := k.Store.BackupExpired(ctx, a.Run.ID)
	if err != nil {
		return err
	}
	if expired {
		return problem.New(problem.Conflict, "purge.resume_no_backup")
	}
	spec, err := k.specOf(ctx, p)
	if err != nil {
		return err
	}
	return k.Sweep(ctx, a, spec, func(r sweep.Result) Result { return Result(r) })
}
