package lottery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"steward/internal/fair"
	"steward/internal/store"
)

// Tally is how many could win an undrawn lottery.
type Tally struct {
	Entrants int64 `json:"entrants"`
	Exact    bool  `json:"exact" doc:"If not, nobody is excluded, and the count is before those who entered twice are merged."`
	Tickets  int64 `json:"tickets"`
	Excluded int   `json:"excluded"`
	InSet    int64 `json:"in_set"`

	Review Review `json:"-"`
}

// Tally counts a lottery exactly, unless it is large and excludes nobody. Then it adds up the sizes of its sources.
func (s *Service) Tally(ctx context.Context, l store.Lottery) (t Tally, err error) {
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return t, err
	}
	stored, kept, err := s.keptHeadcount(ctx, l, lists)
	if err != nil {
		return t, err
	}
	if l.SetKey != "" && l.State == store.Open {
		t.InSet, err = s.SetSize(ctx, l)
	}
	t.Entrants, t.Tickets = stored.Entrants+t.InSet, stored.Tickets+t.InSet
	if err != nil {
		return t, err
	}
	if t.Entrants <= int64(2000+3*fair.Awards(l.Prizes)) {
		return s.count(ctx, l, t)
	}
	bars, err := s.bars(ctx, l)
	if err != nil || len(bars) == 0 {
		t.Exact = kept && l.Joined == 0 && t.InSet == 0
		t.Review.LookAlikes = stored.LookAlikes
		return t, err
	}
	return s.countLarge(ctx, l, t, sha256.Sum256(fmt.Appendf(nil, "%q %d %v %d %#v", l.ID, l.Revision, stored, t.InSet, bars)))
}

// count makes a tally exact.
func (s *Service) count(ctx context.Context, l store.Lottery, t Tally) (Tally, error) {
	roll, err := s.Current(ctx, l)
	if err != nil {
		return t, err
	}
	return Tally{
		Entrants: int64(len(roll.Entrants)), Tickets: roll.Tickets(), Excluded: len(roll.Excluded), Exact: true, InSet: t.InSet, Review: roll.Review,
	}, nil
}

// countLarge keeps its answer for a minute, under a digest of all that the answer rests on.
func (s *Service) countLarge(ctx context.Context, l store.Lottery, t Tally, digest [sha256.Size]byte) (Tally, error) {
	if known, ok := s.tallies.Load(digest); ok {
		return known.(Tally), nil
	}
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return t, err
	}
	defer release()
	if t, err = s.count(ctx, l, t); err != nil {
		return t, err
	}
	s.tallies.Store(digest, t)
	time.AfterFunc(time.Minute, func() { s.tallies.Delete(digest) })
	return t, nil
}
