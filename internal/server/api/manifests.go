package api

import (
	"context"
	"net/http"

	"steward/internal/access"
	"steward/internal/manifest"
)

// YAML is the media type of a file of jobs, indexes and inboxes.
const YAML = "application/yaml"

func (x api) manifests() {
	type file struct {
		Type string `header:"Content-Type"`
		Body []byte
	}
	raw(x, operation{"GET /export", "Get the jobs, indexes and inboxes as YAML", access.Manage, 0},
		func(ctx context.Context, by access.Actor, _ *none) (*file, error) {
			text, err := x.Manifests.Export(ctx, by)
			return &file{YAML, []byte(text)}, err
		})

	call(x, operation{"POST /apply", "Make the jobs, indexes and inboxes match the YAML in the body, wholly or not at all", access.Manage, http.StatusOK},
		func(ctx context.Context, by access.Actor, in *struct {
			manifest.Options
			RawBody []byte `contentType:"application/yaml"`
		},
		) (manifest.Result, error) {
			return x.Manifests.Apply(ctx, by, string(in.RawBody), in.Options)
		})
}
