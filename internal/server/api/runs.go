package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"steward/internal/access"
	"steward/internal/runner"
	"steward/internal/store"
)

// Work is a kind and its parameters.
type Work struct {
	Kind   string          `json:"kind" example:"purge"`
	Params json.RawMessage `json:"params" doc:"Their fields depend on the kind: see KindParams."`
}

func runView(run store.Run, err error) (runner.View, error) { return runner.NewView(run), err }

func (x api) runs() {
	call(x, operation{"POST /runs", "Start a run. Marketing may start only draws.", access.Lotteries, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *struct {
			Key  string `header:"Idempotency-Key" maxLength:"255" doc:"A repeat with the same key returns the first run."`
			Body Work
		},
		) (runner.View, error) {
			request := runner.Request{Kind: in.Body.Kind, Params: store.Doc(in.Body.Params)}
			if in.Key != "" {
				request.Key = by.Name + " " + strconv.QuoteToASCII(in.Key)
			}
			return runView(x.Runs.Submit(ctx, by, request))
		})

	call(x, operation{"GET /runs", "List runs, newest first", access.Anyone, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			State  store.State `query:"state" enum:"queued,running,paused,succeeded,failed,cancelled"`
			Kinds  []string    `query:"kind"`
			Job    string      `query:"job" doc:"The id or name of a saved job."`
			Target string      `query:"target"`
			Actor  string      `query:"started_by"`
			DryRun string      `query:"dry_run" enum:"true,false"`
			From   time.Time   `query:"from" doc:"Runs made at this time or later."`
			Until  time.Time   `query:"until" doc:"Runs made before this time."`
			Text   string      `query:"q" doc:"Text in the title or the detail."`
			Paging
		},
		) ([]runner.View, error) {
			job, err := x.Schedule.IDOf(ctx, in.Job)
			if err != nil {
				return nil, err
			}
			filter := store.RunFilter{State: in.State, Kinds: in.Kinds, JobID: job, Target: in.Target, Actor: in.Actor, From: in.From, Until: in.Until, Text: in.Text}
			if in.DryRun != "" {
				filter.DryRun = new(in.DryRun == "true")
			}
			return x.Runs.Views(ctx, by, filter, in.page())
		})

	call(x, operation{"GET /runs/{ref}", "Get a run. A viewer gets only its state and counts.", access.Anyone, 0},
		func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
			return runView(x.Runs.Get(ctx, by, in.Ref))
		})

	for _, action := range []runner.Action{runner.Pause, runner.Cancel} {
		call(x, operation{"POST /runs/{ref}/" + string(action), "Ask a run to " + string(action), access.Lotteries, 0},
			func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
				return runView(x.Runs.Stop(ctx, by, in.Ref, action))
			})
	}

	call(x, operation{"POST /runs/{ref}/approve", "Approve, as a second admin, a run that waits for that, and with it what its job does", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
			return runView(x.Runs.Approve(ctx, by, in.Ref))
		})

	type allowance struct {
		Max *int64 `json:"max,omitempty" doc:"Raises the cap, or approves what the guard stopped: the most that it may delete or remove in all."`
	}
	call(x, operation{"POST /runs/{ref}/resume", "Resume a paused or failed run", access.Lotteries, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			Named
			Body *allowance
		},
		) (runner.View, error) {
			var r runner.Resumption
			if in.Body != nil {
				r.Allow = in.Body.Max
			}
			return runView(x.Runs.Resume(ctx, by, in.Ref, r))
		})

}
