package lottery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/store"
)

// Stage is a result as it is shown to an audience.
type Stage struct {
	Rounds []Round // the best prize last
	// Reel has the masked names of some entrants, to roll before the winners show.
	Reel []string
}

// A Round is a prize and its winners.
type Round struct {
	Prize   string
	Winners []Billing
}

// A Billing is how a winner is shown, openly and masked.
type Billing struct{ Open, Masked Caption }

// A Caption is a name, and a line under it that tells namesakes apart.
type Caption struct{ Name, Detail string }

// Stage arranges a drawn lottery's standing for an audience.
func (s *Service) Stage(ctx context.Context, l store.Lottery, standing Standing) (Stage, error) {
	open, masked := map[Caption]int{}, map[Caption]int{}
	for _, tier := range standing.Tiers {
		for _, winner := range tier.Winners {
			b := bill(winner)
			open[b.Open]++
			masked[b.Masked]++
		}
	}
	var stage Stage
	for _, tier := range slices.Backward(standing.Tiers) {
		round := Round{Prize: tier.Name}
		for _, winner := range tier.Winners {
			b := bill(winner)
			if open[b.Open] > 1 {
				b.Open.Detail = winner.Entrant.String()
			}
			if masked[b.Masked] > 1 { // the order of the draw, which the winners' download has too
				b.Masked.Detail = strings.TrimSpace(fmt.Sprintf("%s #%d", b.Masked.Detail, winner.Position))
			}
			round.Winners = append(round.Winners, b)
		}
		stage.Rounds = append(stage.Rounds, round)
	}
	reel, err := s.db.Chunk(ctx, reelOf(l), 0)
	if problem.Is(err, problem.NotFound) { // 0.1.0 kept none, so its winners' masks roll
		return stage, nil
	}
	if err != nil {
		return stage, err
	}
	stage.Reel, err = pack.ReadStrings(reel.Data)
	return stage, err
}

func bill(p store.Place) Billing {
	id := p.Entrant.String()
	if p.Name == "" {
		return Billing{Open: Caption{Name: id}, Masked: Caption{Name: Mask(string(p.Entrant))}}
	}
	return Billing{Open: Caption{p.Name, hint(p.Entrant)}, Masked: Caption{Mask(p.Name), Mask(string(p.Entrant))}}
}

// hint is as much of an id as its owner needs to know it by, and too little to reach them with.
func hint(id keyname.Name) string {
	if user, _, isAddress := strings.Cut(id.String(), "@"); isAddress && user != "" {
		return user + "@…"
	}
	if digits := appendDigits(nil, id); len(digits) >= longestTail {
		return "…" + string(digits[len(digits)-4:])
	}
	return id.String()
}

func reelOf(l store.Lottery) store.Blob { return store.Blob{Owner: l.ID, Name: "reel"} }

// writeReel keeps the masks of entrants from all over the list, so that a reveal need not read it.
func (s *Service) writeReel(ctx context.Context, l store.Lottery, entrants []fair.Entrant) error {
	const length = 100
	masks := make([]string, min(len(entrants), length))
	for i := range masks {
		e := entrants[i*len(entrants)/len(masks)]
		masks[i] = Mask(cmp.Or(e.Name, string(e.ID)))
	}
	return s.db.PutChunk(ctx, reelOf(l), 0, pack.Strings(masks))
}
