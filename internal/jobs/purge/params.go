// Package purge deletes keys, or members of one key, from a live Redis; and undoes that from a backup.
package purge

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/words"
)

// Name is the kind's name.
const Name = "purge"

// Limits on what one purge may ask for.
const (
	MaxPatterns      = 100_000
	MaxPatternLength = 4096
)

// Types are the key types that a purge can be limited to.
var Types = []string{"string", "hash", "list", "set", "zset", "stream"}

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

// Noun is what the purge deletes: "key" or "member".
func (p Params) Noun() string {
	if p.MembersOf != "" {
		return "member"
	}
	return "key"
}

// Kind is the purge.
type Kind struct {
	Runs *runner.Service
	// Keepers name the keys that other features rely on.
	Keepers []keyspace.Keeper
	// ScanTime is how long a preview may scan before it estimates. Zero stands for the default.
	ScanTime time.Duration
}

var backupUse = redisops.Use{For: "backups", Commands: []string{"EVAL", "PEXPIRETIME", "DUMP", "UNLINK"}}

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Right: access.Manage, Heavy: true, Uses: []redisops.Use{
		{For: "purges", Commands: []string{"SCAN", "UNLINK"}},
		{For: "resuming a purge where it stopped, and waiting for replicas", Commands: []string{"INFO"}},
		{For: "estimates and progress", Commands: []string{"DBSIZE", "INFO", "MEMORY USAGE"}},
		{For: "purges by type or expiry", Commands: []string{"EVAL", "TYPE", "PEXPIRETIME"}},
		{For: "applying a dry run, and exact counts after a restart", Commands: []string{"EXISTS"}},
		{For: "removing members", Commands: []string{
			"TYPE", "SCARD", "SSCAN", "SREM", "SISMEMBER", "HLEN", "HSCAN", "HDEL", "HEXISTS", "ZCARD", "ZSCAN", "ZREM", "ZSCORE",
		}},
		backupUse,
		{For: "backups without MEMORY USAGE", Commands: []string{"TYPE", "STRLEN", "LLEN", "SCARD", "HLEN", "ZCARD", "XLEN"}},
	}}
}

// Plan implements runner.Kind.
func (k Kind) Plan(ctx context.Context, _ access.Actor, p *Params) (plan runner.Plan, err error) {
	if p.FromRun != "" {
		if err := k.adoptDryRun(ctx, p); err != nil {
			return plan, err
		}
		plan.Subject, plan.Once = p.FromRun, "A dry run's list is applied once. Save the patterns as a job instead."
	}
	if err := p.checkNames(); err != nil {
		return plan, err
	}
	if err := p.checkOptions(); err != nil {
		return plan, err
	}
	plan.Title, plan.Detail = p.title(), p.detail()
	plan.Binding, err = k.Runs.Targets.Bind(p.Target)
	p.Target = plan.Target
	return plan, err
}

func (p Params) title() string {
	switch {
	case p.DryRun:
		return "Dry run of a purge"
	case p.FromRun != "":
		return "Purge of a dry run's list"
	}
	return "Purge"
}

func (p Params) detail() string {
	const shown = 3
	var names []string
	for _, pattern := range p.Patterns[:min(shown, len(p.Patterns))] {
		names = append(names, pattern.String())
	}
	for _, prefix := range p.Prefixes[:min(shown-len(names), len(p.Prefixes))] {
		names = append(names, prefix.String()+"…")
	}
	detail := strings.Join(names, ", ")
	if more := len(p.Patterns) + len(p.Prefixes) - len(names); more > 0 {
		detail += " and " + words.Number(more) + " more"
	}
	if p.MembersOf != "" {
		detail += " in " + p.MembersOf.String()
	}
	return detail
}

func (p Params) checkNames() error {
	if count := len(p.Patterns) + len(p.Prefixes); count == 0 {
		return problem.Field("patterns", "Give at least one pattern or prefix.")
	} else if count > MaxPatterns || len(p.Excludes) > MaxPatterns {
		return problem.Field("patterns", "One purge takes up to %s patterns and prefixes, and as many excludes. Split the list.", words.Number(MaxPatterns))
	}
	for field, names := range map[string][]keyname.Name{"patterns": p.Patterns, "prefixes": p.Prefixes, "excludes": p.Excludes} {
		if slices.Contains(names, "") {
			return problem.Field(field, "One of the %s is empty. Is a variable unset?", field)
		}
		if slices.ContainsFunc(names, func(name keyname.Name) bool { return len(name) > MaxPatternLength }) {
			return problem.Field(field, "One of the %s is longer than %s bytes.", field, words.Number(MaxPatternLength))
		}
	}
	for _, pattern := range p.Patterns {
		if !p.AllKeys && glob.Compile(string(pattern)).Unbounded() {
			return problem.Field("all_keys", "The pattern %s has no literal character, so it could match every %s. "+
				"If you mean that, confirm it with --all-keys (all_keys in the API, or the box in the form).", pattern, p.Noun())
		}
	}
	return nil
}

func (p Params) checkOptions() error {
	if len(p.Regex) > MaxPatternLength {
		return problem.Field("regex", "The regular expression is longer than %s bytes.", words.Number(MaxPatternLength))
	}
	_, err := regexp.Compile(p.Regex)
	switch {
	case err != nil:
		return problem.Field("regex", "The regular expression is wrong: %s.", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	case p.Type != "" && !slices.Contains(Types, p.Type):
		return problem.Field("type", "The type must be one of %s.", strings.Join(Types, ", "))
	case p.Rate < 0:
		return problem.Field("rate", "The rate cannot be negative.")
	case p.Max != nil && *p.Max < 1:
		return problem.Field("max", "The cap must be at least 1. For no cap, leave it out.")
	case p.MembersOf != "" && p.Backup:
		return problem.Field("backup", "Members cannot be backed up; only whole keys can.")
	case p.MembersOf != "" && (p.Type != "" || p.NoTTL):
		return problem.Field("members_of", "Members have no type or expiry to filter by.")
	}
	return nil
}
