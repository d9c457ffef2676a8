package api

import (
	"context"
	"net/http"
	"strings"

	"steward/internal/access"
	"steward/internal/problem"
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

type putAnswer[T any] struct {
	Status int
	ETag   string `header:"ETag" doc:"The revision of its settings, for If-Match."`
	Body   T
}

// putting is the input of a PUT that may make the thing too.
type putting interface {
	ref() string
	saw() []access.Revision
}

func (n Named) ref() string { return n.Ref }

// callPut registers a PUT. It replaces the thing in the path or, if there is none and the body has the path's name, makes it and answers 201.
// save takes an empty ref to make it.
func callPut[I putting, T interface{ etag() string }, S any](
	x api, op operation, get func(context.Context, string) (S, error), name func(*I) string,
	save func(ctx context.Context, by access.Actor, ref string, in *I) (T, error),
) {
	raw(x, op, func(ctx context.Context, by access.Actor, in *I) (*putAnswer[T], error) {
		ref, status := (*in).ref(), http.StatusOK
		_, err := get(ctx, ref)
		switch missing := problem.Is(err, problem.NotFound); {
		case missing && len(by.Saw) > 0:
			return nil, access.ErrStale
		case missing && name(in) == ref:
			ref, status = "", http.StatusCreated
		case err != nil:
			return nil, err
		}
		out, err := save(ctx, by, ref, in)
		return &putAnswer[T]{status, out.etag(), out}, err
	})
}
