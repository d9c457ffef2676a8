// Package sweep changes the keys that match, for the kinds that do: it previews them, caps and paces the work, and
// commits each name before its key is touched, so that counts, reports and backups are exact through any fault.
package sweep

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

// Engine is what such a kind is built on.
type Engine struct {
	Store *store.Store
	Runs  *runner.Client
	// Keepers name the keys that other features rely on.
	Keepers []keyspace.Keeper
	// ScanTime is how long a preview may scan before it estimates. Zero stands for the default.
	ScanTime time.Duration
}

// Selection is the parameters that those kinds share: which keys, and how carefully.
type Selection struct {
	Target string `json:"target,omitempty"`
	keyspace.Choice
	Rate         int    `json:"rate,omitempty" doc:"The most changes a second."`
	Max          *int64 `json:"max,omitempty" doc:"Pause before making more changes than this."`
	DryRun       bool   `json:"dry_run,omitempty"`
	AllKeys      bool   `json:"all_keys,omitempty" doc:"Confirms a pattern that could match everything."`
	ScanReplicas bool   `json:"scan_replicas,omitempty" doc:"Scan a replica that has caught up, and send the master only the changes."`
}

// TargetName implements runner.Targeted.
func (s *Selection) TargetName() *string { return &s.Target }

// Selected returns the selection of the parameters that embed it.
func (s *Selection) Selected() *Selection { return s }

// Spec is one sweep.
type Spec struct {
	Selection
	// MembersOf, if set, has that key's members deleted instead of keys.
	MembersOf keyname.Name
	Backup    bool
	// FromRun, if set, is a dry run whose list of so many names takes the place of a scan.
	FromRun string
	Listed  int64
	// TTL, if set, has the keys expire instead of being deleted: each after that long, and a random part of Spread.
	TTL, Spread time.Duration
	// Weigh has the preview measure the keys.
	Weigh bool
	Words Words
}

// Words are how a kind speaks of what it does.
type Words struct {
	// Would ends "Exactly 5 keys…".
	Would message.Message
	// Found and Did are the status of a dry run and of a real one, given how many keys.
	Found, Did func(count message.Message) message.Message
}

// count says how many keys or members.
func (s Spec) count(n int64) message.Message {
	if s.MembersOf != "" {
		return message.New("count.members", n)
	}
	return message.New("count.keys", n)
}

// Uses are the commands that any sweep may send.
var Uses = []redisops.Use{
	{For: "sweep.use_resume", Commands: []string{"INFO"}},
	{For: "sweep.use_estimates", Commands: []string{"DBSIZE", "INFO", "MEMORY USAGE"}},
	{For: "sweep.use_filters", Commands: []string{"EVAL", "TYPE", "PEXPIRETIME"}},
	{For: "sweep.use_idle", Commands: []string{"OBJECT IDLETIME", "OBJECT REFCOUNT"}},
}

// PlanSelection checks a selection, and returns as much of its plan as follows from that.
func (e Engine) PlanSelection(s *Selection) (plan runner.Plan, err error) {
	if err := s.Check(); err != nil {
		return plan, err
	}
	for _, pattern := range s.Patterns {
		if !s.AllKeys && glob.Compile(string(pattern)).Unbounded() {
			return plan, problem.Field("all_keys", "sweep.unbounded", pattern)
		}
	}
	if s.Rate < 0 {
		return plan, problem.Field("rate", "sweep.negative_rate")
	}
	if s.Max != nil && *s.Max < 1 {
		return plan, problem.Field("max", "sweep.bad_cap")
	}
	plan = runner.Plan{Detail: s.detail(), DryRun: s.DryRun, Goal: fmt.Sprintf("%#v", s.Choice)}
	plan.Binding, err = e.Runs.Targets.Bind(s.Target)
	s.Target = plan.Target
	return plan, err
}

func (s Selection) detail() message.Message {
	const shown = 3
	var names []string
	for _, pattern := range s.Patterns[:min(shown, len(s.Patterns))] {
		names = append(names, pattern.String())
	}
	for _, prefix := range s.Prefixes[:min(shown-len(names), len(s.Prefixes))] {
		names = append(names, prefix.String()+"…")
	}
	detail := message.Some(names, shown)
	if more := len(s.Patterns) + len(s.Prefixes) - len(names); more > 0 {
		return message.New("common.and_more", detail, more)
	}
	return detail
}

// ChoiceFacts say which names are taken, and how fast.
func (s Selection) ChoiceFacts() []summary.Fact {
	var facts []summary.Fact
	add := func(set bool, fact summary.Fact) {
		if set {
			facts = append(facts, fact)
		}
	}
	add(len(s.Patterns) > 0, summary.Fact{Label: message.New("count.patterns", len(s.Patterns)), Names: s.Patterns})
	add(len(s.Prefixes) > 0, summary.Fact{Label: message.New("count.prefixes", len(s.Prefixes)), Names: s.Prefixes})
	add(len(s.Excludes) > 0, summary.Fact{Label: "keyspace.except", Names: s.Excludes})
	add(s.Regex != "", summary.Fact{Label: "keyspace.also_matching", Names: []keyname.Name{keyname.Name(s.Regex)}})
	add(s.Type != "", summary.Fact{Label: "keyspace.type", Text: message.Text(s.Type)})
	add(s.NoTTL, summary.Fact{Label: "keyspace.expiry", Text: "keyspace.no_ttl"})
	add(s.Idle != "", summary.Fact{Label: "keyspace.idle", Text: message.Text(s.Idle)})
	add(s.LargerThan != "", summary.Fact{Label: "keyspace.larger_than", Text: message.Text(s.LargerThan)})
	add(s.Rate > 0, summary.Fact{Label: "sweep.pace", Text: message.New("sweep.per_second", s.Rate)})
	add(s.ScanReplicas, summary.Fact{Label: "sweep.scan_replicas", Text: "common.ticked"})
	return facts
}

// CareFact says that it is a dry run, or else what its cap is.
func (s Selection) CareFact() summary.Fact {
	switch {
	case s.DryRun:
		return summary.Fact{Label: "sweep.dry_run", Text: "sweep.changes_nothing"}
	case s.Max != nil:
		return summary.Fact{Label: "sweep.cap", Text: message.New("common.text", s.Max)}
	}
	return summary.Fact{Label: "sweep.cap", Text: "common.none"}
}

// Limit is the cap of a run: the one that an admin raised it to, or else the one given.
func (s Selection) Limit(run store.Run) int64 {
	switch {
	case s.DryRun:
	case run.Allowance != nil:
		return *run.Allowance
	case s.Max != nil:
		return *s.Max
	}
	return math.MaxInt64
}

// Limiter paces the changes, or is nil without a rate.
func (s Selection) Limiter() *rate.Limiter {
	const callsASecond = 20
	if s.Rate == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(s.Rate), max(s.Rate/callsASecond, 1))
}

// Capped halts a run that has done so much, and would do more than its limit allows. The limit in words names its unit.
func Capped(limit, done int64, inWords message.Message) error {
	return &runner.Halt{By: store.ByCap, Needs: new(2 * max(limit, done)), Reason: message.New("sweep.capped", inWords)}
}

// NewScan returns a run's scan, which says in the timeline if it cannot use a replica.
func NewScan(ctx context.Context, lease *runner.Lease, selector *keyspace.Selector, progress *keyspace.Progress, replicas bool) keyspace.Scan {
	return keyspace.Scan{Selector: selector, Address: lease.Run.Address, Progress: progress, Replicas: replicas, NoReplica: func() {
		lease.Note(ctx, "sweep.no_replica")
	}}
}
