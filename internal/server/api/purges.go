package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/access"
	"steward/internal/jobs/purge"
	"steward/internal/runner"
	"steward/internal/store"
)

func (x api) purges() {
	call(x, operation{"POST /runs/{ref}/undo", "Restore what a purge with a backup deleted", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
			return runView(runner.Start(ctx, x.Runs, by, runner.Request{Kind: purge.UndoName}, purge.UndoParams{Run: in.Ref}))
		})

	act(x, operation{"DELETE /runs/{ref}/backup", "Drop a purge's backup early. The purge can then not be undone.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) error {
			return x.Purge.DropBackup(ctx, by, in.Ref)
		})

	raw(x, operation{"GET /runs/{ref}/report", "Download the keys that a purge deleted, or an undo could not restore", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) (*huma.StreamResponse, error) {
			run, err := x.Runs.Get(ctx, by, in.Ref)
			return stream("text/plain; charset=utf-8", func(ctx context.Context, w io.Writer) error { return x.Purge.WriteReport(ctx, run.ID, w) }), err
		})

	call(x, operation{"POST /purges/preview", "Preview a purge. The body is a PurgeParams.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *body[json.RawMessage]) (purge.Preview, error) {
			plan, params, err := x.Runs.Check(ctx, by, purge.Name, store.Doc(in.Body))
			if err != nil {
				return purge.Preview{}, err
			}
			p := purge.Params{Target: plan.Target}
			if err := params.Decode(&p); err != nil {
				return purge.Preview{}, err
			}
			return x.Purge.Preview(ctx, p)
		})
}
