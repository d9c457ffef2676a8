package lottery

import (
	"cmp"
	"context"
	"slices"

	"steward/internal/fair"
	"steward/internal/problem"
	"steward/internal/store"
)

// A headcount is how many entrants and tickets a lottery has stored, with each entrant counted once however many lists
// they are on. Counting means reading every list, so it is done as lists come and go, and kept. Later joins are added to it.
type headcount struct {
	Lists    []string `json:"lists"`           // the ids of those counted
	Joined   int64    `json:"joined"`          // how many had joined by then
	Extra    int64    `json:"extra,omitempty"` // the tickets that they held beyond one each
	Entrants int64    `json:"entrants"`
	Tickets  int64    `json:"tickets"`
	// Region is the one that phone numbers were compared in, and LookAlikes what that comparison found.
	Region     string       `json:"region,omitempty"`
	LookAlikes []LookAlikes `json:"look_alikes,omitempty"`
}

func headcountOf(l store.Lottery) store.Blob { return store.Blob{Owner: l.ID, Name: "headcount"} }

// sumOf is the most that a headcount can come to.
func sumOf(l store.Lottery, lists []store.EntrantList) headcount {
	sum := headcount{Joined: l.Joined, Extra: l.ExtraTickets, Entrants: l.Joined, Tickets: l.Joined + l.ExtraTickets}
	sum.Region = cmp.Or(l.Region, RegionOf(l.Zone))
	for _, list := range lists {
		sum.Lists = append(sum.Lists, list.ID)
		sum.Entrants += list.Entrants
		sum.Tickets += list.Tickets
	}
	slices.Sort(sum.Lists)
	return sum
}

// keptHeadcount returns the stored count if it is of just these lists, and otherwise their sum.
func (s *Service) keptHeadcount(ctx context.Context, l store.Lottery, lists []store.EntrantList) (count headcount, kept bool, err error) {
	sum := sumOf(l, lists)
	if len(lists) == 0 {
		return sum, true, nil
	}
	chunk, err := s.db.Chunk(ctx, headcountOf(l), 0)
	if problem.Is(err, problem.NotFound) {
		return sum, false, nil
	}
	if err != nil {
		return sum, false, err
	}
	if err := store.Doc(chunk.Data).Decode(&count); err != nil || !slices.Equal(count.Lists, sum.Lists) || count.Region != sum.Region {
		return sum, false, err
	}
	count.Entrants += l.Joined - count.Joined
	count.Tickets += l.Joined - count.Joined + l.ExtraTickets - count.Extra
	return count, true, nil
}

func (s *Service) keepHeadcount(ctx context.Context, l store.Lottery, count headcount) error {
	doc, err := store.NewDoc(count)
	if err != nil {
		return err
	}
	return s.db.PutChunk(ctx, headcountOf(l), 0, []byte(doc))
}

// recount reads some lists and the joins, a little at a time.
func (s *Service) recount(ctx context.Context, l store.Lottery, lists []store.EntrantList) (headcount, error) {
	count := sumOf(l, lists)
	count.Entrants, count.Tickets = 0, 0
	everyone := s.stored(ctx, l, lists)
	found, merger, err := everyone.unite(MatcherFor(l))
	if err != nil {
		return count, err
	}
	count.LookAlikes = found.alike
	for some, err := range everyone.all {
		if err != nil {
			return count, err
		}
		some = merger.apply(some)
		count.Entrants += int64(len(some))
		count.Tickets += fair.List{Entrants: some}.Tickets()
	}
	return count, nil
}

// checkRoomFor refuses more joins if they would take a locked lottery past its limits.
func (s *Service) checkRoomFor(ctx context.Context, l store.Lottery, more []store.Join) error {
	joins, tickets := int64(len(more)), int64(0)
	for _, join := range more {
		tickets += join.Weight
	}
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return err
	}
	if sum := sumOf(l, lists); withinLimits(sum.Entrants+joins, sum.Tickets+tickets) == nil {
		return nil
	}
	count, kept, err := s.keptHeadcount(ctx, l, lists)
	if err != nil {
		return err
	}
	if !kept { // two lists were added at once, or the lottery is from before counts were kept
		if count, err = s.recount(ctx, l, lists); err != nil {
			return err
		}
		if err := s.keepHeadcount(ctx, l, count); err != nil {
			return err
		}
	}
	return withinLimits(count.Entrants+joins, count.Tickets+tickets)
}
