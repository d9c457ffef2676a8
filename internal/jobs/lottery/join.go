package lottery

import (
	"context"
	"sync"

	"steward/internal/problem"
	"steward/internal/store"
)

// NewJoin checks one entry.
func NewJoin(entrant, name string) (store.Join, error) {
	id, fault := CleanID(entrant)
	if fault != "" {
		return store.Join{}, problem.Field("entrant", "lottery.bad_entrant", fault)
	}
	return store.Join{Entrant: id, Name: cleanName(name)}, nil
}

// addJoins stores entries, all or none, in a locked lottery. Joining twice is one entry.
func (s *Service) addJoins(ctx context.Context, l store.Lottery, joins []store.Join) error {
	if err := s.checkRoomFor(ctx, l, int64(len(joins))); err != nil {
		return err
	}
	for i := range joins {
		joins[i].LotteryID = l.ID
	}
	return s.Store.AddJoins(ctx, l.ID, joins)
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
	_, batch.err = s.edit(ctx, ref, func(ctx context.Context, l *store.Lottery) error {
		if err := CheckTakesEntries(*l); err != nil {
			return err
		}
		return s.addJoins(ctx, *l, batch.joins)
	})
	return batch.err
}
