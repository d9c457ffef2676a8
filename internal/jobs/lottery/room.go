package lottery

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"steward/internal/problem"
	"steward/internal/store"
)

// Drawing, importing and rehearsing each hold all of a lottery's entrants in memory. A room bounds how many
// entrants the process holds at once for one purpose, so that no purpose keeps another waiting.
type room struct {
	*semaphore.Weighted
	size int64
}

func newRoom(entrants int64) room { return room{semaphore.NewWeighted(entrants), entrants} }

var (
	drawRoom   = newRoom(2_000_000)
	importRoom = newRoom(2_000_000)
	pageRoom   = newRoom(1_000_000)
)

// reserve waits for room for the lottery's entrants and for those in a file of some size. Work that is
// larger than the room has it to itself, and small work does not queue.
func (s *Service) reserve(ctx context.Context, r room, l store.Lottery, fileBytes int64) (release func(), err error) {
	const small, bytesPerRow = 50_000, 10
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	entrants := sumOf(l, lists).Entrants + fileBytes/bytesPerRow
	if l.SetKey != "" && l.State == store.Open && r != importRoom {
		inSet, _ := s.SetSize(ctx, l) // reading the set reports what is wrong
		entrants += inSet
	}
	if entrants <= small {
		return func() {}, nil
	}
	entrants = min(entrants, r.size)
	if err := r.Acquire(ctx, entrants); err != nil {
		return nil, context.Cause(ctx)
	}
	return func() { r.Release(entrants) }, nil
}

// ReserveImport waits until the process has the memory to add a file to a lottery.
func (s *Service) ReserveImport(ctx context.Context, l store.Lottery, fileBytes int64) (release func(), err error) {
	return s.reserve(ctx, importRoom, l, fileBytes)
}

// ReservePage is the same for work that a person is waiting for, which is refused if it cannot start soon.
func (s *Service) ReservePage(ctx context.Context, l store.Lottery, fileBytes int64) (release func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	release, err = s.reserve(waiting, pageRoom, l, fileBytes)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, problem.New(problem.TooOften, "lottery.busy")
	}
	return release, err
}
