// Package purge deletes keys, or members of one key, from a live Redis; and undoes that from a backup.
package purge

import (
	"context"
	"fmt"
	"time"

	"steward/internal/access"
	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// Name is the kind's name.
const Name = "purge"

// Params choose what to delete, and how carefully.
type Params struct {
	Target    string         `json:"target,omitempty"`
	Patterns  []keyname.Name `json:"patterns,omitempty" doc:"Redis globs."`
	Prefixes  []keyname.Name `json:"prefixes,omitempty" doc:"Literal text."`
	Excludes  []keyname.Name `json:"excludes,omitempty" doc:"Globs of names to leave."`
	Regex     string         `json:"regex,omitempty" doc:"A second filter, in RE2 syntax."`
	Type      string         `json:"type,omitempty"`
	NoTTL     bool           `json:"no_ttl,omitempty"`
	MembersOf keyname.Name   `json:"members_of,omitempty" doc:"Remove matching members of this key instead of keys."`
	Rate      int            `json:"rate,omitempty" doc:"The most deletions a second."`
	Max       *int64         `json:"max,omitempty" doc:"Pause before deleting more than this."`
	Backup    bool           `json:"backup,omitempty"`
	DryRun    bool           `json:"dry_run,omitempty"`
	AllKeys   bool           `json:"all_keys,omitempty" doc:"Confirms a pattern that could match everything."`
	FromRun   string         `json:"from_run,omitempty" doc:"A dry run. Only the keys on its list are deleted, and its patterns and conditions are used."`
}

// TargetName implements runner.Targeted.
func (p *Params) TargetName() *string { return &p.Target }

// count says how many keys or members.
func (p Params) count(n int64) message.Message {
	if p.MembersOf != "" {
		return message.New("count.members", n)
	}
	return message.New("count.keys", n)
}

// Kind is the purge.
type Kind struct {
	Store *store.Store
	Runs  *runner.Client
	// Keepers name the keys that other features rely on.
	Keepers []keyspace.Keeper
	// ScanTime is how long a preview may scan before it estimates. Zero stands for the default.
	ScanTime time.Duration
}

var backupUse = redisops.Use{For: "purge.use_backups", Commands: []string{"EVAL", "PEXPIRETIME", "DUMP", "UNLINK"}}

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Noun: "purge.kind", Right: access.Manage, Heavy: true, Uses: []redisops.Use{
		{For: "purge.use_purges", Commands: []string{"SCAN", "UNLINK"}},
		{For: "purge.use_resume", Commands: []string{"INFO"}},
		{For: "purge.use_estimates", Commands: []string{"DBSIZE", "INFO", "MEMORY USAGE"}},
		{For: "purge.use_filters", Commands: []string{"EVAL", "TYPE", "PEXPIRETIME"}},
		{For: "purge.use_exists", Commands: []string{"EXISTS"}},
		{For: "purge.use_members", Commands: []string{
			"TYPE", "SCARD", "SSCAN", "SREM", "SISMEMBER", "HLEN", "HSCAN", "HDEL", "HEXISTS", "ZCARD", "ZSCAN", "ZREM", "ZSCORE",
		}},
		backupUse,
		{For: "purge.use_guessed_sizes", Commands: []string{"TYPE", "STRLEN", "LLEN", "SCARD", "HLEN", "ZCARD", "XLEN"}},
	}}
}

// Plan implements runner.Kind.
func (k Kind) Plan(ctx context.Context, _ access.Actor, p *Params) (plan runner.Plan, err error) {
	if p.FromRun != "" {
		dry, err := k.adoptDryRun(ctx, p)
		if err != nil {
			return plan, err
		}
		plan.Subject, plan.Once = dry.AsSubject(), "purge.list_once"
	}
	if err := p.choice().Check(); err != nil {
		return plan, err
	}
	if err := p.checkOptions(); err != nil {
		return plan, err
	}
	plan.Title, plan.Detail = p.title(), p.detail()
	plan.DryRun, plan.Goal = p.DryRun, fmt.Sprintf("%#v", p.choice())
	plan.Binding, err = k.Runs.Targets.Bind(p.Target)
	p.Target = plan.Target
	return plan, err
}

func (p Params) title() message.Message {
	switch {
	case p.DryRun:
		return "purge.dry_run_title"
	case p.FromRun != "":
		return "purge.list_title"
	}
	return "purge.run_title"
}

func (p Params) detail() message.Message {
	const shown = 3
	var names []string
	for _, pattern := range p.Patterns[:min(shown, len(p.Patterns))] {
		names = append(names, pattern.String())
	}
	for _, prefix := range p.Prefixes[:min(shown-len(names), len(p.Prefixes))] {
		names = append(names, prefix.String()+"…")
	}
	detail := message.Some(names, shown)
	if more := len(p.Patterns) + len(p.Prefixes) - len(names); more > 0 {
		detail = message.New("common.and_more", detail, more)
	}
	if p.MembersOf != "" {
		return message.New("purge.members_in", detail, p.MembersOf)
	}
	return detail
}

func (p Params) choice() keyspace.Choice {
	return keyspace.Choice{
		Patterns: p.Patterns, Prefixes: p.Prefixes, Excludes: p.Excludes, Regex: p.Regex, Type: p.Type, NoTTL: p.NoTTL, MembersOf: p.MembersOf,
	}
}

func (p Params) checkOptions() error {
	for _, pattern := range p.Patterns {
		if !p.AllKeys && glob.Compile(string(pattern)).Unbounded() {
			return problem.Field("all_keys", "purge.unbounded", pattern)
		}
	}
	switch {
	case p.Rate < 0:
		return problem.Field("rate", "purge.negative_rate")
	case p.Max != nil && *p.Max < 1:
		return problem.Field("max", "purge.bad_cap")
	case p.MembersOf != "" && p.Backup:
		return problem.Field("backup", "purge.members_backup")
	}
	return nil
}
