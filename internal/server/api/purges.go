package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/access"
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

	x.preview("POST /purges/preview", "Preview a purge. The body is a PurgeParams.", x.Purge)
	x.preview("POST /expiries/preview", "Preview an expiry. The body is an ExpireParams.", x.Expire)
	x.preview("POST /trims/preview", "Preview a trim. The body is a TrimParams.", x.Trim)
}

func (x api) preview[P any](route, summary string, kind runner.Previewer[P, sweep.Preview]) {
	call(x, operation{route, summary, access.Manage, 0}, func(ctx context.Context, by access.Actor, in *body[json.RawMessage]) (sweep.Preview, error) {
		name := kind.Traits().Name
		plan, stored, err := x.Runs.Check(ctx, by, name, store.Doc(in.Body))
		if err != nil {
			return sweep.Preview{}, err
		}
		doc, err := x.Runs.Kinds.WithTarget(name, stored, plan.Target)
		if err != nil {
			return sweep.Preview{}, err
		}
		var params P
		if err := doc.Decode(&params); err != nil {
			return sweep.Preview{}, err
		}
		return kind.Preview(ctx, params)
	})
}
