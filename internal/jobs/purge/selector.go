package purge

import (
	"cmp"
	"context"
	"time"

	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/redisops"
	"steward/internal/store"
)

// selector is the names that a purge takes: those of a scan, or of a dry run's list.
type selector struct {
	*keyspace.Selector
	params   Params
	client   *redisops.Client
	store    *store.Store
	scanTime time.Duration // of a preview
	listed   int64         // how many names the dry run's list has
}

func (k Kind) newSelector(ctx context.Context, client *redisops.Client, p Params, protect []keyname.Name) (*selector, error) {
	chosen, err := keyspace.NewSelector(ctx, client, p.choice(), keyspace.NewProtection(protect, k.Keepers))
	if err != nil {
		return nil, err
	}
	s := &selector{Selector: chosen, params: p, client: client, store: k.Store, scanTime: cmp.Or(k.ScanTime, defaultScanTime)}
	if p.FromRun == "" {
		return s, nil
	}
	dry, _, err := k.dryRun(ctx, p.FromRun)
	if err != nil {
		return nil, err
	}
	var found Result
	err = dry.Result.Decode(&found)
	s.listed = found.Matched
	return s, err
}

// walk calls visit for each page of the names that the purge looks at on a node.
func (s *selector) walk(ctx context.Context, node *redisops.Node, from redisops.Cursor, visit func(page redisops.Page, examined int) error) error {
	if s.params.FromRun != "" {
		return s.walkList(ctx, node, from, visit)
	}
	return node.Walk(ctx, s.Scan, from, visit)
}

// Size is how many names walk will look at, or 0 if that is unknown.
func (s *selector) Size(ctx context.Context, n *redisops.Node) (int64, error) {
	if s.params.FromRun != "" {
		return s.listed, nil
	}
	return s.Selector.Size(ctx, n)
}
