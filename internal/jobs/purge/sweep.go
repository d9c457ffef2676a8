package purge

import (
	"context"
	"fmt"
	"sync"
	"time"

	"steward/internal/keyspace"
	"steward/internal/loop"
	"steward/internal/redisops"
)

// A sweep purges one node. A name is found, put in the chunk that is filling, committed, and then deleted.
// The scan, one commit and the deletions go on at once, so the server always has a call waiting;
// but the scan stays just ahead, since deleting is cheapest while a key is still in the server's cache.
type sweep struct {
	*purge
	node  *redisops.Node
	pages chan scanned

	at    keyspace.Position // every name before it is in a chunk
	ahead keyspace.Position // the end of the page that found holds the rest of
	found []string
	sizes []int64 // of found, with a backup
	yield int     // how many names the last page gave

	filling    *chunk
	committing *chunk
	committed  chan error // non-nil while a commit is in flight
	lastCommit time.Time
	ready      []*chunk // committed, oldest first
	finished   []*chunk // deleted, but not yet counted in the journal
	repeats    keyspace.Repeats

	doubtful bool // a call failed, and may have deleted some of ready
	lagNoted bool
}

// scanned is a page and about how many names the server looked at for it, or why the scan failed.
type scanned struct {
	redisops.Page
	examined int
	err      error
}

const (
	// maxBacklog bounds how far the scan runs ahead of the deletions, in names; maxReady, in chunks.
	maxBacklog, maxReady = 20_000, 6
	// chunkNames weighs the cost of a commit against that of deleting keys which have left the server's cache.
	chunkNames = 3000
	// longestFill is how often a commit is made while little matches.
	longestFill = 100 * time.Millisecond
)

func newSweep(p *purge, node *redisops.Node, at keyspace.Position) *sweep {
	return &sweep{purge: p, node: node, pages: make(chan scanned, 4), at: at, ahead: at, filling: &chunk{}, lastCommit: time.Now()}
}

func (s *sweep) run(ctx context.Context) (err error) {
	scanCtx, stopScan := context.WithCancel(ctx)
	var scanner sync.WaitGroup
	from := s.at.Cursor
	scanner.Go(func() { s.scanFrom(scanCtx, from) })
	for err == nil && (s.scanning() || s.backlog() > 0) {
		err = s.advance(ctx)
	}
	stopScan()
	scanner.Wait()
	closeErr := s.close(ctx) // what was done is saved even after a failure
	if err != nil {
		return err
	}
	return closeErr
}

func (s *sweep) scanFrom(ctx context.Context, from redisops.Cursor) {
	send := func(page scanned) error {
		select {
		case s.pages <- page:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := s.walk(ctx, s.node, from, func(page redisops.Page, examined int) error { return send(scanned{page, examined, nil}) })
	if err != nil && ctx.Err() == nil {
		_ = send(scanned{err: err})
	}
}

func (s *sweep) scanning() bool { return !s.at.Cursor.Done() && !s.capped.Load() }

// backlog is how many names are in chunks and not yet deleted.
func (s *sweep) backlog() int {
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
func (s *sweep) advance(ctx context.Context) error {
	if err := s.attempt.Proceed(ctx); err != nil {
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
func (s *sweep) due() bool {
	names := len(s.filling.names)
	stuck := !s.scanning() || len(s.found) > 0 || s.backlog() >= s.backlogLimit()
	return names >= chunkNames || names > 0 && stuck || time.Since(s.lastCommit) > longestFill
}

// share is how many names to delete in one call. With about a page's worth, the server
// has a deletion to do each time that it would otherwise wait for the scan's next call.
func (s *sweep) share() int {
	const least = 100
	if len(s.ready) > 1 || !s.scanning() {
		return maxBacklog
	}
	return max(s.yield, least)
}

func (s *sweep) paced() bool { return s.limiter != nil && !s.params.DryRun }

// backlogLimit is low under a rate, so that the count keeps up and a crash leaves few names in doubt.
func (s *sweep) backlogLimit() int {
	if s.paced() {
		return min(2*s.limiter.Burst(), maxBacklog)
	}
	return maxBacklog
}

// remove deletes some of the oldest committed chunk.
func (s *sweep) remove(ctx context.Context) error {
	if err := s.awaitReplicas(ctx); err != nil {
		return err
	}
	c, whole := s.ready[0], context.WithoutCancel(ctx)
	removal, err := s.nextRemoval(ctx, c, s.share())
	if err != nil {
		return err
	}
	if err := s.attempt.CheckLease(); err != nil {
		return err
	}
	removed, err := s.node.Remove(whole, removal)
	if err == nil {
		err = s.account(whole, c, removal, removed)
	}
	if err != nil {
		s.doubtful = !removed.Denied
		return fmt.Errorf("delete keys: %w", err)
	}
	if c.pending() == 0 {
		s.finished = append(s.finished, c)
		s.ready = s.ready[1:]
	}
	return nil
}

// take chooses from a page.
func (s *sweep) take(ctx context.Context, page scanned) error {
	if page.err != nil {
		return fmt.Errorf("scan for keys: %w", page.err)
	}
	protected, err := s.Protected(ctx)
	if err != nil {
		return err
	}
	var spared int64
	if s.found, spared, err = s.Choose(ctx, page.Names, protected); err != nil {
		return err
	}
	if s.filling.protected == nil {
		s.filling.protected = protected
	}
	s.ahead, s.yield = s.at, len(s.found)
	s.ahead.Cursor, s.ahead.Examined, s.ahead.Protected = page.Next, s.at.Examined+int64(page.examined), s.at.Protected+spared
	if s.params.Backup {
		if err := s.dumpable(ctx); err != nil {
			return err
		}
	}
	if len(s.found) == 0 {
		s.at = s.ahead
	}
	return nil
}

// admit moves found names into the filling chunk, as far as the cap and the chunk's size allow.
func (s *sweep) admit(ctx context.Context) error {
	for c := s.filling; len(s.found) > 0 && c.bytes < chunkBytes && !s.capped.Load(); {
		backup, n := s.params.Backup && !s.params.DryRun, len(s.found)
		if backup {
			n = fitting(s.sizes, callBytes, func(size int64) int64 { return size })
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
		if !backup {
			c.names = append(c.names, s.found[:n]...)
		} else if err := s.dump(ctx, c, n); err != nil {
			return fmt.Errorf("back up keys: %w", err)
		} else {
			s.sizes = s.sizes[n:]
		}
		s.found = s.found[n:]
		if len(s.found) == 0 {
			s.at = s.ahead
		}
	}
	return nil
}

func (s *sweep) beginCommit(ctx context.Context) {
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

func (s *sweep) endCommit(err error) error {
	c := s.committing
	s.committing, s.committed = nil, nil
	if len(c.names) > 0 && !s.params.DryRun {
		s.ready = append(s.ready, c)
	} else {
		s.journal.room.Add(c.reserved)
	}
	return err
}

// close saves where the sweep stands. Names that were not deleted leave the report, and the
// cursor goes back to find them again; but after a failed call they stay for the next attempt to finish.
func (s *sweep) close(ctx context.Context) error {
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

// awaitReplicas holds back deletions while a replica is behind.
func (s *sweep) awaitReplicas(ctx context.Context) error {
	for waited := false; ; waited = true {
		replica, err := s.node.LaggingReplica(context.WithoutCancel(ctx))
		if err != nil || replica == "" {
			if waited {
				s.attempt.Waiting("")
			}
			return err
		}
		s.attempt.Waiting("purge.replica_behind")
		if !s.lagNoted {
			s.lagNoted = true
			s.attempt.Note(ctx, "purge.replica_named", replica)
		}
		if err := loop.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
