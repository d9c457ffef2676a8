package sweep

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/pack"
	"steward/internal/redisops"
	"steward/internal/store"
)

// selector is the names that a sweep takes: those of a scan, or of a dry run's list.
type selector struct {
	*keyspace.Selector
	spec     Spec
	client   *redisops.Client
	store    *store.Store
	scanTime time.Duration // of a preview
}

func (e Engine) newSelector(ctx context.Context, client *redisops.Client, spec Spec, protect []keyname.Name) (*selector, error) {
	chosen, err := keyspace.NewSelector(ctx, client, spec.Choice, spec.MembersOf, keyspace.NewProtection(protect, e.Keepers))
	return &selector{Selector: chosen, spec: spec, client: client, store: e.Store, scanTime: cmp.Or(e.ScanTime, defaultScanTime)}, err
}

// walk calls visit for each page of the names that the sweep looks at on a node.
func (s *selector) walk(ctx context.Context, node *redisops.Node, from redisops.Cursor, visit func(page redisops.Page, examined int) error) error {
	if s.spec.FromRun != "" {
		return s.walkList(ctx, node, from, visit)
	}
	return node.Walk(ctx, s.Scan, from, visit)
}

// Size is how many names walk will look at, or 0 if that is unknown.
func (s *selector) Size(ctx context.Context, n *redisops.Node) (int64, error) {
	if s.spec.FromRun != "" {
		return s.spec.Listed, nil
	}
	return s.Selector.Size(ctx, n)
}

// walkList is Node.Walk over a dry run's names that are still on the node. Its cursor is the number of a chunk.
func (s *selector) walkList(ctx context.Context, node *redisops.Node, from redisops.Cursor, visit func(redisops.Page, int) error) error {
	if from.Done() {
		return nil
	}
	after, _ := strconv.ParseInt(string(from), 10, 64) // chunks are numbered from 1
	for stored, err := range s.store.ChunksAfter(ctx, ReportOf(s.spec.FromRun), after) {
		if err != nil {
			return err
		}
		listed, err := pack.ReadStrings(stored.Data)
		if err != nil {
			return err
		}
		examined := len(listed)
		listed = slices.DeleteFunc(listed, func(name string) bool { return s.Scan.Key == "" && !node.Holds(name) })
		present, err := s.client.Present(ctx, s.Scan, listed)
		if err != nil {
			return err
		}
		names, err := s.OfType(ctx, keyspace.Where(listed, present, true))
		if err != nil {
			return err
		}
		if err := visit(redisops.Page{Names: names, Next: redisops.Cursor(strconv.FormatInt(stored.Seq, 10))}, examined); err != nil {
			return err
		}
	}
	return visit(redisops.Page{Next: "0"}, 0)
}
