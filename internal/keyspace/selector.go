package keyspace

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// A Choice says which keys are meant.
type Choice struct {
	Patterns   []keyname.Name `json:"patterns,omitempty" doc:"Redis globs."`
	Prefixes   []keyname.Name `json:"prefixes,omitempty" doc:"Literal text."`
	Excludes   []keyname.Name `json:"excludes,omitempty" doc:"Globs of names to leave."`
	Regex      string         `json:"regex,omitempty" doc:"A second filter, in RE2 syntax."`
	Type       string         `json:"type,omitempty"`
	NoTTL      bool           `json:"no_ttl,omitempty"`
	Idle       string         `json:"idle,omitempty" example:"30d" doc:"Only keys that nothing has read or written for this long."`
	LargerThan string         `json:"larger_than,omitempty" example:"1MB" doc:"Only keys that take more memory than this."`
}

// SameFilters reports whether two choices differ at most in their patterns and prefixes.
func (c Choice) SameFilters(other Choice) bool {
	return c.Regex == other.Regex && c.Type == other.Type && c.NoTTL == other.NoTTL && c.Idle == other.Idle &&
		c.LargerThan == other.LargerThan && slices.Equal(c.Excludes, other.Excludes)
}

// Conditions returns what a key must be besides its name and type.
func (c Choice) Conditions() (conditions redisops.Conditions, err error) {
	conditions.NoTTL = c.NoTTL
	if conditions.Idle, err = Duration("idle", c.Idle); err != nil {
		return conditions, err
	}
	conditions.LargerThan, err = Size("larger_than", c.LargerThan)
	return conditions, err
}

// Check says what is wrong with a choice, if anything.
func (c Choice) Check() error {
	if err := c.checkNames(); err != nil {
		return err
	}
	if len(c.Regex) > MaxPatternLength {
		return problem.Field("regex", "keyspace.regex_long", MaxPatternLength)
	}
	if _, err := regexp.Compile(c.Regex); err != nil {
		return problem.Field("regex", "keyspace.bad_regex", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	if c.Type != "" && !slices.Contains(Types, c.Type) {
		return problem.Field("type", "common.bad_type", strings.Join(Types, ", "))
	}
	_, err := c.Conditions()
	return err
}

// NewSelector takes a choice that has passed its Check. With a key, it chooses among that key's members.
func NewSelector(ctx context.Context, client *redisops.Client, c Choice, membersOf keyname.Name, protection *Protection) (s *Selector, err error) {
	s = &Selector{
		Scan:       redisops.Scan{Type: c.Type, Key: string(membersOf)},
		client:     client,
		protection: protection,
		include:    glob.NewSet(append(keyname.Convert[string](c.Patterns), c.PrefixGlobs()...)...),
		exclude:    glob.NewSet(keyname.Convert[string](c.Excludes)...),
	}
	s.Scan.Match = s.include.Cover()
	if c.Regex != "" {
		s.regex = regexp.MustCompile(c.Regex)
	}
	if s.Conditions, err = c.Conditions(); err != nil || membersOf == "" {
		return s, err
	}
	if _, err := s.Protected(ctx); err != nil {
		return nil, err
	}
	s.Scan.Type, s.members, err = client.Collection(ctx, s.Scan.Key)
	return s, err
}

// CheckIdle finds out whether the masters' idle times can be trusted. If not, Choose chooses nothing.
func (s *Selector) CheckIdle(ctx context.Context, masters redisops.Nodes) (err error) {
	s.IdleDoubt = ""
	for _, node := range masters {
		if s.Conditions.Idle == 0 || s.IdleDoubt != "" {
			break
		}
		if s.IdleDoubt, err = node.IdleDoubt(ctx, s.Conditions.Idle); err != nil {
			return fmt.Errorf("check the idle times: %w", err)
		}
	}
	return nil
}

// Passed counts the names that match and are not chosen.
type Passed struct {
	Protected   int64 `json:"protected"`
	UnknownIdle int64 `json:"unknown_idle,omitempty"`
}

// Plus adds two counts.
func (p Passed) Plus(other Passed) Passed {
	return Passed{p.Protected + other.Protected, p.UnknownIdle + other.UnknownIdle}
}

// Named returns, in place, the names of a page that the patterns and filters of names let through.
func (s *Selector) Named(page []string, protected *glob.Set) (named []string, passed Passed) {
	named = page[:0]
	for _, name := range page {
		switch {
		case !s.include.Match(name) || s.exclude.Match(name) || s.regex != nil && !s.regex.MatchString(name):
		case protected.Match(name):
			passed.Protected++
		default:
			named = append(named, name)
		}
	}
	return named, passed
}

// Choose is Named that also asks the server which keys meet the conditions.
func (s *Selector) Choose(ctx context.Context, page []string, protected *glob.Set) ([]string, Passed, error) {
	named, passed := s.Named(page, protected)
	switch {
	case s.Conditions == redisops.Conditions{}:
		return named, passed, nil
	case s.IdleDoubt != "":
		passed.UnknownIdle = int64(len(named))
		return nil, passed, nil
	case s.Conditions == redisops.Conditions{NoTTL: true}:
		expiries, err := s.client.Expiries(ctx, named)
		return Where(named, expiries, redisops.NoExpiry), passed, err
	}
	fates, err := s.client.Fates(ctx, redisops.Removal{Act: redisops.Test, Conditions: s.Conditions, Names: named})
	for _, fate := range fates {
		if fate == redisops.UnknownIdle {
			passed.UnknownIdle++
		}
	}
	return Where(named, fates, redisops.Done), passed, err
}

// ChooseQuickly is Choose for a caller that checks the conditions again as it acts, and has no
// other use for them. Where the first keys of a page all have no expiry, it does not ask about the rest.
func (s *Selector) ChooseQuickly(ctx context.Context, page []string, protected *glob.Set) ([]string, Passed, error) {
	const sample = 20
	if s.Conditions != (redisops.Conditions{NoTTL: true}) {
		return s.Choose(ctx, page, protected)
	}
	named, passed := s.Named(page, protected)
	expiries, err := s.client.Expiries(ctx, named[:min(len(named), sample)])
	if err != nil || !slices.ContainsFunc(expiries, func(at int64) bool { return at != redisops.NoExpiry }) {
		return named, passed, err
	}
	lasting, _, err := s.Choose(ctx, named, protected)
	return lasting, passed, err
}

// Limits on one choice.
const (
	MaxPatterns      = 100_000
	MaxPatternLength = 4096
)

// Types are the key types that a choice can be limited to.
var Types = []string{"string", "hash", "list", "set", "zset", "stream"}

// PrefixGlobs returns the prefixes as globs.
func (c Choice) PrefixGlobs() []string {
	globs := make([]string, len(c.Prefixes))
	for i, prefix := range c.Prefixes {
		globs[i] = glob.Escape(string(prefix)) + "*"
	}
	return globs
}

func (c Choice) checkNames() error {
	count := len(c.Patterns) + len(c.Prefixes)
	if count == 0 {
		return problem.Field("patterns", "keyspace.no_pattern")
	}
	if count > MaxPatterns || len(c.Excludes) > MaxPatterns {
		return problem.Field("patterns", "keyspace.too_many", MaxPatterns)
	}
	for _, list := range []struct {
		field string
		label message.Message
		names []keyname.Name
	}{{"patterns", "keyspace.the_patterns", c.Patterns}, {"prefixes", "keyspace.the_prefixes", c.Prefixes}, {"excludes", "keyspace.the_excludes", c.Excludes}} {
		if slices.Contains(list.names, "") {
			return problem.Field(list.field, "keyspace.empty_name", list.label)
		}
		if slices.ContainsFunc(list.names, func(name keyname.Name) bool { return len(name) > MaxPatternLength }) {
			return problem.Field(list.field, "keyspace.long_name", list.label, MaxPatternLength)
		}
	}
	if at := slices.IndexFunc(c.Excludes, hasLooseSpace); at >= 0 {
		return problem.Field("excludes", "keyspace.spaced_exclude", c.Excludes[at])
	}
	for _, exclude := range c.Excludes {
		if meant := glob.WithLiteralBackslashes(string(exclude)); meant != string(exclude) {
			return problem.Field("excludes", "keyspace.backslash_exclude", string(exclude), meant)
		}
	}
	return nil
}

// hasLooseSpace reports whether a glob begins with a space, or ends with one that is not escaped.
func hasLooseSpace(name keyname.Name) bool {
	pattern := string(name)
	last, size := utf8.DecodeLastRuneInString(pattern)
	rest := pattern[:len(pattern)-size]
	escaped := (len(rest)-len(strings.TrimRight(rest, `\`)))%2 == 1
	return strings.TrimLeftFunc(pattern, unicode.IsSpace) != pattern || unicode.IsSpace(last) && !escaped
}

// A Selector applies a Choice to one target. A preview and its run share it, so they cannot disagree.
type Selector struct {
	// Scan is what to ask each node for. It may return more than is chosen.
	Scan       redisops.Scan
	Conditions redisops.Conditions
	// IdleDoubt is what CheckIdle last found.
	IdleDoubt redisops.IdleDoubt

	client     *redisops.Client
	protection *Protection
	include    *glob.Set
	exclude    *glob.Set
	regex      *regexp.Regexp
	members    int64 // of the key, if its members are chosen
}

var nothing = glob.NewSet()

// Protected returns the names that must stay. Members are protected by their key, all or none.
func (s *Selector) Protected(ctx context.Context) (*glob.Set, error) {
	set, err := s.protection.Current(ctx)
	if err != nil || s.Scan.Key == "" {
		return set, err
	}
	if set.Match(s.Scan.Key) {
		return nil, problem.Field("members_of",
			"keyspace.protected", keyname.Name(s.Scan.Key))
	}
	return nothing, nil
}

// Nodes returns the masters that have to be scanned.
func (s *Selector) Nodes(all redisops.Nodes) redisops.Nodes {
	return slices.DeleteFunc(slices.Clone(all), func(n *redisops.Node) bool { return s.Scan.Key != "" && !n.Holds(s.Scan.Key) })
}

// Size is how many names a scan of the node will look at, or 0 if that is unknown.
func (s *Selector) Size(ctx context.Context, n *redisops.Node) (int64, error) {
	if s.Scan.Key != "" {
		return s.members, nil
	}
	return n.Keys(ctx)
}

// Excluded returns the names of a page that match, and that only an exclude keeps from being looked at further.
func (s *Selector) Excluded(page []string) (excluded []string) {
	for _, name := range page {
		if s.exclude.Match(name) && s.include.Match(name) && (s.regex == nil || s.regex.MatchString(name)) {
			excluded = append(excluded, name)
		}
	}
	return excluded
}

// OfType keeps the keys of the type chosen, among names that did not come through SCAN's own filter.
func (s *Selector) OfType(ctx context.Context, keys []string) ([]string, error) {
	if s.Scan.Type == "" || s.Scan.Key != "" {
		return keys, nil
	}
	types, err := s.client.Types(ctx, keys)
	return Where(keys, types, s.Scan.Type), err
}

// Where keeps, in place, the names whose value at the same position is the one wanted.
func Where[V comparable](names []string, values []V, wanted V) []string {
	kept := names[:0]
	for i, value := range values {
		if value == wanted {
			kept = append(kept, names[i])
		}
	}
	return kept
}
