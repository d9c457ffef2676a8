package lottery

import (
	"context"
	"iter"
	"slices"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// Copying is what a copy takes from its source, besides the picture and the entrants who were removed.
type Copying struct {
	CarryOver      bool `json:"carry_over,omitempty" doc:"Start with the source's entrants, but for those of a linked set."`
	ExcludeWinners bool `json:"exclude_winners,omitempty" doc:"Of the source, besides those that its rules exclude."`
	KeepAddress    bool `json:"keep_address,omitempty" doc:"Take over the public address of the source, which must be drawn and gets another."`
}

// Copy makes a lottery from another, with rules that began as RulesForCopy. It has a seed of its own.
func (s *Service) Copy(ctx context.Context, by access.Actor, ref string, rules Rules, c Copying) (store.Lottery, error) {
	source, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return store.Lottery{}, err
	}
	if c.ExcludeWinners && !slices.Contains(rules.ExcludeWinnersOf, source.ID) {
		rules.ExcludeWinnersOf = append(slices.Clip(rules.ExcludeWinnersOf), source.ID)
	}
	return s.copy(ctx, by, source, newLottery(), rules, c)
}

func (s *Service) copy(ctx context.Context, by access.Actor, source, l store.Lottery, rules Rules, c Copying) (store.Lottery, error) {
	create := func(tx store.Tx) error { return s.createCopy(tx, by, source.ID, &l, rules, c) }
	if !c.CarryOver {
		err := s.db.Tx(ctx, create)
		return l, err
	}
	release, err := s.ReserveImport(ctx, source, 0)
	if err != nil {
		return l, err
	}
	defer release()
	entries, err := s.toCarryOver(ctx, source)
	if err != nil {
		return l, err
	}
	l.Zone, l.Region = rules.Zone, rules.Region
	name := message.New("lottery.carried_over", source.Name)
	_, err = s.Import(ctx, by, l, name, entries, func(ctx context.Context, _ store.EntrantList, addList func(store.Tx) error) error {
		return s.db.Tx(ctx, func(tx store.Tx) error {
			if err := create(tx); err != nil {
				return err
			}
			return addList(tx)
		})
	})
	return l, err
}

// toCarryOver leaves out the copy of a linked set, which the next draw reads for itself.
func (s *Service) toCarryOver(ctx context.Context, source store.Lottery) (iter.Seq2[Entry, error], error) {
	if !source.ErasedAt.IsZero() {
		return nil, problem.Field("carry_over", "lottery.data_erased")
	}
	lists, err := s.db.Lists(ctx, source.ID)
	if err != nil {
		return nil, err
	}
	lists = slices.DeleteFunc(lists, func(list store.EntrantList) bool { return list.FromSet })
	entrants, err := gather(s.stored(ctx, source, lists).people(MatcherFor(source)))
	return func(yield func(Entry, error) bool) {
		for i, e := range entrants {
			if !yield(Entry{Row: i + 1, Entrant: e}, nil) {
				return
			}
		}
	}, err
}

func (s *Service) createCopy(tx store.Tx, by access.Actor, sourceID string, l *store.Lottery, rules Rules, c Copying) error {
	source, err := s.db.LockLottery(tx, sourceID)
	if err != nil {
		return err
	}
	if c.CarryOver && !source.ErasedAt.IsZero() {
		return problem.Field("carry_over", "lottery.data_erased")
	}
	l.Language, l.PictureID = source.Language, source.PictureID
	if c.KeepAddress {
		if err := s.handAddressOn(tx, source, l); err != nil {
			return err
		}
	}
	if err := s.create(tx, by, l, rules); err != nil {
		return err
	}
	return s.db.CopyPictureAndRemovals(tx, source.ID, l.ID)
}

// handAddressOn gives a locked lottery's public address to its next round.
func (s *Service) handAddressOn(tx store.Tx, source store.Lottery, next *store.Lottery) error {
	_, taken, err := s.Neighbours(tx, source)
	switch {
	case err != nil:
		return err
	case source.State != store.Drawn:
		return problem.Field("keep_address", "lottery.address_in_use")
	case taken.ID != "":
		return problem.Field("keep_address", "lottery.address_taken", taken.Name)
	}
	next.Previous, next.PublicToken, next.Public = source.ID, source.PublicToken, source.Public
	if next.Public {
		next.PublishedAt = store.Now()
	}
	source.PublicToken = newToken()
	source.RepeatAt, source.RepeatFault = store.Time{}, ""
	return s.db.SaveLottery(tx, source)
}
