package purge

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// selector decides which names a purge takes. The preview and the run share it, so they cannot disagree.
type selector struct {
	params   Params
	client   *redisops.Client
	scan     redisops.Scan
	members  int64 // the size of the key whose members are purged
	include  *glob.Set
	exclude  *glob.Set
	regex    *regexp.Regexp
	shielded *protection
}

func newSelector(ctx context.Context, db *store.Store, client *redisops.Client, p Params, protect []keyname.Name) (*selector, error) {
	s := &selector{
		params:   p,
		client:   client,
		include:  glob.NewSet(append(keyname.Convert[string](p.Patterns), p.prefixTemplates()...)...),
		exclude:  glob.NewSet(keyname.Convert[string](p.Excludes)...),
		shielded: &protection{store: db, fixed: append(keyname.Convert[string](protect), redisops.OwnPrefix+"*", "asynq:*")},
	}
	s.scan = redisops.Scan{Match: s.include.Cover(), Type: p.Type, Key: string(p.MembersOf)}
	if p.Regex != "" {
		s.regex = regexp.MustCompile(p.Regex) // Plan has checked it
	}
	if p.MembersOf == "" {
		return s, nil
	}
	if _, err := s.protected(ctx); err != nil {
		return nil, err
	}
	var err error
	s.scan.Type, s.members, err = client.Collection(ctx, s.scan.Key)
	return s, err
}

var nothing = glob.NewSet()

// protected returns the names that must stay. Members are protected by their key, all or none.
func (s *selector) protected(ctx context.Context) (*glob.Set, error) {
	set, err := s.shielded.current(ctx)
	if err != nil || s.scan.Key == "" {
		return set, err
	}
	if set.Match(s.scan.Key) {
		return nil, problem.Field("members_of", "The key %s is protected: it is Steward's own, a lottery or inbox uses it, or --protect covers it.", s.params.MembersOf)
	}
	return nothing, nil
}

// nodes returns the masters that have to be scanned.
func (s *selector) nodes(all redisops.Nodes) redisops.Nodes {
	return slices.DeleteFunc(slices.Clone(all), func(n *redisops.Node) bool { return s.scan.Key != "" && !n.Holds(s.scan.Key) })
}

// size is how many names a scan of the node will look at, or 0 if that is unknown.
func (s *selector) size(ctx context.Context, n *redisops.Node) (int64, error) {
	if s.scan.Key != "" {
		return s.members, nil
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
	lasting := chosen[:0]
	for i, expiry := range expiries {
		if expiry == redisops.NoExpiry {
			lasting = append(lasting, chosen[i])
		}
	}
	return lasting, spared, err
}

// protection is the keys that no purge touches. A lottery or inbox made during a long purge counts within a second.
type protection struct {
	store *store.Store
	fixed []string

	mu    sync.Mutex
	read  time.Time
	globs []string
	set   *glob.Set
}

// current returns the same pointer for as long as nothing has changed. Keys in use are protected
// on every target, because two addresses can lead to one Redis.
func (p *protection) current(ctx context.Context) (*glob.Set, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.read) < time.Second {
		return p.set, nil
	}
	lotteries, err := p.store.LinkedLotteries(ctx)
	if err != nil {
		return nil, err
	}
	inboxes, err := p.store.Inboxes(ctx)
	if err != nil {
		return nil, err
	}
	globs := slices.Clone(p.fixed)
	for _, l := range lotteries {
		globs = append(globs, glob.Escape(string(l.SetKey)))
	}
	for _, inbox := range inboxes {
		for _, list := range inbox.Lists {
			globs = append(globs, glob.Escape(list))
		}
	}
	if p.read = time.Now(); !slices.Equal(globs, p.globs) {
		p.globs, p.set = globs, glob.NewSet(globs...)
	}
	return p.set, nil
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
