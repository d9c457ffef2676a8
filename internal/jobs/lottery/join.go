package lottery

import (
	"cmp"
	"context"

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

// Join stores an entry, unless entries have closed. Concurrent callers share commits.
func (s *Service) Join(ctx context.Context, ref string, join store.Join) error {
	return s.joins.add(ref, join, func(joins []store.Join) error { return s.enter(ctx, ref, joins) })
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
