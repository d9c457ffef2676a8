package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Work is a kind and its parameters.
type Work struct {
	Kind   string          `json:"kind" example:"purge"`
	Params json.RawMessage `json:"params" doc:"By kind: PurgeParams, PurgeUndoParams, LotteryDrawParams or TagindexParams."`
}

func runView(run store.Run, err error) (runner.View, error) { return runner.NewView(run), err }

func (x api) runs() {
	for _, documented := range []any{
		purge.Params{}, purge.Result{}, purge.UndoParams{}, purge.UndoResult{}, lottery.DrawParams{}, lottery.Result{}, tagindex.Params{}, tagindex.Result{},
		tagindex.RefreshParams{}, inbox.LettersParams{}, inbox.LettersResult{},
	} {
		x.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeOf(documented), true, "")
	}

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
			State store.State `query:"state" enum:"queued,running,paused,succeeded,failed,cancelled"`
			Kinds []string    `query:"kind"`
			Job   string      `query:"job" doc:"The id or name of a saved job."`
			Paging
		},
		) ([]runner.View, error) {
			if job, err := x.Store.Job(ctx, in.Job); err == nil { // otherwise it may be the id of a deleted one
				in.Job = job.ID
			} else if !problem.Is(err, problem.NotFound) {
				return nil, err
			}
			return x.Runs.Views(ctx, by, store.RunFilter{State: in.State, Kinds: in.Kinds, JobID: in.Job}, in.page())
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

	call(x, operation{"POST /runs/{ref}/undo", "Restore what a purge with a backup deleted", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
			return runView(runner.Start(ctx, x.Runs, by, runner.Request{Kind: purge.UndoName}, purge.UndoParams{Run: in.Ref}))
		})

	act(x, operation{"DELETE /runs/{ref}/backup", "Drop a purge's backup early. The purge can then not be undone.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) error {
			return x.Purge.DropBackup(ctx, by, in.Ref)
		})
	raw(x, operation{"GET /runs/{ref}/report", "Download the keys that a purge deleted, or an undo could not restore", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (*huma.StreamResponse, error) {
			run, err := x.Store.Run(ctx, in.Ref)
			return stream("text/plain; charset=utf-8", func(ctx context.Context, w io.Writer) error { return purge.WriteReport(ctx, x.Store, run.ID, w) }), err
		})

	call(x, operation{"POST /purges/preview", "Preview a purge. The body is a PurgeParams.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *body[json.RawMessage]) (purge.Preview, error) {
			var p purge.Params
			plan, params, err := x.Runs.Check(ctx, by, purge.Name, store.Doc(in.Body))
			if err := cmp.Or(err, params.Decode(&p)); err != nil {
				return purge.Preview{}, err
			}
			p.Target = plan.Target
			return x.Purge.Preview(ctx, p)
		})
}
