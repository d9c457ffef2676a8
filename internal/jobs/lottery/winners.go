package lottery

import (
	"context"
	"slices"
	"strconv"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/words"
)

// Winners returns those who hold a prize now, in prize order.
func Winners(places []store.Place) []store.Place {
	winners := slices.DeleteFunc(slices.Clone(places), func(p store.Place) bool { return p.Tier == 0 || !p.ForfeitedAt.IsZero() })
	slices.SortStableFunc(winners, func(a, b store.Place) int { return a.Tier - b.Tier })
	return winners
}

// Standing is a drawn lottery's result after any forfeits.
type Standing struct {
	Tiers    []Tier
	Reserves []store.Place // still waiting, next first
	Forfeits []Forfeit
}

// Tier is a prize and its winners.
type Tier struct {
	store.Prize
	Winners []store.Place
}

// Unawarded is how many of the tier's prizes have no winner.
func (t Tier) Unawarded() int { return t.Quantity - len(t.Winners) }

// Forfeit is a place that was given up.
type Forfeit struct {
	store.Place
	Prize     string
	Successor *store.Place // nil if no reserve was left
}

// NewStanding arranges a lottery's places.
func NewStanding(l store.Lottery, places []store.Place) Standing {
	var s Standing
	for _, prize := range l.Prizes {
		s.Tiers = append(s.Tiers, Tier{Prize: prize})
	}
	successors := map[int]*store.Place{}
	for i, p := range places {
		if p.Replaces > 0 {
			successors[p.Replaces] = &places[i]
		}
	}
	for _, p := range places {
		switch {
		case p.Tier == 0:
			s.Reserves = append(s.Reserves, p)
		case p.ForfeitedAt.IsZero():
			s.Tiers[p.Tier-1].Winners = append(s.Tiers[p.Tier-1].Winners, p)
		default:
			s.Forfeits = append(s.Forfeits, Forfeit{Place: p, Prize: l.Prizes[p.Tier-1].Name, Successor: successors[p.Position]})
		}
	}
	slices.SortStableFunc(s.Forfeits, func(a, b Forfeit) int { return a.ForfeitedAt.Compare(b.ForfeitedAt.Time) })
	return s
}

// Rows returns a lottery's places as a table with a header, for export.
func Rows(l store.Lottery, places []store.Place, language *message.Language) [][]string {
	rows := [][]string{language.SayEach("lottery.prize", "lottery.entrant", "common.name", "common.status", "lottery.order", "lottery.note")}
	add := func(p store.Place, prize string, status, note message.Message) {
		rows = append(rows, []string{prize, p.Entrant.String(), p.Name, language.Say(status), strconv.Itoa(p.Position), language.Say(note)})
	}
	for _, p := range Winners(places) {
		var note message.Message
		if p.Replaces > 0 {
			note = message.New("lottery.replaces", strconv.Itoa(p.Replaces))
		}
		add(p, l.Prizes[p.Tier-1].Name, "lottery.winner", note)
	}
	standing := NewStanding(l, places)
	for _, p := range standing.Reserves {
		add(p, "", "lottery.reserve", "")
	}
	for _, f := range standing.Forfeits {
		add(f.Place, f.Prize, "lottery.forfeited", message.New("lottery.forfeit_note", f.Reason, f.ForfeitedBy, calendar.In(f.ForfeitedAt.Time, l.Zone)))
	}
	return rows
}

// Forfeit takes the prize from the winner at a position and gives it to the next reserve, if one is left.
func (s *Service) Forfeit(ctx context.Context, by access.Actor, ref string, position int, reason string) error {
	if err := words.Line("reason", "lottery.the_reason", &reason); err != nil {
		return err
	}
	l, err := s.edit(ctx, ref, func(ctx context.Context, l *store.Lottery) error {
		places, err := s.Store.Places(ctx, l.ID)
		if err != nil {
			return err
		}
		if err := CheckHasRecord(*l); err != nil {
			return err
		}
		if position < 1 || position > len(places) || places[position-1].Tier == 0 || !places[position-1].ForfeitedAt.IsZero() {
			return problem.New(problem.Conflict, "lottery.holds_no_prize", position)
		}
		loser, outcome := places[position-1], message.New("lottery.forfeit_to_nobody")
		loser.ForfeitedAt, loser.ForfeitedBy, loser.Reason = store.Now(), by.Name, reason
		if next := slices.IndexFunc(places, func(p store.Place) bool { return p.Tier == 0 }); next >= 0 {
			places[next].Tier, places[next].Replaces = loser.Tier, position
			outcome = message.New("lottery.forfeit_to_number", next+1)
			if err := s.Store.SavePlace(ctx, places[next]); err != nil {
				return err
			}
		}
		if err := s.Store.SavePlace(ctx, loser); err != nil {
			return err
		}
		return s.Store.Audit(ctx, by, l.ID, "lottery.audit_forfeit", position, l.Name, outcome)
	})
	if err != nil || l.SetKey == "" {
		return err
	}
	// A reserve who now wins leaves the set as the others did. Only that one: the others may have entered again since.
	places, err := s.Store.Places(ctx, l.ID)
	if err == nil {
		err = s.leaveSet(ctx, l, slices.DeleteFunc(places, func(p store.Place) bool { return p.Replaces != position }), redisops.Always)
	}
	if err != nil {
		return problem.New(problem.Unavailable, "lottery.reserve_still_in_set", l.SetKey, err)
	}
	return nil
}

func (s *Service) leaveSet(ctx context.Context, l store.Lottery, places []store.Place, may func() error) error {
	client, err := s.Runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return err
	}
	change := redisops.SetChange{Key: string(l.SetKey), Remove: true}
	for _, p := range places {
		change.Members = append(change.Members, string(p.Entrant))
	}
	return client.Steadily(ctx, func(nodes redisops.Nodes) error {
		if err := nodes.Writable(); err != nil {
			return err
		}
		_, err := client.ChangeSets(ctx, []redisops.SetChange{change}, may)
		return err
	})
}

// Result is what a draw's run reports.
type Result struct {
	Lottery   string  `json:"lottery"`
	Entrants  int64   `json:"entrants" public:"true"`
	Left      int64   `json:"left" public:"true" doc:"In the linked set after the draw, or else entrants who did not win."`
	Unawarded int     `json:"unawarded" public:"true"`
	Winners   []Award `json:"winners" doc:"In prize order, as drawn."`
	Reserves  []Award `json:"reserves,omitempty"`
	SeedHash  string  `json:"seed_sha256"`
	ListHash  string  `json:"list_sha256"`
	Record    string  `json:"record_sha256"`
}

// Award is a winner or a reserve.
type Award struct {
	Prize   string       `json:"prize,omitempty"`
	Entrant keyname.Name `json:"entrant"`
	Name    string       `json:"name,omitempty"`
}

// Settle takes a drawn lottery's winners out of its set, as a plain SPOP would have, and returns the result. It is safe to repeat.
func (s *Service) Settle(ctx context.Context, id string, may func() error) (Result, error) {
	l, err := s.Recorded(ctx, id)
	if err != nil {
		return Result{}, err
	}
	places, err := s.Store.Places(ctx, l.ID)
	if err != nil {
		return Result{}, err
	}
	r := Result{Lottery: l.ID, Entrants: l.Entrants, SeedHash: fair.SeedHash(l.Seed), ListHash: l.ListHash, Record: l.RecordHash}
	for _, p := range places {
		if award := (Award{Entrant: p.Entrant, Name: p.Name}); p.Tier == 0 || p.Replaces > 0 {
			r.Reserves = append(r.Reserves, award)
		} else {
			award.Prize = l.Prizes[p.Tier-1].Name
			r.Winners = append(r.Winners, award)
		}
	}
	r.Left, r.Unawarded = l.Entrants-int64(len(r.Winners)), fair.Awards(l.Prizes)-len(r.Winners)
	if l.SetKey == "" {
		return r, nil
	}
	if err := s.leaveSet(ctx, l, Winners(places), may); err != nil {
		return r, err
	}
	r.Left, err = s.SetSize(ctx, l)
	return r, err
}
