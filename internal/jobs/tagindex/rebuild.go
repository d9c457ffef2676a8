package tagindex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

// The guard stops a run that would remove more than this share of the pairs, and more than this many.
const (
	guardPercent = 20
	guardPairs   = 100
)

// tagsShown is how many tags a result lists the changes of.
const tagsShown = 200

// Result is what a rebuild found and did.
type Result struct {
	Survey
	Added   int64    `json:"added" public:"true" doc:"In a dry run, what would be added."`
	Removed int64    `json:"removed" public:"true"`
	Changes []Change `json:"changes,omitempty" doc:"The tags that changed most or, before any write, that would."`
	DryRun  bool     `json:"dry_run,omitempty" public:"true"`
	Guard   string   `json:"guard,omitempty" doc:"Why the guard stopped it, or would."`
}

// Rebuilder is the rebuild.
type Rebuilder struct{ Indexes *Service }

type (
	rebuildAttempt = runner.Attempt[checkpoint, Result]
	rebuildStep    = runner.Step[checkpoint, Result]
)

// Traits implements runner.Kind.
func (Rebuilder) Traits() runner.Traits {
	return runner.Traits{Name: Kind, Right: access.Manage, Heavy: true, Harmless: true, Uses: []redisops.Use{
		{For: "tag rebuilds", Commands: []string{"SCAN", "SCARD", "SMEMBERS", "SSCAN", "HGET", "EXISTS", "EVAL", "SADD", "SREM"}},
		{For: "estimates and progress", Commands: []string{"DBSIZE"}},
		{For: "noticing a restart during a rebuild", Commands: []string{"INFO"}},
	}}
}

// Plan implements runner.Kind.
func (k Rebuilder) Plan(ctx context.Context, _ access.Actor, p *Params) (plan runner.Plan, err error) {
	plan.Title = "Tag rebuild"
	if p.FromRun != "" {
		plan.Once = "A dry run is applied once."
		if err := k.adoptDryRun(ctx, p); err != nil {
			return plan, err
		}
	}
	if p.Index != "" {
		x, err := k.Indexes.Store.Index(ctx, p.Index)
		if err != nil {
			return plan, err
		}
		if p.Layout, err = LayoutOf(x); err != nil {
			return plan, err
		}
		if err := k.Indexes.Runs.Targets.CheckBinding(x.Binding); err != nil {
			return plan, err
		}
		p.Index, plan.Subject, plan.Title = x.ID, x.ID, "Rebuild "+x.Name
	} else if p.Upload != "" {
		p.Type = cmp.Or(p.Type, File)
	}
	if plan.Binding, err = k.Indexes.Check(ctx, p.Index, &p.Layout); err != nil {
		return plan, err
	}
	plan.Detail, plan.Scope = *p.Prefix+"* from "+p.Describe(), "tags "+*p.Prefix
	if p.DryRun {
		plan.Title = "Dry run: " + plan.Title
	}
	if p.Type == File {
		plan.Once = FileRunsOnce
		if p.Upload == "" {
			return plan, problem.Field("file", "Upload the file to rebuild from. %s", FileRunsOnce)
		}
		if err := k.checkUpload(ctx, *p, plan.Binding); err != nil {
			return plan, err
		}
		_, err = k.Indexes.Store.Upload(ctx, p.Index, p.Upload)
	}
	return plan, err
}

// checkpoint holds only counts. A run that goes on compares afresh, since all else would be out of date.
type checkpoint struct {
	Done    Change   `json:"done"`
	Changes []Change `json:"changes"`
	// While a batch is being written: the drift before it, and its size.
	Before  Change `json:"before"`
	Writing Change `json:"writing"`
	Over    bool   `json:"over"`

	// Servers is the identity of the masters that were written to, and Goal what the tags that change most are to get in all.
	Servers string   `json:"servers,omitempty"`
	Goal    []Change `json:"goal,omitempty"`
}

// reconcile corrects the counts by a fresh comparison. What an interrupted batch did shows in how
// far the drift has shrunk, and what other servers than before have lost shows in how far it has grown.
func (c *checkpoint) reconcile(drift *Drift) {
	lost := c.Servers != "" && c.Servers != drift.Servers()
	corrected := func(done, before, now, writing int64) int64 {
		if lost {
			return max(done+min(before-now, writing), 0)
		}
		return done + min(max(before-now, 0), writing)
	}
	c.Done.Added = corrected(c.Done.Added, c.Before.Added, drift.ToAdd, c.Writing.Added)
	c.Done.Removed = corrected(c.Done.Removed, c.Before.Removed, drift.ToRemove, c.Writing.Removed)
	if lost {
		c.Changes = nil
		for _, goal := range c.Goal {
			left := drift.Planned[string(goal.Tag)]
			c.Changes = append(c.Changes, Change{Tag: goal.Tag, Added: max(goal.Added-left.Added, 0), Removed: max(goal.Removed-left.Removed, 0)})
		}
	}
	goal := maps.Clone(drift.Planned)
	goal.Include(c.Changes...)
	c.Servers, c.Goal = drift.Servers(), goal.Largest(tagsShown)
	c.Before, c.Writing = Change{Added: drift.ToAdd, Removed: drift.ToRemove}, Change{}
}

// Work implements runner.Kind.
func (k Rebuilder) Work(ctx context.Context, a *rebuildAttempt, p Params) error {
	state := a.Checkpoint
	if state.Over {
		return nil
	}
	drift, err := k.compare(ctx, a, p)
	if unreadable, ok := errors.AsType[UnreadableSource](err); ok {
		return refusal(unreadable, p)
	}
	if err != nil {
		return err
	}
	state.reconcile(drift)

	result := Result{Survey: drift.Survey, DryRun: p.DryRun, Guard: guard(p.Source, drift.Survey, state.Done, a.Run.Allowance)}
	if !p.DryRun && result.Guard == "" {
		return k.repair(ctx, a, p, drift, state)
	}
	result.Added, result.Removed, result.Changes = state.Done.Added, state.Done.Removed, drift.Planned.Largest(tagsShown)
	a.Report(0, "Would add %s and remove %s.", words.Count(drift.ToAdd, "pair"), words.Number(drift.ToRemove))
	if p.DryRun {
		result.Added, result.Removed = drift.ToAdd, drift.ToRemove
		return a.SaveResult(ctx, result)
	}
	if err := a.Save(ctx, rebuildStep{Checkpoint: &state, Result: &result}); err != nil {
		return err
	}
	return &runner.Halt{By: store.ByGuard, Reason: result.Guard, Needs: new(state.Done.Removed + drift.ToRemove)}
}

// refusal fails a dry run whose source cannot be read, and pauses a rebuild.
func refusal(unreadable UnreadableSource, p Params) error {
	if p.DryRun {
		return problem.New(problem.Invalid, "%v", unreadable)
	}
	advice := " Nothing was changed."
	if p.Type == File {
		advice += " Fix the file, or the columns that the index names, and send the file again."
	}
	return &runner.Halt{By: store.ByGuard, Reason: unreadable.Error() + advice}
}

func (k Rebuilder) compare(ctx context.Context, a *rebuildAttempt, p Params) (*Drift, error) {
	client, err := a.Client(ctx)
	if err != nil {
		return nil, err
	}
	if err := k.unchanged(ctx, p); err != nil {
		return nil, err
	}
	if err := k.checkUpload(ctx, p, a.Run.Binding); err != nil {
		return nil, err
	}
	if !p.DryRun {
		if err := client.Steadily(ctx, redisops.Nodes.Writable); err != nil {
			return nil, err
		}
	}
	var file io.ReadCloser
	if p.Type == File {
		upload, err := k.Indexes.Store.Upload(ctx, p.Index, p.Upload)
		if err != nil {
			return nil, err
		}
		file = k.Indexes.Store.ReadBlob(ctx, upload.Content())
		defer file.Close()
	}
	index, err := k.Indexes.Open(client, *p.Prefix, p.Source, file, p.Options)
	if err != nil {
		return nil, err
	}
	return index.Compare(ctx, func(fraction float64, pairs int64) {
		a.Report(0.7*fraction, "Comparing the sets with the source: read %s so far.", words.Count(pairs, "pair"))
	})
}

// guard says why a run must not write, if it must not.
func guard(source Source, s Survey, done Change, allowance *int64) string {
	removals, pairs := done.Removed+s.ToRemove, s.Indexed+done.Removed-done.Added
	switch {
	case allowance != nil && removals <= *allowance:
		return ""
	case s.Pairs == 0 && source.Type == Prune:
		return fmt.Sprintf("The source is empty: no id in the sets has a key %s. Going on would remove %s. Check that pattern.", source.Items, words.Count(s.ToRemove, "pair"))
	case s.Pairs == 0:
		return fmt.Sprintf("The source is empty: no item in it has a tag. Going on would remove %s. Check the source's keys, field or columns.", words.Count(s.ToRemove, "pair"))
	case allowance != nil:
		return fmt.Sprintf("It would now remove %s, and %s were approved.", words.Count(removals, "pair"), words.Number(*allowance))
	case removals > guardPairs && 100*removals > guardPercent*pairs:
		return fmt.Sprintf("It would remove %s of %s, which is more than %d%%. The source has %s: check that it is complete.",
			words.Number(removals), words.Count(pairs, "pair"), guardPercent, words.Count(s.Items, "item"))
	}
	return ""
}
