package lottery

import (
	"cmp"
	"context"
	"sync"

	"steward/internal/problem"
	"steward/internal/store"
)

// NewJoin checks one entry.
func NewJoin(entrant, name string) (store.Join, error) {
	id, fault := CleanID(entrant)
	if fault != "" {
		return store.Join{}, problem.Field("entrant", "The entrant cannot be used: %s.", fault)
	}
	return store.Join{Entrant: id, Name: cleanName(name)}, nil
}

// Admit stores entries that have waited in an inbox. Like the members of a linked set, they count until the draw starts.
func (s *Service) Admit(ctx context.Context, ref string, joins []store.Join) error {
	return s.admit(ctx, ref, joins, func(l store.Lottery) error {
		l.DrawAt = store.Time{}
		return TakesEntries(l)
	})
}

// admit stores entries durably, all or none, if the lottery is open. Joining twice is one entry.
func (s *Service) admit(ctx context.Context, ref string, joins []store.Join, open func(store.Lottery) error) error {
	_, err := s.edit(ctx, ref, func(ctx context.Context, l *store.Lottery) error {
		lists, err := s.Store.Lists(ctx, l.ID)
		entrants := l.Joined + int64(len(joins))
		tickets := entrants
		for _, list := range lists {
			entrants, tickets = entrants+list.Added, tickets+list.Tickets
		}
		if err := cmp.Or(err, open(*l), withinLimits(entrants, tickets)); err != nil {
			return err
		}
		for i := range joins {
			joins[i].LotteryID = l.ID
		}
		return s.Store.AddJoins(ctx, l.ID, joins)
	})
	return err
}

// joinQueue gathers the joins that arrive during one commit into the next.
type joinQueue struct {
	mu      sync.Mutex
	waiting map[string]*joinBatch // by lottery
	turn    sync.Mutex
}

type joinBatch struct {
	joins []store.Join
	done  chan struct{}
	err   error
}

// Join stores an entry, unless entries have closed. Concurrent callers share commits.
func (s *Service) Join(ctx context.Context, ref string, join store.Join) error {
	q := &s.joins
	q.mu.Lock()
	batch, follower := q.waiting[ref]
	if !follower {
		if q.waiting == nil {
			q.waiting = map[string]*joinBatch{}
		}
		batch = &joinBatch{done: make(chan struct{})}
		q.waiting[ref] = batch
	}
	batch.joins = append(batch.joins, join)
	q.mu.Unlock()
	if follower {
		<-batch.done
		return batch.err
	}

	defer close(batch.done)
	q.turn.Lock()
	defer q.turn.Unlock()
	q.mu.Lock()
	delete(q.waiting, ref)
	q.mu.Unlock()
	batch.err = s.admit(ctx, ref, batch.joins, TakesEntries)
	return batch.err
}
