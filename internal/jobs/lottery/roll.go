package lottery

import (
	"context"
	"slices"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/store"
)

// A Roll is the list that a draw would use, and who is left out of it.
type Roll struct {
	fair.List
	Review Review

	// spellings has all the ids of those who entered under several.
	spellings map[keyname.Name][]keyname.Name
}

// Current returns the roll that a draw would use if it started now.
func (s *Service) Current(ctx context.Context, l store.Lottery) (Roll, error) {
	bars, err := s.bars(ctx, l)
	if err != nil {
		return Roll{}, err
	}
	entrants, entered, err := s.everyone(ctx, l)
	if err != nil {
		return Roll{}, err
	}
	m := MatcherFor(l)
	found, merger, err := entered.unite(m)
	if err != nil {
		return Roll{}, err
	}
	roll := Roll{Prizes: l.Prizes, Reserves: l.Reserves, Excluded: []keyname.Name{}, Entrants: merger.apply(entrants), spellings: merger.spellings}
	roll.Review.Excluded, roll.Review.Unmatched = m.exclude(roll.Entrants, bars)
	for _, exclusion := range roll.Review.Excluded {
		roll.Excluded = append(roll.Excluded, exclusion.Entrant)
	}
	for _, alike := range found.alike {
		alike.IDs = slices.DeleteFunc(alike.IDs, func(id keyname.Name) bool {
			_, excluded := slices.BinarySearch(roll.Excluded, id)
			return excluded
		})
		if len(alike.IDs) > 1 {
			roll.Review.LookAlikes = append(roll.Review.LookAlikes, alike)
		}
	}
	ahead := roll.Excluded // both are in byte order
	roll.Entrants = slices.DeleteFunc(roll.Entrants, func(e fair.Entrant) bool {
		if len(ahead) == 0 || ahead[0] != e.ID {
			return false
		}
		ahead = ahead[1:]
		return true
	})
	return roll, withinLimits(int64(len(roll.Entrants)), roll.Tickets())
}

// everyone reads a lottery's whole field into memory, with the linked set as it is now unless that has been copied.
func (s *Service) everyone(ctx context.Context, l store.Lottery) ([]fair.Entrant, field, error) {
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return nil, field{}, err
	}
	f := s.stored(ctx, l, lists)
	entrants, err := gather(f.all)
	if err != nil {
		return nil, f, err
	}
	if l.State == store.Open {
		members, err := s.readSet(ctx, l)
		if err != nil {
			return nil, f, err
		}
		entrants, f.members = union(entrants, members), inOneBatch(members)
	}
	f.all, f.most = inOneBatch(entrants), int64(len(entrants))
	return entrants, f, nil
}
