package lottery

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"steward/internal/calendar"
	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Winners returns those who hold a prize now, in prize order.
func Winners(places []store.Place) []store.Place {
	winners := slices.DeleteFunc(slices.Clone(places), func(p store.Place) bool { return !p.HoldsPrize() })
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
	rows := [][]string{language.SayEach("lottery.prize", "lottery.entrant", "lottery.person_name", "common.status", "lottery.order", "lottery.note")}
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
		add(f.Place, f.Prize, "lottery.forfeited", message.New("lottery.forfeit_note", f.Why(), f.ForfeitedBy, calendar.In(f.ForfeitedAt.Time, l.Zone)))
	}
	return rows
}

func (s *Service) leaveSet(ctx context.Context, l store.Lottery, places []store.Place, may func() error) error {
	client, err := s.runs.Targets.Client(ctx, l.Binding)
	if err != nil {
		return err
	}
	change := redisops.SetChange{Key: string(l.SetKey), Remove: true}
	if change.Members, err = s.spellingsOf(ctx, l, places); err != nil {
		return err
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
	places, err := s.db.Places(ctx, l.ID)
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
		return r, fmt.Errorf("take the winners out of the set: %w", err)
	}
	r.Left, err = s.SetSize(ctx, l)
	return r, err
}
