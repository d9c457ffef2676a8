package server

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"

	"steward/internal/jobs/purge"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
)

// applyDryRun previews the purge of a dry run's list.
func (p purgePages) applyDryRun(r *request) error {
	params := purge.Params{FromRun: r.ref()}
	if _, err := p.Purge.Plan(r.ctx, r.by, &params); err != nil {
		return r.retry(err, p.runs.run)
	}
	if err := r.form.setPurge(params); err != nil {
		return err
	}
	return p.previewPurge(r)
}

func (p purgePages) undoRun(r *request) error {
	// Everyone whose page showed the same earlier undo, or none, gets the same run.
	request := runner.Request{Kind: purge.UndoName, Key: fmt.Sprintf("undo %+q after %+q", r.ref(), r.form.Get("after"))}
	run, err := runner.Start(r.ctx, p.Runs, r.by, request, purge.UndoParams{Run: r.ref()})
	return p.runs.toRun(r, run, err)
}

func (p purgePages) dropBackup(r *request) error {
	return r.submit(p.Purge.DropBackup(r.ctx, r.by, r.ref()), p.runs.run, "/runs/"+url.PathEscape(r.ref()), "purge.backup_dropped")
}

func (p purgePages) report(r *request) error {
	run, err := p.Runs.Get(r.ctx, r.by, r.ref())
	return r.download(message.Text("keys-"+run.ID), ".txt", err, func(w io.Writer) error { return p.Purge.WriteReport(r.ctx, run.ID, w) })
}

// purgeJobForm is the fields of a saved purge.
type purgeJobForm struct{ pages purgePages }

func (purgeJobForm) fill(f *form, params store.Doc) error {
	var p purge.Params
	if err := params.Decode(&p); err != nil {
		return err
	}
	f.setOn("dry_run", p.DryRun)
	return f.setPurge(p)
}

func (purgeJobForm) read(f *form, _ store.Doc) (store.Doc, error) {
	p, err := f.purge()
	if err != nil {
		return "", err
	}
	return store.NewDoc(p)
}

// preview suggests a cap only for a new job: to add one to a saved job would change its work.
func (j purgeJobForm) preview(r *request, job store.Job) (any, error) {
	preview, limit, err := j.pages.preview(r)
	if err != nil {
		return nil, err
	}
	if job.ID == "" {
		r.form.Set("max", limit)
	}
	r.form.Set("previewed", purgeChoice(r.form))
	return preview, nil
}

func (purgeJobForm) previewIsStale(f *form) bool {
	return f.on("previewed") && f.Get("previewed") != purgeChoice(f)
}

// purgeChoice sums up which keys of which target the form chooses.
func purgeChoice(f *form) string {
	p, _ := f.purge() // a form that cannot be read is refused before this
	p.Max, p.Rate = nil, 0
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", p)))
}
