package keyspace

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"steward/internal/redisops"
)

// A Scan takes every master of a target from where its Progress stands to the end. A cursor means something to one server
// process only, so it goes in rounds: each starts again the nodes that have changed, and the last finds that none has.
type Scan struct {
	Selector *Selector
	Address  string // of the target
	Progress *Progress
	// Replicas has a replica scanned in place of each master that has one. NoReplica is called if a master lacks one that has caught up.
	Replicas  bool
	NoReplica func()
}

// A Sweeper is what a kind does during a Scan.
type Sweeper interface {
	// BeginRound is given all the masters, before any is scanned.
	BeginRound(ctx context.Context, masters redisops.Nodes, first bool) error
	// Rescan is told of the nodes that go back to the start, before their positions are lost. It returns those that are to.
	Rescan(ctx context.Context, nodes, stale redisops.Nodes) (redisops.Nodes, error)
	// Size is how many names a node has to look at.
	Size(ctx context.Context, node *redisops.Node) (int64, error)
	// Sweep works through one node from a position, and saves later ones in the Progress. The nodes are swept at once.
	Sweep(ctx context.Context, node *redisops.Node, from Position) error
	// EndRound comes after the sweeps. If they stopped short and it has no error, there is another round.
	EndRound() error
}

// Run returns once every node has been swept to its end.
func (s Scan) Run(ctx context.Context, sweeper Sweeper) error {
	for first := true; ; first = false {
		if finished, err := s.round(ctx, sweeper, first); finished || err != nil {
			return err
		}
	}
}

// round sweeps every node whose scan is not complete, and reports whether there was none.
func (s Scan) round(ctx context.Context, sweeper Sweeper, first bool) (finished bool, err error) {
	masters, err := s.Selector.client.Nodes(ctx)
	if err != nil {
		return false, fmt.Errorf("find the masters: %w", err)
	}
	defer masters.Close()
	if err := s.Selector.CheckIdle(ctx, masters); err != nil {
		return false, err
	}
	if err := sweeper.BeginRound(ctx, masters, first); err != nil {
		return false, err
	}
	nodes := s.Selector.Nodes(masters)
	if err := s.useReplicas(ctx, nodes); err != nil {
		return false, err
	}
	if err := s.align(ctx, sweeper, nodes, first); err != nil {
		return false, err
	}
	unfinished := map[*redisops.Node]Position{}
	for _, node := range nodes {
		if at := s.Progress.Nodes[node.ID]; !at.Cursor.Done() {
			unfinished[node] = at
		}
	}
	if len(unfinished) == 0 {
		return true, nodes.Settled()
	}
	group, ctx := errgroup.WithContext(ctx)
	for node, at := range unfinished {
		group.Go(func() error { return sweeper.Sweep(ctx, node, at) })
	}
	if err := group.Wait(); err != nil {
		return false, err
	}
	return false, sweeper.EndRound()
}

// align puts at the start every node whose stored cursor cannot be trusted.
func (s Scan) align(ctx context.Context, sweeper Sweeper, nodes redisops.Nodes, reconnected bool) error {
	stale := s.Progress.stale(s.Address, nodes, reconnected)
	if len(stale) == 0 {
		return nil
	}
	stale, err := sweeper.Rescan(ctx, nodes, stale)
	if err != nil {
		return err
	}
	if layout := layoutOf(s.Address, nodes); s.Progress.Layout != layout {
		*s.Progress = Progress{Layout: layout, Nodes: map[string]Position{}}
	}
	for _, node := range stale {
		size, err := sweeper.Size(ctx, node)
		if err != nil {
			return fmt.Errorf("count a node's keys: %w", err)
		}
		s.Progress.Nodes[node.ID] = Position{Process: node.Scanned(), Size: size}
	}
	return nil
}

// useReplicas is called in every round, so the last finds out if a replica has been synchronised again, or has lost its master.
func (s Scan) useReplicas(ctx context.Context, nodes redisops.Nodes) error {
	if !s.Replicas {
		return nil
	}
	lacking := false
	for _, node := range nodes {
		if at := s.Progress.Nodes[node.ID]; at.Process == node.Process && at.Cursor != "" { // it has been scanned itself so far
			continue
		}
		used, err := node.ScanOnReplica(ctx)
		if err != nil {
			return fmt.Errorf("find a replica to scan: %w", err)
		}
		lacking = lacking || !used
	}
	if lacking {
		s.NoReplica()
	}
	return nil
}
