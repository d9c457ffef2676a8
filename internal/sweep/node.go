package sweep

import (
	"context"
	"fmt"
	"time"

	"steward/internal/keyspace"
	"steward/internal/redisops"
	"steward/internal/store"
)

// A nodeSweep works through one node. A name is found, put in the chunk that is filling, committed, and then deleted.
// The scan, one commit and the deletions go on at once, so the server always has a call waiting;
// but the scan stays just ahead, since deleting is cheapest while a key is still in the server's cache.
type nodeSweep struct {
	*work
	node  *redisops.Node
	pages chan scanned

	at     keyspace.Position // every name before it is in a chunk
	ahead  keyspace.Position // the end of the page that found holds the rest of
	found  []string
	copies []keyCopy // of found, with a backup
	yield  int       // how many names the last page gave

	filling    *chunk
	committing *chunk
	committed  chan error // non-nil while a commit is in flight
	lastCommit time.Time
	ready      []*chunk // committed, oldest first
	finished   []*chunk // deleted, but not yet counted in the journal
	repeats    keyspace.Repeats

	doubtful bool // a call failed, and may have deleted some of ready
	lag      LagGuard
}

// take makes a page the one whose names go into chunks.
func (s *nodeSweep) take(ctx context.Context, page scanned) error {
	if s.sift(ctx, &page); page.err != nil {
		return page.err
	}
	if s.filling.protected == nil {
		s.filling.protected = page.protected
	}
	s.found, s.copies = page.Names, page.copies
	s.ahead, s.yield = s.at, len(s.found)
	s.ahead.Cursor = page.Next
	s.ahead.Examined += int64(page.examined)
	s.ahead.Passed = s.at.Plus(page.passed)
	if s.spec.Backup {
		s.leaveLarge()
	}
	if len(s.found) == 0 {
		s.at = s.ahead
	}
	return nil
}

// admit moves found names into the filling chunk, as far as the cap and the chunk's size allow.
func (s *nodeSweep) admit(ctx context.Context) error {
	for c := s.filling; len(s.found) > 0 && c.bytes < chunkBytes && !s.capped.Load(); {
		backup, n := s.spec.Backup && !s.spec.DryRun, len(s.found)
		if backup {
			n = Fitting(s.copies, CallBytes, func(k keyCopy) int64 { return k.size })
		}
		if s.paced() {
			n = min(n, s.backlogLimit()-s.backlog())
			if n <= 0 {
				break
			}
		}
		n = s.journal.reserve(n)
		if n == 0 {
			s.capped.Store(true)
			break
		}
		if c.reserved == 0 {
			c.from = s.at
		}
		c.reserved += int64(n)
		if err := s.fill(ctx, c, n); err != nil {
			return err
		}
		s.found = s.found[n:]
		if len(s.found) == 0 {
			s.at = s.ahead
		}
	}
	return nil
}

// fill adds the first n names found to a chunk, with whatever is kept beside them.
func (s *nodeSweep) fill(ctx context.Context, c *chunk, n int) error {
	switch {
	case s.spec.DryRun || s.journal.saved == store.Blob{}:
		c.names = append(c.names, s.found[:n]...)
	case s.spec.TTL > 0:
		s.planExpiries(c, s.found[:n])
	default:
		if err := s.backUp(ctx, c, n); err != nil {
			return fmt.Errorf("back up keys: %w", err)
		}
	}
	return nil
}

const (
	// maxBacklog bounds how far the scan runs ahead of the deletions, in names; maxReady, in chunks.
	maxBacklog, maxReady = 20_000, 6
	// chunkNames weighs the cost of a commit against that of deleting keys which have left the server's cache.
	chunkNames = 3000
	// longestFill is how often a commit is made while little matches.
	longestFill = 100 * time.Millisecond
)

func newNodeSweep(w *work, node *redisops.Node, at keyspace.Position) *nodeSweep {
	return &nodeSweep{
		work: w, node: node, lag: LagGuard{Lease: w.lease, Node: node}, pages: make(chan scanned, 4),
		at: at, ahead: at, filling: &chunk{}, lastCommit: time.Now(),
	}
}

func (s *nodeSweep) run(ctx context.Context) (err error) {
	scanCtx, stopScan := context.WithCancel(ctx)
	awaitScan := s.scan(scanCtx, s.at.Cursor)
	for err == nil && (s.scanning() || s.backlog() > 0) {
		err = s.advance(ctx)
	}
	stopScan()
	awaitScan()
	closeErr := s.close(ctx) // what was done is saved even after a failure
	if err != nil {
		return err
	}
	return closeErr
}

func (s *nodeSweep) scanning() bool { return !s.at.Cursor.Done() && !s.capped.Load() }

// backlog is how many names are in chunks and not yet deleted.
func (s *nodeSweep) backlog() int {
	n := len(s.filling.names)
	if s.committing != nil {
		n += int(s.committing.reserved)
	}
	for _, c := range s.ready {
		n += c.pending()
	}
	return n
}

// advance takes a page or makes a deletion, or else waits until it can.
func (s *nodeSweep) advance(ctx context.Context) error {
	if err := s.lease.Proceed(ctx); err != nil {
		return err
	}
	// A call is never cut short by a pause or a shutdown: its outcome would be unknown.
	whole := context.WithoutCancel(ctx)
	if err := s.admit(whole); err != nil {
		return err
	}
	select {
	case err := <-s.committed:
		if err := s.endCommit(err); err != nil {
			return err
		}
	default:
	}
	if s.committed == nil && len(s.ready) < maxReady && s.due() {
		s.beginCommit(whole)
	}

	pages := s.pages
	if !s.scanning() || len(s.found) > 0 || s.backlog() >= s.backlogLimit() {
		pages = nil
	}
	if len(s.ready) > 0 && len(pages) == 0 {
		return s.remove(ctx)
	}
	if pages == nil && s.committed == nil {
		return nil
	}
	select {
	case page := <-pages:
		return s.take(whole, page)
	case err := <-s.committed:
		return s.endCommit(err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// due reports whether to commit the filling chunk: it is full, can take no more, or has waited long enough.
func (s *nodeSweep) due() bool {
	names := len(s.filling.names)
	stuck := !s.scanning() || len(s.found) > 0 || s.backlog() >= s.backlogLimit()
	return names >= chunkNames || names > 0 && stuck || time.Since(s.lastCommit) > longestFill
}

// share is how many names to delete in one call. With about a page's worth, the server
// has a deletion to do each time that it would otherwise wait for the scan's next call.
func (s *nodeSweep) share() int {
	const least = 100
	if len(s.ready) > 1 || !s.scanning() {
		return maxBacklog
	}
	return max(s.yield, least)
}

func (s *nodeSweep) paced() bool { return s.limiter != nil && !s.spec.DryRun }

// backlogLimit is low under a rate, so that the count keeps up and a crash leaves few names in doubt.
func (s *nodeSweep) backlogLimit() int {
	if s.paced() {
		return min(2*s.limiter.Burst(), maxBacklog)
	}
	return maxBacklog
}

// remove deletes some of the oldest committed chunk.
func (s *nodeSweep) remove(ctx context.Context) error {
	if err := s.lag.Await(ctx); err != nil {
		return err
	}
	c, whole := s.ready[0], context.WithoutCancel(ctx)
	removal, err := s.nextRemoval(ctx, c, s.share())
	if err != nil {
		return err
	}
	if err := s.lease.CheckLease(); err != nil {
		return err
	}
	removed, err := s.node.Remove(whole, removal)
	if err == nil {
		err = s.account(whole, c, removal, removed)
	}
	if err != nil {
		s.doubtful = !removed.Denied
		return fmt.Errorf("change keys: %w", err)
	}
	if c.pending() == 0 {
		s.finished = append(s.finished, c)
		s.ready = s.ready[1:]
	}
	return nil
}

func (s *nodeSweep) beginCommit(ctx context.Context) {
	e := entry{node: s.node.ID, at: new(s.at), added: s.filling, settled: s.finished}
	if left := int64(len(s.found)); left > 0 {
		e.at.Partly = (s.ahead.Examined - s.at.Examined) * (int64(s.yield) - left) / int64(s.yield)
	}
	committed := make(chan error, 1)
	s.committing = s.filling
	s.committed = committed
	s.filling = &chunk{}
	s.finished = nil
	s.lastCommit = time.Now()
	go func() {
		e.added.retain(func(name string) bool { return !s.repeats.Seen(name) })
		committed <- s.journal.commit(ctx, e)
	}()
}

func (s *nodeSweep) endCommit(err error) error {
	c := s.committing
	s.committing, s.committed = nil, nil
	if len(c.names) > 0 && !s.spec.DryRun {
		s.ready = append(s.ready, c)
	} else {
		s.journal.room.Add(c.reserved)
	}
	return err
}

// close saves where the sweep stands. Names that were not deleted leave the report, and the
// cursor goes back to find them again; but after a failed call they stay for the next attempt to finish.
func (s *nodeSweep) close(ctx context.Context) error {
	if s.committed != nil {
		if err := s.endCommit(<-s.committed); err != nil {
			return err
		}
	}
	s.journal.room.Add(s.filling.reserved)
	if s.filling.reserved > 0 {
		s.at = s.filling.from
	}
	if len(s.ready) > 0 && !s.doubtful {
		s.at = s.ready[0].from
		for _, c := range s.ready {
			c.retain(func(string) bool { return false })
		}
		s.finished = append(s.finished, s.ready...)
	}
	return s.journal.commit(ctx, entry{node: s.node.ID, at: &s.at, settled: s.finished})
}
