package tagindex

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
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
	return runner.Traits{Name: Kind, Noun: "tagindex.rebuild_kind", Right: access.Manage, Heavy: true, Writes: true, Harmless: true, Uses: []redisops.Use{
		{For: "tagindex.use_rebuilds", Commands: []string{"SCAN", "SCARD", "SMEMBERS", "SSCAN", "HGET", "EXISTS", "EVAL", "SADD", "SREM"}},
		{For: "sweep.use_estimates", Commands: []string{"DBSIZE"}},
		{For: "tagindex.use_restart", Commands: []string{"INFO"}},
	}}
}

// Plan implements runner.Kind.
func (k Rebuilder) Plan(ctx context.Context, _ access.Actor, p *Params) (plan runner.Plan, err error) {
	plan.Title = "tagindex.rebuild_title"
	if p.FromRun != "" {
		plan.Once = "tagindex.applied_once"
		if err := k.adoptDryRun(ctx, p); err != nil {
			return plan, err
		}
	}
	if p.Index != "" {
		x, err := k.Indexes.db.Index(ctx, p.Index)
		if err != nil {
			return plan, err
		}
		if p.Layout, err = LayoutOf(x); err != nil {
			return plan, err
		}
		if err := k.Indexes.runs.Targets.CheckBinding(x.Binding); err != nil {
			return plan, err
		}
		p.Index = x.ID
		plan.Subject, plan.Title = x.AsSubject(), message.New("tagindex.rebuild_named", x.Name)
	} else if p.Upload != "" {
		p.Type = cmp.Or(p.Type, File)
	}
	if plan.Binding, err = k.Indexes.Check(ctx, p.Index, &p.Layout); err != nil {
		return plan, err
	}
	plan.Detail, plan.Scope = message.New("tagindex.layout", *p.Prefix, p.Describe()), "tags "+*p.Prefix
	plan.Goal, plan.DryRun = plan.Scope, p.DryRun
	if p.DryRun {
		plan.Title = message.New("tagindex.dry_run_title", plan.Title)
	}
	if p.Type == File {
		plan.Once = FileRunsOnce
		if p.Upload == "" {
			return plan, problem.Field("file", "tagindex.no_file", FileRunsOnce)
		}
		if err := k.checkUpload(ctx, *p, plan.Binding); err != nil {
			return plan, err
		}
		_, err = k.Indexes.db.Upload(ctx, p.Index, p.Upload)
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

	objection := guard(p.Source, drift.Survey, state.Done, a.Run.Allowance)
	if !p.DryRun && objection == "" {
		return k.repair(ctx, a, p, drift, state)
	}
	result := Result{Survey: drift.Survey, DryRun: p.DryRun, Guard: objection.String()}
	result.Added, result.Removed, result.Changes = state.Done.Added, state.Done.Removed, drift.Planned.Largest(tagsShown)
	a.Report(0, "tagindex.would_change", message.New("count.pairs", drift.ToAdd), drift.ToRemove)
	if p.DryRun {
		result.Added, result.Removed = drift.ToAdd, drift.ToRemove
		return a.SaveResult(ctx, result)
	}
	if err := a.Save(ctx, rebuildStep{Checkpoint: &state, Result: &result}); err != nil {
		return err
	}
	return &runner.Halt{By: store.ByGuard, Reason: objection, Needs: new(state.Done.Removed + drift.ToRemove)}
}

// refusal fails a dry run whose source cannot be read, and pauses a rebuild.
func refusal(unreadable UnreadableSource, p Params) error {
	if p.DryRun {
		return problem.New(problem.Invalid, message.Of(unreadable.error))
	}
	reason := message.Sentences(message.Of(unreadable.error), "tagindex.unchanged")
	if p.Type == File {
		reason = message.Sentences(reason, "tagindex.fix_file")
	}
	return &runner.Halt{By: store.ByGuard, Reason: reason}
}

func (k Rebuilder) compare(ctx context.Context, a *rebuildAttempt, p Params) (*Drift, error) {
	client, err := k.Indexes.runs.Targets.QuietClient(ctx, a.Run.Binding)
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
		upload, err := k.Indexes.db.Upload(ctx, p.Index, p.Upload)
		if err != nil {
			return nil, err
		}
		file = k.Indexes.db.ReadBlob(ctx, upload.Content())
		defer file.Close()
	}
	index, err := k.Indexes.Open(client, *p.Prefix, p.Source, file, p.Options)
	if err != nil {
		return nil, err
	}
	if p.Index != "" {
		index.saved = store.Index{ID: p.Index, Binding: a.Run.Binding, Prefix: *p.Prefix}
	}
	return index.Compare(ctx, func(fraction float64, pairs int64) {
		a.Report(0.7*fraction, "tagindex.comparing", message.New("count.pairs", pairs))
	})
}

// guard says why a run must not write, if it must not.
func guard(source Source, s Survey, done Change, allowance *int64) message.Message {
	removals, pairs := done.Removed+s.ToRemove, s.Indexed+done.Removed-done.Added
	switch {
	case allowance != nil && removals <= *allowance:
		return ""
	case s.Pairs == 0 && source.Type == Prune:
		return message.New("tagindex.guard_no_keys", source.Items, message.New("count.pairs", s.ToRemove))
	case s.Pairs == 0:
		return message.New("tagindex.guard_empty", message.New("count.pairs", s.ToRemove))
	case allowance != nil:
		return message.New("tagindex.guard_above_approval", message.New("count.pairs", removals), *allowance)
	case s.Unrelated:
		return message.New("tagindex.guard_unrelated", message.New("count.pairs", s.ToRemove))
	case removals > guardPairs && 100*removals > guardPercent*pairs:
		return message.New("tagindex.guard_too_many",
			removals, message.New("count.pairs", pairs), guardPercent, message.New("count.items", s.Items))
	}
	return ""
}
