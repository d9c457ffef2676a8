package sweep

import (
	"context"
	"fmt"
	"sync"

	"steward/internal/glob"
	"steward/internal/keyspace"
	"steward/internal/redisops"
)

// scanned is a page and about how many names the server looked at for it, or why the scan failed.
type scanned struct {
	redisops.Page
	examined int
	err      error

	// These are set once the page has been sifted, which leaves in it only the names that are chosen.
	protected *glob.Set
	passed    keyspace.Passed
	copies    []keyCopy // with a backup, one for each name
}

// scan feeds s.pages until ctx ends, and returns a function that waits for that. If sifting a
// page takes calls of its own, they are made on the way, beside the scan's and the changes.
func (s *nodeSweep) scan(ctx context.Context, from redisops.Cursor) (wait func()) {
	send := func(to chan<- scanned, page scanned) error {
		select {
		case to <- page:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var stages sync.WaitGroup
	found := s.pages
	if s.spec.Backup || s.Conditions != (redisops.Conditions{}) {
		found = make(chan scanned, 2)
		stages.Go(func() {
			for page := range found {
				s.sift(ctx, &page)
				if ctx.Err() != nil || send(s.pages, page) != nil {
					return
				}
			}
		})
	}
	stages.Go(func() {
		err := s.walk(ctx, s.node, from, func(page redisops.Page, examined int) error {
			return send(found, scanned{Page: page, examined: examined})
		})
		if err != nil && ctx.Err() == nil {
			_ = send(found, scanned{err: fmt.Errorf("scan for keys: %w", err)})
		}
		if found != s.pages {
			close(found)
		}
	})
	return stages.Wait
}

// farFromCap is more names than can be on their way at once. Nearer to it, a key that will be left must not count as one that the cap stops.
const farFromCap = 5 * maxBacklog

// sift chooses from a page, unless that has been done.
func (s *nodeSweep) sift(ctx context.Context, page *scanned) {
	if page.err != nil || page.protected != nil {
		return
	}
	if page.protected, page.err = s.Protected(ctx); page.err != nil {
		return
	}
	choose := s.Choose
	if !s.spec.DryRun && !s.spec.Backup && s.journal.room.Load() > farFromCap {
		choose = s.ChooseQuickly
	}
	page.Names, page.passed, page.err = choose(ctx, page.Names, page.protected)
	if page.err == nil && s.spec.Backup {
		page.copies, page.err = s.beginCopies(ctx, page.Names)
	}
}
