package lottery

import (
	"context"
	"errors"
	"slices"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/keyname"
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
	l.Zone, l.Region = rules.Zone, rules.Region
	err := s.carryOver(ctx, by, source, &l, create)
	if err == nil {
		return l, nil
	}
	ctx = context.WithoutCancel(ctx)
	if _, missing := s.db.Lottery(ctx, l.ID); problem.Is(missing, problem.NotFound) {
		err = errors.Join(err, s.db.EraseBulk(ctx, l.ID))
	}
	return l, err
}

// carryOver writes the entrants in short steps, and then creates their lottery, so that it is never open without them.
// It leaves out the copy of a linked set, which the next draw reads for itself.
func (s *Service) carryOver(ctx context.Context, by access.Actor, source store.Lottery, l *store.Lottery, create func(store.Tx) error) error {
	release, err := s.ReserveImport(ctx, source, 0)
	if err != nil {
		return err
	}
	defer release()
	if err := s.copyJoins(ctx, source, l); err != nil {
		return err
	}
	lists, err := s.db.Lists(ctx, source.ID)
	if err != nil {
		return err
	}
	var listed []fair.Entrant
	for _, list := range slices.DeleteFunc(lists, func(list store.EntrantList) bool { return list.FromSet }) {
		entrants, err := gather(s.listed(ctx, list))
		if err != nil {
			return err
		}
		listed = union(listed, entrants)
	}
	if len(listed) == 0 {
		return s.db.Tx(ctx, create)
	}
	entries := func(yield func(Entry, error) bool) {
		for i, e := range listed {
			if !yield(Entry{Row: i + 1, Entrant: e}, nil) {
				return
			}
		}
	}
	name := message.New("lottery.carried_over", source.Name)
	_, err = s.Import(ctx, by, *l, name, entries, func(ctx context.Context, _ store.EntrantList, addList func(store.Tx) error) error {
		return s.db.Tx(ctx, func(tx store.Tx) error {
			if err := create(tx); err != nil {
				return err
			}
			return addList(tx)
		})
	})
	return err
}

// copyJoins takes each sign-up's consent along with it.
func (s *Service) copyJoins(ctx context.Context, source store.Lottery, l *store.Lottery) error {
	const perStep = 2000
	for after := keyname.Name(""); ; {
		joins, err := s.db.Joins(ctx, source.ID, after, perStep)
		if err != nil {
			return err
		}
		if len(joins) == 0 {
			return s.copySignUps(ctx, source, *l)
		}
		for i, join := range joins {
			joins[i].LotteryID, after = l.ID, join.Entrant
			l.Joined++
			l.ExtraTickets += join.Weight - 1
		}
		if err := s.db.Tx(ctx, func(tx store.Tx) error { return s.db.AddJoins(tx, l.ID, joins) }); err != nil {
			return err
		}
	}
}

// copySignUps leaves out those that came after the joins were copied, since a consent with no entry would keep its owner from entering.
func (s *Service) copySignUps(ctx context.Context, source, l store.Lottery) error {
	for after := keyname.Name(""); ; {
		some, err := s.db.SignUps(ctx, source.ID, after)
		if len(some) == 0 {
			return err
		}
		entrants := make([]keyname.Name, len(some))
		for i, entry := range some {
			some[i].LotteryID, entrants[i], after = l.ID, entry.Entrant, entry.Person
		}
		joined, err := s.db.HaveJoined(ctx, l.ID, entrants)
		if err != nil {
			return err
		}
		some = slices.DeleteFunc(some, func(entry store.SignUp) bool { return !joined[entry.Entrant] })
		if err := s.db.Tx(ctx, func(tx store.Tx) error { return s.db.AddSignUps(tx, some) }); err != nil {
			return err
		}
	}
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
	return s.db.CopyCampaign(tx, source.ID, l.ID, c.CarryOver)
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
