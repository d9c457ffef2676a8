package api

import (
	"context"
	"strings"

	"steward/internal/access"
)

// Changing is in the path and headers of a call that changes or starts a job, a lottery, an index or an inbox.
type Changing struct {
	Named
	IfMatch string `header:"If-Match" doc:"The ETag that you read. If the settings have been changed since, the answer is 412 and nothing is done."`
}

// saw returns the revisions in If-Match. It takes a weak tag too, since a proxy that compresses weakens them.
func (c Changing) saw() []access.Revision {
	if c.IfMatch == "" || c.IfMatch == "*" {
		return nil
	}
	var revisions []access.Revision
	for tag := range strings.SplitSeq(c.IfMatch, ",") {
		tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
		revisions = append(revisions, access.Revision(strings.Trim(tag, `"`)))
	}
	return revisions
}

// replacing is the input of a PUT.
type replacing[T any] struct {
	Changing
	Body T
}

// revised is embedded in the views that have an ETag.
type revised struct{ revision access.Revision }

func (r revised) etag() string { return `"` + string(r.revision) + `"` }

type withETag[T any] struct {
	ETag string `header:"ETag" doc:"The revision of its settings, for If-Match."`
	Body T
}

// callRevised is call for an answer that has an ETag.
func callRevised[I any, T interface{ etag() string }](x api, op operation, handle func(context.Context, access.Actor, *I) (T, error)) {
	raw(x, op, func(ctx context.Context, by access.Actor, in *I) (*withETag[T], error) {
		out, err := handle(ctx, by, in)
		return &withETag[T]{out.etag(), out}, err
	})
}
