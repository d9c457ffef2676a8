// Package expire gives a time to live to the keys that have none, and can take it away again.
package expire

import (
	"context"

	"steward/internal/access"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/sweep"
)

// Name is the kind's name.
const Name = "expire"

// Params choose the keys, and how long they are to live.
type Params struct {
	sweep.Selection
	TTL    string `json:"ttl" example:"7d" doc:"The least that each key lives from now on."`
	Spread string `json:"spread,omitempty" example:"1h" doc:"Each lives longer by a random part of this. A tenth of the ttl by default; 0 for none."`
}

// Result is what a run did.
type Result struct {
	Matched     int64              `json:"matched" public:"true" doc:"Keys that had no expiry."`
	Changed     int64              `json:"changed" public:"true"`
	Protected   int64              `json:"protected" public:"true" doc:"Keys that matched but must stay. They are not in matched."`
	UnknownIdle int64              `json:"unknown_idle,omitempty" public:"true" doc:"Left alone: their idle times cannot be trusted."`
	IdleDoubt   redisops.IdleDoubt `json:"idle_doubt,omitempty" public:"true" enum:"lfu,replica,failover,shared" doc:"Why not."`
	Unsettled   int64              `json:"unsettled,omitempty" public:"true" doc:"In the report and perhaps changed, but not yet counted."`
}

func resultOf(r sweep.Result) Result {
	return Result{Matched: r.Matched, Changed: r.Deleted, Protected: r.Protected, UnknownIdle: r.UnknownIdle, IdleDoubt: r.IdleDoubt, Unsettled: r.Unsettled}
}

var words = sweep.Words{
	Would: "expire.would",
	Found: func(count message.Message) message.Message { return message.New("expire.found", count) },
	Did:   func(count message.Message) message.Message { return message.New("expire.did", count) },
}

func (p Params) spec() (spec sweep.Spec, err error) {
	spec = sweep.Spec{Selection: p.Selection, Words: words}
	spec.NoTTL = true
	if p.TTL == "" {
		return spec, problem.Field("ttl", "expire.no_ttl")
	}
	if spec.TTL, err = keyspace.Duration("ttl", p.TTL); err != nil {
		return spec, err
	}
	switch p.Spread {
	case "":
		spec.Spread = spec.TTL / 10
	case "0", "0s":
	default:
		spec.Spread, err = keyspace.Duration("spread", p.Spread)
	}
	return spec, err
}

// Describe says which keys get which expiry.
func (p Params) Describe() []summary.Fact {
	spread := message.Text(p.Spread)
	if p.Spread == "" {
		spread = "expire.default_spread"
	}
	return append(p.ChoiceFacts(), summary.Fact{Label: "expire.ttl", Text: message.Text(p.TTL)}, summary.Fact{Label: "expire.spread", Text: spread})
}

// Kind gives expiries. It never changes one that exists.
type Kind struct{ sweep.Engine }

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Noun: "expire.kind", Right: access.Manage, Heavy: true, Writes: true, Guarded: true, Undo: UndoName, Uses: []redisops.Use{
		{For: "expire.use", Commands: []string{"SCAN", "EVAL", "PEXPIRETIME", "PEXPIREAT", "PERSIST"}},
	}}
}

// Plan implements runner.Kind.
func (k Kind) Plan(_ context.Context, _ access.Actor, p *Params) (runner.Plan, error) {
	plan, err := k.PlanSelection(&p.Selection)
	if err != nil {
		return plan, err
	}
	plan.Title, plan.Detail = "expire.run_title", message.New("expire.detail", plan.Detail, p.TTL)
	if p.DryRun {
		plan.Title = "expire.dry_run_title"
	}
	_, err = p.spec()
	return plan, err
}

// Preview implements runner.Previewer.
func (k Kind) Preview(ctx context.Context, p Params) (sweep.Preview, error) {
	spec, err := p.spec()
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
	spec, err := p.spec()
	if err != nil {
		return err
	}
	return k.Sweep(ctx, a, spec, resultOf)
}

// Facts implements runner.Describer.
func (Kind) Facts(p Params) []summary.Fact { return append(p.Describe(), p.CareFact()) }

// Summarize implements runner.Summarizer.
func (k Kind) Summarize(ctx context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, err error) {
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("sweep.matched", r.Matched)
	s.Count("expire.changed", r.Changed)
	s.CountIfAny("sweep.protected", r.Protected)
	sweep.NoteUnknownIdle(r.UnknownIdle, r.IdleDoubt, &s)
	if runner.Active(o.State) {
		return s, nil
	}
	if o.State == store.Succeeded && r.Matched+r.UnknownIdle == 0 {
		spec, _ := o.Params.spec() // a viewer's are empty, and get no notes
		s.Warn(message.Sentences("sweep.nothing_matched", spec.Hint(r.Protected)))
	}
	if r.Matched+r.Unsettled > 0 || o.DryRun {
		k.OfferReport(ctx, o.Run, &s)
	}
	if r.Changed+r.Unsettled > 0 {
		s.Actions, err = k.UndoAction(ctx, o.Run, "expire.undo_question", &s)
	}
	return s, err
}
