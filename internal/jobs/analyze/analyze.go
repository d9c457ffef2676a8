// Package analyze finds what fills a Redis. It only reads, and resets no key's idle time.
//
// Names are cheap and sizes are not. So it reads every name, sorts the names into
// families by their shape, and measures all of a small family and a sample of a large one.
package analyze

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

// Name is the kind's name.
const Name = "analyze"

// Params say which keys to look at, and how closely.
type Params struct {
	runner.OnTarget
	Patterns     []keyname.Name `json:"patterns,omitempty" arg:"" optional:"" name:"pattern" label:"keyspace.patterns" hint:"analyze.patterns_hint" doc:"Redis globs. By default, every key."`
	Exact        bool           `json:"exact,omitempty" label:"analyze.exact" hint:"analyze.exact_hint" doc:"Measure every key, instead of a sample of each family."`
	ScanReplicas bool           `json:"scan_replicas,omitempty" label:"sweep.scan_replicas" hint:"analyze.replicas_hint" doc:"Read from a replica that has caught up. It cannot tell idle times."`
	NotifyAbove  string         `json:"notify_above,omitempty" placeholder:"SIZE" label:"analyze.notify_above" hint:"analyze.notify_hint" doc:"Notify when a family passes this size, such as 500MB."`
}

func (p Params) choice() keyspace.Choice {
	if len(p.Patterns) == 0 {
		return keyspace.Choice{Patterns: []keyname.Name{"*"}}
	}
	return keyspace.Choice{Patterns: p.Patterns}
}

// Kind is the analysis.
type Kind struct {
	Store *store.Store
	Runs  *runner.Client
}

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{
		Name: Name, Noun: "analyze.kind", Right: access.Manage, Harmless: true,
		Help: "analyze.help",
		Uses: []redisops.Use{{For: "analyze.use", Commands: []string{"SCAN", "MEMORY USAGE", "PEXPIRETIME", "TYPE", "OBJECT IDLETIME", "OBJECT REFCOUNT", "INFO"}}},
	}
}

// Plan implements runner.Kind. Analyses of one Redis take turns, and never wait for a purge.
func (k Kind) Plan(_ context.Context, _ access.Actor, p *Params) (plan runner.Plan, err error) {
	if err := p.choice().Check(); err != nil {
		return plan, err
	}
	if _, err := keyspace.Size("notify_above", p.NotifyAbove); err != nil {
		return plan, err
	}
	plan = runner.Plan{Title: "analyze.run_title", Detail: "analyze.all_keys", Goal: fmt.Sprintf("%q", p.Patterns), Scope: "analysis"}
	if len(p.Patterns) > 0 {
		plan.Detail = message.Some(keyname.Texts(p.Patterns), 3)
	}
	plan.Binding, err = k.Runs.Targets.Bind(p.Target)
	return plan, err
}

// Work implements runner.Kind.
func (k Kind) Work(ctx context.Context, a *attempt, p Params) error {
	if a.Run.Committed {
		report(a, a.Result)
		return nil
	}
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	c := &census{attempt: a, store: k.Store, params: p, nextPicture: time.Now().Add(100 * time.Millisecond)}
	if c.Selector, err = keyspace.NewSelector(ctx, client, p.choice(), "", nil); err != nil {
		return err
	}
	if err := c.load(ctx); err != nil {
		return fmt.Errorf("read what an earlier attempt found: %w", err)
	}
	for {
		if err := sweep.NewScan(ctx, a.Lease, c.Selector, &c.Checkpoint.Progress, p.ScanReplicas).Run(ctx, c); err != nil {
			if c.broken == nil && len(c.Checkpoint.Nodes) > 0 {
				err = errors.Join(err, c.save(ctx, true))
			}
			return err
		}
		result := c.picture()
		if c.Checkpoint.Again || !c.inDoubt(result) {
			return k.finish(ctx, a, p, result)
		}
		if err := a.SaveResult(ctx, result); err != nil {
			return err
		}
		c.Checkpoint = checkpoint{Again: true}
	}
}

func report(a *attempt, r Result) {
	a.Report(1, "analyze.found", message.New("count.keys", r.Keys), message.New("count.families", r.Families), Size(r.Bytes, r.Estimated))
}

// Size says so many bytes, and marks an estimate as one.
func Size(bytes int64, estimated bool) string {
	if estimated {
		return "≈" + humanize.Bytes(uint64(bytes))
	}
	return humanize.Bytes(uint64(bytes))
}

// finish compares the result with the last of the same keys, and tells people of the families that have passed their size.
func (k Kind) finish(ctx context.Context, a *attempt, p Params, result Result) error {
	earlier, err := k.earlier(ctx, a.Run)
	if err != nil {
		return err
	}
	if earlier.Result != nil {
		result.compare(*earlier.Result, earlier.FinishedAt.Time)
	}
	alert, err := passed(Analysis{Run: a.Run, Params: p, Result: &result}, earlier)
	if err != nil {
		return err
	}
	report(a, result)
	return a.Save(ctx, step{Result: &result, Final: true, Write: func(tx store.Tx) error {
		if err := k.Store.DeleteBlob(tx, findingsOf(a.Run.ID)); err != nil || alert == "" {
			return err
		}
		return a.Alert(tx, "memory.grown", alert)
	}})
}

// earlier returns the last analysis of the same keys, if there is one. For a saved job it is the job's own last, whatever was done by hand since.
func (k Kind) earlier(ctx context.Context, run store.Run) (Analysis, error) {
	if run.JobID != "" {
		own, err := k.Store.Runs(ctx, store.RunFilter{JobID: run.JobID, State: store.Succeeded}, store.Page{Limit: 1})
		if err != nil {
			return Analysis{}, err
		}
		if len(own) > 0 && own[0].Goal == run.Goal && own[0].Binding == run.Binding {
			return k.Load(ctx, own[0].ID)
		}
	}
	last, err := k.Store.LastWithGoal(ctx, run)
	if problem.Is(err, problem.NotFound) {
		return Analysis{}, nil
	}
	if err != nil {
		return Analysis{}, err
	}
	return k.Load(ctx, last.ID)
}

// above returns an analysis's families that are larger than its size to notify at.
func above(a Analysis) ([]Group, error) {
	limit, err := keyspace.Size("notify_above", a.Params.NotifyAbove)
	if limit == 0 {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(a.Result.Groups), func(g Group) bool { return g.Bytes <= limit }), nil
}

// passed names the families that are above that size, unless the same job's last run has told of them.
func passed(now, earlier Analysis) (message.Message, error) {
	large, err := above(now)
	if err != nil {
		return "", err
	}
	var known []Group
	if now.JobID != "" && now.JobID == earlier.JobID {
		known, err = above(earlier)
	}
	var families []string
	for _, g := range large {
		if !slices.ContainsFunc(known, func(was Group) bool { return was.Pattern == g.Pattern }) {
			families = append(families, fmt.Sprintf("%s (%s)", g.Pattern, Size(g.Bytes, g.Estimated)))
		}
	}
	if len(families) == 0 {
		return "", err
	}
	return message.New("analyze.notice", now.Target, now.Params.NotifyAbove, message.Some(families, 5)), err
}

// Analysis is a run, with its result so far if it has one.
type Analysis = runner.Outcome[Params, Result]

// Load returns an analysis.
func (k Kind) Load(ctx context.Context, id string) (analysis Analysis, err error) {
	if analysis.Run, err = k.Store.Run(ctx, id); err != nil {
		return analysis, err
	}
	if analysis.Kind != Name {
		return analysis, problem.New(problem.NotFound, "common.not_found", message.Message("analyze.kind"))
	}
	if analysis.Params, err = runner.ParamsOf[Params](ctx, k.Runs, analysis.Run); err != nil {
		return analysis, err
	}
	err = analysis.Run.Result.Decode(&analysis.Result)
	return analysis, err
}
