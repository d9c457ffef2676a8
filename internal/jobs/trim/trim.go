// Package trim removes the old end of streams, sorted sets and lists.
//
// A run first looks at every chosen key, and stores a plan of those that have something to lose. So one
// that the rule does not fit is refused before any write. It then works through the plan in short calls.
package trim

import (
	"context"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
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
const Name = "trim"

// Params choose the keys, and what is old. The cap and the rate count entries.
type Params struct {
	sweep.Selection
	OlderThan string `json:"older_than,omitempty" example:"30d" doc:"For streams and sorted sets."`
	ScoreUnit string `json:"score_unit,omitempty" enum:"s,ms" doc:"Needed with older_than for a sorted set: its scores are Unix times in this unit."`
	Keep      *int64 `json:"keep,omitempty" doc:"In place of older_than, how many entries stay. In a sorted set those are the highest scores."`
	Newest    string `json:"newest,omitempty" enum:"left,right" doc:"Needed with keep for a list: left after LPUSH, right after RPUSH."`
}

var (
	scoreUnits = map[string]time.Duration{"": 0, "s": time.Second, "ms": time.Millisecond}
	// spoken has the words for each unit and end.
	spoken = map[string]message.Message{"s": "trim.seconds", "ms": "trim.milliseconds", "left": "trim.left", "right": "trim.right"}
)

// rule returns what is old at a time.
func (p Params) rule(now time.Time) (redisops.TrimRule, error) {
	age, err := keyspace.Duration("older_than", p.OlderThan)
	unit, known := scoreUnits[p.ScoreUnit]
	rule := redisops.TrimRule{Before: now.Add(-age), ScoreUnit: unit, Newest: p.Newest}
	switch {
	case err != nil:
		return rule, err
	case (age == 0) == (p.Keep == nil):
		return rule, problem.Field("older_than", "trim.age_or_length")
	case !known:
		return rule, problem.Field("score_unit", "trim.bad_unit")
	case !slices.Contains([]string{"", "left", "right"}, p.Newest):
		return rule, problem.Field("newest", "trim.bad_end")
	case p.Keep == nil:
		return rule, nil
	case *p.Keep < 1:
		return rule, problem.Field("keep", "trim.keep_some")
	}
	rule.Keep = *p.Keep
	return rule, nil
}

// misfit refuses a key that the rule cannot be applied to. One of another type is merely passed over.
func misfit(key string, fit redisops.Fit) error {
	switch name := keyname.Name(key); fit {
	case redisops.NeedsEnd:
		return problem.Field("newest", "trim.needs_end", name)
	case redisops.NoAges:
		return problem.Field("older_than", "trim.no_ages", name)
	case redisops.NeedsUnit:
		return problem.Field("score_unit", "trim.needs_unit", name)
	case redisops.NotTimes:
		return problem.Field("score_unit", "trim.not_times", name)
	}
	return nil
}

// Describe says which keys lose which entries.
func (p Params) Describe() []summary.Fact {
	facts := append(p.ChoiceFacts(), summary.Fact{Label: "trim.removes", Text: p.describeRule()})
	if p.ScoreUnit != "" {
		facts = append(facts, summary.Fact{Label: "trim.score_unit", Text: spoken[p.ScoreUnit]})
	}
	if p.Newest != "" {
		facts = append(facts, summary.Fact{Label: "trim.newest", Text: spoken[p.Newest]})
	}
	return facts
}

func (p Params) describeRule() message.Message {
	if p.Keep != nil {
		return message.New("trim.all_but", p.Keep)
	}
	return message.New("trim.older", p.OlderThan)
}

// Result is what a run did.
type Result struct {
	Matched   int64 `json:"matched" public:"true" doc:"The streams, sorted sets and lists that were chosen."`
	Trimmed   int64 `json:"trimmed" public:"true" doc:"Those of them that had entries to lose."`
	Removed   int64 `json:"removed" public:"true" doc:"Entries. In a dry run, those that would be."`
	Protected int64 `json:"protected" public:"true" doc:"Keys that matched but must stay. They are not in matched."`
	OtherType int64 `json:"other_type,omitempty" public:"true" doc:"Keys that matched and cannot be trimmed. They are not in matched."`
	Held      int64 `json:"held,omitempty" public:"true" doc:"Streams with entries that a consumer group has yet to read or acknowledge."`
}

func entries(n int64) message.Message { return message.New("count.entries", n) }

// Kind is the trim.
type Kind struct{ sweep.Engine }

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Noun: "trim.kind", Right: access.Manage, Heavy: true, Writes: true, Guarded: true, Uses: []redisops.Use{{For: "trim.use", Commands: []string{
		"SCAN", "EVAL", "TYPE", "LLEN", "LINDEX", "LTRIM", "ZCARD", "ZCOUNT", "ZREMRANGEBYRANK", "XLEN", "XRANGE", "XTRIM", "XPENDING", "XINFO STREAM", "XINFO GROUPS",
	}}}}
}

// Plan implements runner.Kind.
func (k Kind) Plan(_ context.Context, _ access.Actor, p *Params) (runner.Plan, error) {
	plan, err := k.PlanSelection(&p.Selection)
	if err != nil {
		return plan, err
	}
	if p.Idle != "" {
		return plan, problem.Field("idle", "trim.no_idle")
	}
	if !slices.Contains([]string{"", "stream", "zset", "list"}, p.Type) {
		return plan, problem.Field("type", "common.bad_type", "stream, zset, list")
	}
	plan.Title, plan.Detail = "trim.run_title", message.New("common.labelled", plan.Detail, p.describeRule())
	if p.DryRun {
		plan.Title = "trim.dry_run_title"
	}
	_, err = p.rule(time.Now())
	return plan, err
}

// Facts implements runner.Describer.
func (Kind) Facts(p Params) []summary.Fact { return append(p.Describe(), p.CareFact()) }

// Summarize implements runner.Summarizer.
func (k Kind) Summarize(ctx context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, _ error) {
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("sweep.matched", r.Matched)
	s.Count("trim.trimmed", r.Trimmed)
	if o.DryRun {
		s.Count("trim.would_remove", r.Removed)
	} else {
		s.Count("trim.removed", r.Removed)
	}
	s.CountIfAny("sweep.protected", r.Protected)
	s.CountIfAny("trim.other_type", r.OtherType)
	if r.Held > 0 {
		s.Warn(held(r.Held))
	}
	if o.State == store.Succeeded && r.Matched+r.OtherType == 0 {
		s.Warn(message.Sentences("sweep.nothing_matched", sweep.Spec{Selection: o.Params.Selection}.Hint(r.Protected)))
	}
	if !runner.Active(o.State) && (r.Removed > 0 || o.DryRun) {
		k.OfferReport(ctx, o.Run, &s)
	}
	return s, nil
}

func held(streams int64) message.Message {
	return message.New("trim.held", streams)
}
