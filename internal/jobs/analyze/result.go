package analyze

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/redisops"
)

// Result is what a Redis holds. While the run lasts, it is of the keys seen so far.
type Result struct {
	Keys      int64 `json:"keys" public:"true"`
	Bytes     int64 `json:"bytes" public:"true"`
	Estimated bool  `json:"estimated" public:"true" doc:"Some sizes come from samples. Counts of keys never do."`
	// Families counts them all, of which Groups has the largest.
	Families  int        `json:"families" public:"true"`
	Groups    []Group    `json:"groups" doc:"Up to 1,000 families of keys, most bytes first."`
	Relatives []Relative `json:"relatives,omitempty" doc:"Up to 3,000 smaller families that the patterns of those match too."`
	Largest   []Key      `json:"largest" doc:"Up to 100 of the keys measured, most bytes first."`

	Used        int64              `json:"used_memory" public:"true" doc:"Of all masters; 0 without INFO."`
	Limit       int64              `json:"max_memory" public:"true" doc:"0 for none."`
	Policy      string             `json:"eviction_policy" public:"true"`
	Unaccounted int64              `json:"unaccounted" public:"true" doc:"Used beyond these keys and an empty server: tables, buffers, other keys and databases, and whatever samples missed."`
	IdleDoubt   redisops.IdleDoubt `json:"idle_doubt,omitempty" public:"true" enum:"lfu,replica" doc:"Why there are no idle times."`
	// ComparedWith is when the analysis was made that Growth counts from.
	ComparedWith time.Time `json:"compared_with,omitzero" doc:"When the last analysis of the same keys was made."`
}

// Group is a family of keys.
type Group struct {
	Pattern   keyname.Name     `json:"pattern" doc:"A glob that matches them all, and perhaps other families too."`
	Keys      int64            `json:"keys"`
	Bytes     int64            `json:"bytes"`
	NoTTL     int64            `json:"no_ttl" doc:"How many have no expiry."`
	Estimated bool             `json:"estimated" doc:"Its bytes and no_ttl come from a sample."`
	Types     map[string]int64 `json:"types" doc:"About how many there are of each."`
	Idle      *Idle            `json:"idle,omitempty" doc:"Absent if that cannot be told."`
	Growth    *int64           `json:"growth,omitempty" doc:"Bytes gained since compared_with; 0 if that could be the samples' noise."`
	Folded    bool             `json:"folded,omitempty" doc:"A wildcard stands for words, which were too many to be anything but ids."`
	Example   keyname.Name     `json:"example" doc:"The first 200 bytes of one name."`
}

// Idle is about how many keys have been neither read nor written for each time.
type Idle struct {
	Hour  int64 `json:"hour"`
	Day   int64 `json:"day"`
	Week  int64 `json:"week"`
	Month int64 `json:"month" doc:"30 days."`
}

// Key is one key that was measured.
type Key struct {
	Key   keyname.Name `json:"key"`
	Bytes int64        `json:"bytes"`
	NoTTL bool         `json:"no_ttl"`
}

const mostGroups, mostLargest = 1000, 100

func (g *Group) absorb(other Group) {
	if mine, theirs := g.Idle, other.Idle; mine != nil && theirs != nil {
		g.Idle = &Idle{mine.Hour + theirs.Hour, mine.Day + theirs.Day, mine.Week + theirs.Week, mine.Month + theirs.Month}
	} else if other.Keys > g.Keys {
		g.Idle = theirs
	}
	g.Keys += other.Keys
	g.Bytes += other.Bytes
	g.NoTTL += other.NoTTL
	g.Estimated = g.Estimated || other.Estimated
	g.Folded = g.Folded || other.Folded
	for kind, count := range other.Types {
		g.Types[kind] += count
	}
}

// TypeNames lists a family's types, the commonest first.
func (g Group) TypeNames() string {
	names := slices.SortedFunc(maps.Keys(g.Types), func(a, b string) int { return cmp.Or(cmp.Compare(g.Types[b], g.Types[a]), cmp.Compare(a, b)) })
	return strings.Join(names, ", ")
}

// Trimmable reports whether a family has streams, sorted sets or lists.
func (g Group) Trimmable() bool { return g.Types["stream"]+g.Types["zset"]+g.Types["list"] > 0 }

// NoTTLPercent is the share of its keys that have no expiry. It is 0 or 100 only if none or all do.
func (g Group) NoTTLPercent() int64 { return percent(g.NoTTL, g.Keys) }

func percent(part, whole int64) int64 {
	if part <= 0 {
		return 0
	}
	return max(min(100*part/max(whole, 1), 100), 1)
}

// Idleness says for how long a tenth or more of a family's keys have been idle, and how many those are.
func (g Group) Idleness() message.Message {
	idle := g.Idle
	switch {
	case idle == nil:
		return "analyze.idle_unknown"
	case 10*idle.Month >= g.Keys:
		return message.New("analyze.idle_month", percent(idle.Month, g.Keys))
	case 10*idle.Week >= g.Keys:
		return message.New("analyze.idle_week", percent(idle.Week, g.Keys))
	case 10*idle.Day >= g.Keys:
		return message.New("analyze.idle_day", percent(idle.Day, g.Keys))
	case 10*idle.Hour >= g.Keys:
		return message.New("analyze.idle_hour", percent(idle.Hour, g.Keys))
	}
	return "analyze.idle_none"
}

// setGroups fills in the families and their totals.
func (r *Result) setGroups(groups map[string]*Group) {
	r.Groups, r.Families = make([]Group, 0, len(groups)), len(groups)
	for pattern, g := range groups {
		g.Pattern = keyname.Name(pattern)
		r.Groups = append(r.Groups, *g)
		r.Keys += g.Keys
		r.Bytes += g.Bytes
		r.Estimated = r.Estimated || g.Estimated
	}
	slices.SortFunc(r.Groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Pattern, b.Pattern)) })
	if len(r.Groups) > mostGroups {
		unlisted := r.Groups[mostGroups:]
		r.Groups = r.Groups[:mostGroups]
		r.findRelatives(unlisted)
	}
}

// compare gives each family its growth since an earlier analysis. One that this may merely have left off its list gets none.
func (r *Result) compare(earlier Result, at time.Time) {
	r.ComparedWith = at
	before := map[keyname.Name]Group{}
	for _, g := range earlier.Groups {
		before[g.Pattern] = g
	}
	for i, g := range r.Groups {
		was, listed := before[g.Pattern]
		if !listed && earlier.Families > mostGroups {
			continue
		}
		growth := g.Bytes - was.Bytes
		if (g.Estimated || was.Estimated) && 20*max(growth, -growth) < g.Bytes {
			growth = 0
		}
		r.Groups[i].Growth = &growth
	}
}

// Grown returns how a family has grown, or 0 if that is unknown.
func (g Group) Grown() int64 {
	if g.Growth == nil {
		return 0
	}
	return *g.Growth
}
