package api

import (
	"bytes"
	"context"
	"encoding/json"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/problem"
)

// An entry is the body of a join. It checks itself, since checking it against its schema would parse it twice.
type entry struct {
	Entrant string `json:"entrant"`
	Name    string `json:"name,omitempty"`
	Weight  *int64 `json:"weight,omitempty" doc:"The number of tickets; 1 by default. Who joins twice keeps the higher."`

	fault error
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *entry) UnmarshalJSON(data []byte) error {
	type fields entry
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if decoder.Decode((*fields)(e)) != nil {
		e.fault = problem.Field("body", "lottery.bad_join")
	}
	return nil
}

func (x api) exclusions() {
	call(x, operation{"GET /lotteries/{ref}/entrants", "Find entrants by part of their id or name", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *struct {
			Named
			Text string `query:"q"`
		},
		) (lottery.Found, error) {
			l, err := x.Lotteries.Get(ctx, in.Ref)
			if err != nil {
				return lottery.Found{}, err
			}
			return x.Lotteries.Search(ctx, l, in.Text)
		})

	call(x, operation{"GET /lotteries/{ref}/exclusions", "List who is left out and why, and the exclusions that match nobody", access.Lotteries, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (lottery.Review, error) {
			l, err := x.Lotteries.Get(ctx, in.Ref)
			if err != nil {
				return lottery.Review{}, err
			}
			return x.Lotteries.ReviewOf(ctx, l)
		})

	type removal struct {
		Entrant string `json:"entrant"`
		Reason  string `json:"reason"`
	}
	act(x, operation{"POST /lotteries/{ref}/removals", "Take an entrant out, before entries close", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *posting[removal]) error {
			return x.Lotteries.Remove(ctx, by, in.Ref, keyname.Name(in.Body.Entrant), in.Body.Reason)
		})

	act(x, operation{"DELETE /lotteries/{ref}/removals", "Put an entrant back, before entries close", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			Named
			Entrant string `query:"entrant" required:"true"`
		},
		) error {
			return x.Lotteries.PutBack(ctx, by, in.Ref, keyname.Name(in.Entrant))
		})
}
