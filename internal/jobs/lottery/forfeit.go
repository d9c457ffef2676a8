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
	Next *store.Place // nil if no reserve is left who may win
	// PassedOver says, by position, why a reserve may no longer win.
	PassedOver map[int]message.Message
}

// Position is that of the next reserve, or 0.
func (s Succession) Position() int {
	if s.Next == nil {
		return 0
	}
	return s.Next.Position
}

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
		} else if succession.Next == nil {
			succession.Next = &reserve
		}
	}
	return succession, nil
}

// Forfeiture asks for a winner's prize to go to the next reserve.
type Forfeiture struct {
	Position  int    `json:"position"`
	Reason    string `json:"reason"`
	Successor *int   `json:"successor,omitempty" doc:"The lottery's next_reserve as you saw it, or 0 for none. If it has changed, nothing is done."`
}

// Forfeit takes the prize from a winner and gives it to the next reserve who may win, if one is left.
func (s *Service) Forfeit(ctx context.Context, by access.Actor, ref string, f Forfeiture) error {
	if err := words.Line("reason", "lottery.the_reason", &f.Reason); err != nil {
		return err
	}
	var successor *store.Place
	l, err := s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) (err error) {
		successor, err = s.forfeit(tx, by, *l, f)
		return err
	})
	if err != nil || l.SetKey == "" || successor == nil {
		return err
	}
	// A reserve who now wins leaves the set as the others did. Only that one: the others may have entered again since.
	if err := s.leaveSet(ctx, l, []store.Place{*successor}, redisops.Always); err != nil {
		return problem.New(problem.Unavailable, "lottery.reserve_still_in_set", l.SetKey, err)
	}
	return nil
}

// forfeit returns the reserve who now wins, if any.
func (s *Service) forfeit(tx store.Tx, by access.Actor, l store.Lottery, f Forfeiture) (*store.Place, error) {
	if err := CheckHasRecord(l); err != nil {
		return nil, err
	}
	if err := s.db.Lock(tx, "lotteries"); err != nil { // so that no other lottery gets its winners meanwhile
		return nil, err
	}
	places, err := s.db.Places(tx, l.ID)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(Winners(places), func(p store.Place) bool { return p.Position == f.Position }) {
		return nil, problem.New(problem.Conflict, "lottery.holds_no_prize", f.Position)
	}
	succession, err := s.Succession(tx, l, places)
	if err != nil {
		return nil, err
	}
	if f.Successor != nil && *f.Successor != succession.Position() {
		return nil, problem.New(problem.Conflict, "lottery.other_successor")
	}
	loser, outcome := places[f.Position-1], message.New("lottery.forfeit_to_nobody")
	loser.ForfeitedAt, loser.ForfeitedBy, loser.Reason = store.Now(), by.Name, f.Reason
	if err := s.db.SavePlace(tx, loser); err != nil {
		return nil, err
	}
	if next := succession.Next; next != nil {
		next.Tier, next.Replaces = loser.Tier, f.Position
		outcome = message.New("lottery.forfeit_to_number", next.Position)
		if err := s.db.SavePlace(tx, *next); err != nil {
			return nil, err
		}
	}
	return succession.Next, s.db.Audit(tx, by, l.ID, "lottery.audit_forfeit", f.Position, l.Name, outcome)
}
