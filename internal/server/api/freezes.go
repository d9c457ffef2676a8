package api

import (
	"context"
	"net/http"

	"steward/internal/access"
	"steward/internal/runner"
	"steward/internal/store"
)

// Freeze is a time during which no run may change a target's data.
type Freeze struct {
	ID string `json:"id"`
	runner.FreezeSpec
	By string `json:"made_by"`
}

func freezeView(f store.Freeze) Freeze {
	return Freeze{ID: f.ID, Target: f.Target, From: f.StartsAt.Time, Until: f.EndsAt.Time, Reason: f.Reason, By: f.Actor}
}

func (x api) freezes() {
	call(x, operation{"POST /freezes", "Hold, for a time, every run that would change a target's data, except draws", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *body[runner.FreezeSpec]) (Freeze, error) {
			f, err := x.Runs.Freeze(ctx, by, in.Body)
			return freezeView(f), err
		})

	call(x, operation{"GET /freezes", "List the freezes that have not ended", access.Watch, 0},
		func(ctx context.Context, _ access.Actor, _ *none) ([]Freeze, error) {
			freezes, err := x.Runs.Freezes(ctx)
			return views(freezes, err, freezeView)
		})

	act(x, operation{"DELETE /freezes/{ref}", "End a freeze, or call it off", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) error { return x.Runs.Lift(ctx, by, in.Ref) })

	type exception struct {
		Reason string `json:"reason"`
	}
	call(x, operation{"POST /runs/{ref}/let-through", "Let one run through a freeze", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *posting[exception]) (runner.View, error) {
			return runView(x.Runs.LetThrough(ctx, by, in.Ref, in.Body.Reason))
		})
}
