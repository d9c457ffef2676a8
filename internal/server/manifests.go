package server

import (
	"io"

	"steward/internal/manifest"
	"steward/internal/message"
	"steward/internal/problem"
)

type manifestPages struct{ Manifests *manifest.Service }

// form shows the installation's own file, until another has been sent.
func (p manifestPages) form(r *request) error {
	if r.form.Has("file") {
		return r.show("manifest", nil, nil)
	}
	text, err := p.Manifests.Export(r.ctx, r.by)
	r.form.Set("file", text)
	return r.show("manifest", nil, err)
}

func (p manifestPages) export(r *request) error {
	text, err := p.Manifests.Export(r.ctx, r.by)
	return r.download(message.Text("steward"), ".yaml", err, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func (p manifestPages) compare(r *request) error {
	result, err := p.Manifests.Apply(r.ctx, r.by.Unconditional(), r.form.Get("file"), manifest.Options{DryRun: true, Prune: r.form.on("prune")})
	if err != nil {
		return r.retry(err, p.form)
	}
	return r.show("manifest", &result, nil)
}

// apply makes just the changes that compare showed.
func (p manifestPages) apply(r *request) error {
	result, err := p.Manifests.Apply(r.ctx, r.by, r.form.Get("file"), manifest.Options{Prune: r.form.on("prune")})
	if problem.Is(err, problem.Stale) {
		return r.retry(problem.New(problem.Stale, "manifest.stale"), p.compare)
	}
	return r.submit(err, p.form, "/jobs", message.New("manifest.applied", len(result.Changes)))
}
