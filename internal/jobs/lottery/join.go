package lottery

import (
	"cmp"
	"context"
	"sync"

	"steward/internal/fair"
	"steward/internal/problem"
	"steward/internal/store"
)

// NewJoin checks one entry. With no weight it holds one ticket.
func NewJoin(entrant, name string, weight *int64) (store.Join, error) {
	id, fault := CleanID(entrant)
	if fault != "" {
		return store.Join{}, problem.Field("entrant", "lottery.bad_entrant", fault)
	}
	tickets := *cmp.Or(weight, new(int64(1)))
	if tickets < 1 || tickets > fair.MaxTickets {
		return store.Join{}, problem.Field("weight", "lottery.bad_join_weight", fair.MaxTickets)
	}
	return store.Join{Entrant: id, Name: cleanName(name), Weight: tickets}, nil
}

// addJoins stores entries, all or none, in a locked lottery. Joining twice is one entry.
func (s *Service) addJoins(ctx context.Context, l store.Lottery, joins []store.Join) error {
	if err := s.checkRoomFor(ctx, l, joins); err != nil {
		return err
	}
	for i := range joins {
		joins[i].LotteryID = l.ID
	}
	return s.db.AddJoins(ctx, l.ID, joins)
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
	} else {
		s.lead(ctx, ref, batch)
	}
	if problem.Is(batch.err, problem.TooLarge) && len(batch.joins) > 1 { // another's weight may be what did not fit
		return s.enter(ctx, ref, []store.Join{join})
	}
	return batch.err
}

// lead commits a batch once the one before it is done.
func (s *Service) lead(ctx context.Context, ref string, batch *joinBatch) {
	q := &s.joins

	defer close(batch.done)
	q.turn.Lock()
	defer q.turn.Unlock()
	q.mu.Lock()
	delete(q.waiting, ref)
	q.mu.Unlock()
	batch.err = s.enter(ctx, ref, batch.joins)
}

func (s *Service) enter(ctx context.Context, ref string, joins []store.Join) error {
	_, err := s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if err := CheckTakesEntries(*l); err != nil {
			return err
		}
		return s.addJoins(tx, *l, joins)
	})
	return err
}
