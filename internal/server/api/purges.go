package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/access"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/trim"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

func (x api) purges() {
	call(x, operation{"POST /runs/{ref}/undo", "Undo a purge with a backup, or an expiry", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *Named) (runner.View, error) {
			return runView(x.Runs.Undo(ctx, by, in.Ref, ""))
		})

	act(x, operation{"DELETE /runs/{ref}/backup", "Drop a purge's backup early. The purge can then not be undone.", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) error {
			return x.Purge.DropBackup(ctx, by, in.Ref)
		})

	raw(x, operation{"GET /runs/{ref}/report", "Download the keys that a run changed, or an undo could not restore", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) (*huma.StreamResponse, error) {
			run, err := x.Runs.Get(ctx, by, in.Ref)
			return stream("text/plain; charset=utf-8", func(ctx context.Context, w io.Writer) error { return x.Purge.WriteReport(ctx, run.ID, w) }), err
		})

	x.preview("POST /purges/preview", "Preview a purge. The body is a PurgeParams.", purge.Name)
	x.preview("POST /expiries/preview", "Preview an expiry. The body is an ExpireParams.", expire.Name)
	x.preview("POST /trims/preview", "Preview a trim. The body is a TrimParams.", trim.Name)

	call(x, operation{"GET /runs/{ref}/preview", "Preview what a purge, an expiry or a trim would do now; null for any other run", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Named) (*sweep.Preview, error) {
			run, err := x.Runs.Get(ctx, by, in.Ref)
			if err != nil {
				return nil, err
			}
			return x.PreviewRun(ctx, run)
		})
}

func (x api) preview(route, summary, kind string) {
	call(x, operation{route, summary, access.Manage, 0}, func(ctx context.Context, by access.Actor, in *body[json.RawMessage]) (*sweep.Preview, error) {
		plan, stored, err := x.Runs.Check(ctx, by, kind, store.Doc(in.Body))
		if err != nil {
			return nil, err
		}
		return x.PreviewStored(ctx, kind, stored, plan.Binding)
	})
}
