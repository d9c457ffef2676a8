package purge

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// selector decides which names a purge takes. The preview and the run share it, so they cannot disagree.
type selector struct {
	params   Params
	client   *redisops.Client
	scan     redisops.Scan
	store    *store.Store
	scanTime time.Duration // of a preview
	names    int64         // how many there are to look at in a dry run's list, or in the key whose members are purged
	include  *glob.Set
	exclude  *glob.Set
	regex    *regexp.Regexp
	shielded *keyspace.Protection
}

func (k Kind) newSelector(ctx context.Context, client *redisops.Client, p Params, protect []keyname.Name) (*selector, error) {
	s := &selector{
		params:   p,
		client:   client,
		store:    k.Runs.Store,
		scanTime: cmp.Or(k.ScanTime, defaultScanTime),
		include:  glob.NewSet(append(keyname.Convert[string](p.Patterns), p.prefixTemplates()...)...),
		exclude:  glob.NewSet(keyname.Convert[string](p.Excludes)...),
		shielded: keyspace.NewProtection(protect, k.Keepers),
	}
	s.scan = redisops.Scan{Match: s.include.Cover(), Type: p.Type, Key: string(p.MembersOf)}
	if p.Regex != "" {
		s.regex = regexp.MustCompile(p.Regex) // Plan has checked it
	}
	if p.MembersOf != "" {
		_, err := s.protected(ctx)
		if err != nil {
			return nil, err
		}
		if s.scan.Type, s.names, err = client.Collection(ctx, s.scan.Key); err != nil {
			return nil, err
		}
	}
	if p.FromRun == "" {
		return s, nil
	}
	dry, _, err := k.dryRun(ctx, p.FromRun)
	if err != nil {
		return nil, err
	}
	var listed Result
	err = dry.Result.Decode(&listed)
	s.names = listed.Matched
	return s, err
}

// walk calls visit for each page of the names that the purge looks at on a node.
func (s *selector) walk(ctx context.Context, node *redisops.Node, from redisops.Cursor, visit func(page redisops.Page, examined int) error) error {
	if s.params.FromRun != "" {
		return s.walkList(ctx, node, from, visit)
	}
	return node.Walk(ctx, s.scan, from, visit)
}

// ofType keeps the keys of the type wanted, among names that did not come through SCAN's own filter.
func (s *selector) ofType(ctx context.Context, keys []string) ([]string, error) {
	if s.params.Type == "" {
		return keys, nil
	}
	types, err := s.client.Types(ctx, keys)
	return where(keys, types, s.params.Type), err
}

// where keeps, in place, the names whose value at the same position is the one wanted.
func where[V comparable](names []string, values []V, wanted V) []string {
	kept := names[:0]
	for i, value := range values {
		if value == wanted {
			kept = append(kept, names[i])
		}
	}
	return kept
}

var nothing = glob.NewSet()

// protected returns the names that must stay. Members are protected by their key, all or none.
func (s *selector) protected(ctx context.Context) (*glob.Set, error) {
	set, err := s.shielded.Current(ctx)
	if err != nil || s.scan.Key == "" {
		return set, err
	}
	if set.Match(s.scan.Key) {
		return nil, problem.Field("members_of", "The key %s is protected: it is Steward's own, a lottery, a tag index or an inbox relies on it, or --protect covers it.", s.params.MembersOf)
	}
	return nothing, nil
}

// nodes returns the masters that have to be scanned.
func (s *selector) nodes(all redisops.Nodes) redisops.Nodes {
	return slices.DeleteFunc(slices.Clone(all), func(n *redisops.Node) bool { return s.scan.Key != "" && !n.Holds(s.scan.Key) })
}

// size is how many names a scan of the node will look at, or 0 if that is unknown.
func (s *selector) size(ctx context.Context, n *redisops.Node) (int64, error) {
	if s.scan.Key != "" || s.params.FromRun != "" {
		return s.names, nil
	}
	return n.Keys(ctx)
}

// choose returns the names of a page that are to go, and how many others would but are protected.
func (s *selector) choose(ctx context.Context, page []string, protected *glob.Set) (chosen []string, spared int64, err error) {
	chosen = page[:0]
	for _, name := range page {
		switch {
		case !s.include.Match(name) || s.exclude.Match(name) || s.regex != nil && !s.regex.MatchString(name):
		case protected.Match(name):
			spared++
		default:
			chosen = append(chosen, name)
		}
	}
	if !s.params.NoTTL {
		return chosen, spared, nil
	}
	expiries, err := s.client.Expiries(ctx, chosen)
	return where(chosen, expiries, redisops.NoExpiry), spared, err
}

// repeats spots the names that SCAN returns twice, which it does, close together, when the table shrinks.
type repeats struct{ recent, older map[string]struct{} }

func (r *repeats) seen(name string) bool {
	const generation = 2048
	if r.recent == nil {
		r.recent, r.older = make(map[string]struct{}, generation), make(map[string]struct{}, generation)
	} else if len(r.recent) == generation {
		r.recent, r.older = r.older, r.recent
		clear(r.recent)
	}
	before := len(r.recent)
	r.recent[name] = struct{}{}
	_, old := r.older[name]
	return old || len(r.recent) == before
}
