package lottery

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/words"
)

// Succession is who would get the next prize that is forfeited.
type Succession struct {
	eligible []store.Place // the reserves who may win, in order
	// PassedOver says, by position, why a reserve may no longer win.
	PassedOver map[int]message.Message
}

// Next is nil if no reserve is left who may win.
func (s Succession) Next() *store.Place {
	if len(s.eligible) == 0 {
		return nil
	}
	return &s.eligible[0]
}

// Position is that of the next reserve, or 0.
func (s Succession) Position() int { return firstPosition(s.eligible) }

// Succession passes over the reserves who have since won a lottery that excludes this one's winners, or whose winners it excludes.
func (s *Service) Succession(ctx context.Context, l store.Lottery, places []store.Place) (Succession, error) {
	reserves := NewStanding(l, places).Reserves
	if len(reserves) == 0 {
		return Succession{}, nil
	}
	bars, err := s.earlierWinners(ctx, l)
	if err != nil {
		return Succession{}, err
	}
	later, err := s.db.LotteriesExcluding(ctx, l)
	if err != nil {
		return Succession{}, err
	}
	for _, other := range later {
		winners, err := s.barsForWinners(ctx, other)
		if err != nil {
			return Succession{}, err
		}
		bars = append(bars, winners...)
	}
	m, succession := MatcherFor(l), Succession{PassedOver: map[int]message.Message{}}
	entrants := make([]fair.Entrant, len(reserves))
	for i, reserve := range reserves {
		entrants[i].ID = reserve.Entrant
	}
	excluded, _ := m.exclude(entrants, bars) // in the same order
	for _, reserve := range reserves {
		if len(excluded) > 0 && excluded[0].Entrant == reserve.Entrant && reserve.Entrant != "" {
			succession.PassedOver[reserve.Position] = excluded[0].Reason
			excluded = excluded[1:]
		} else {
			succession.eligible = append(succession.eligible, reserve)
		}
	}
	return succession, nil
}

// Forfeiture asks for a winner's prize to go to the next reserve.
type Forfeiture struct {
	Position  int    `json:"position"`
	Reason    string `json:"reason"`
	Successor *int   `json:"successor,omitempty" doc:"The lottery's next_reserve as you saw it, or 0 for none. If it has changed, nothing is done."`
	Unclaimed bool   `json:"unclaimed,omitempty" doc:"Do nothing if the winner has claimed the prize."`
}

// Forfeit takes the prize from a winner and gives it to the next reserve who may win, if one is left.
func (s *Service) Forfeit(ctx context.Context, by access.Actor, ref string, f Forfeiture) error {
	if err := words.Line("reason", "lottery.the_reason", &f.Reason); err != nil {
		return err
	}
	var drawn store.Lottery
	var successors []store.Place
	err := s.editResult(ctx, ref, func(tx store.Tx, l store.Lottery, places []store.Place) (err error) {
		if f.Position < 1 || f.Position > len(places) || !places[f.Position-1].HoldsPrize() {
			return problem.New(problem.Conflict, "lottery.holds_no_prize", f.Position)
		}
		drawn = l
		loser := places[f.Position-1]
		if f.Unclaimed && !loser.ClaimedAt.IsZero() {
			return problem.New(problem.Conflict, "lottery.claimed_meanwhile")
		}
		loser.Reason = f.Reason
		if successors, err = s.passOn(tx, by, l, places, []store.Place{loser}); err != nil {
			return err
		}
		if f.Successor != nil && *f.Successor != firstPosition(successors) {
			return problem.New(problem.Conflict, "lottery.other_successor")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.takeFromSet(ctx, drawn, successors)
}

func firstPosition(places []store.Place) int {
	if len(places) == 0 {
		return 0
	}
	return places[0].Position
}

// takeFromSet has the reserves who now win leave the set as the others did. Only those: the others may have entered again since.
func (s *Service) takeFromSet(ctx context.Context, l store.Lottery, successors []store.Place) error {
	if l.SetKey == "" || len(successors) == 0 {
		return nil
	}
	if err := s.leaveSet(ctx, l, successors, redisops.Always); err != nil {
		return problem.New(problem.Unavailable, "lottery.reserve_still_in_set", l.SetKey, err)
	}
	return nil
}

// passOn gives the prizes of some winners, who have their reasons, to the next reserves. It returns those who now win.
func (s *Service) passOn(tx store.Tx, by access.Actor, l store.Lottery, places, losers []store.Place) ([]store.Place, error) {
	if err := s.checkWinnersMayChange(tx, l); err != nil {
		return nil, err
	}
	succession, err := s.Succession(tx, l, places)
	if err != nil {
		return nil, err
	}
	successors := succession.eligible[:min(len(losers), len(succession.eligible))]
	for i := range losers {
		loser, outcome := &losers[i], message.New("lottery.forfeit_to_nobody")
		loser.ForfeitedAt, loser.ForfeitedBy = store.Now(), by.Name
		if err := s.stopClock(tx, loser); err != nil {
			return nil, err
		}
		if i < len(successors) {
			successors[i].Tier, successors[i].Replaces = loser.Tier, loser.Position
			outcome = message.New("lottery.forfeit_to_number", successors[i].Position)
		}
		if err := s.db.Audit(tx, by, l.ID, "lottery.audit_forfeit", loser.Position, l.Name, message.Join("common.aside", outcome, loser.Lapse)); err != nil {
			return nil, err
		}
	}
	if err := s.db.SavePlaces(tx, slices.Concat(losers, successors)...); err != nil {
		return nil, err
	}
	// Once winners have been mailed, so are those who follow them. Otherwise an unclaimed prize would stop at the first reserve.
	if l.MailWinners || slices.ContainsFunc(places, func(p store.Place) bool { return p.Mail != "" }) {
		return successors, s.mailWinners(tx, l, mailable(l, successors))
	}
	return successors, nil
}

// checkWinnersMayChange also keeps any other lottery from getting its winners until the transaction ends.
func (s *Service) checkWinnersMayChange(tx store.Tx, l store.Lottery) error {
	if err := s.db.Lock(tx, "lotteries"); err != nil {
		return err
	}
	undrawn, err := s.db.UndrawnLotteries(tx)
	for _, other := range undrawn {
		if other.Commitment != "" && slices.Contains(other.ExcludeWinnersOf, l.ID) {
			return problem.New(problem.Unavailable, "lottery.other_is_drawing")
		}
	}
	return err
}
