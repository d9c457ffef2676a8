package server

import (
	"cmp"
	"net/http"
	"strconv"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/store"
)

// A paramsForm is the part of a job's form that depends on its kind.
type paramsForm interface {
	fill(f *form, params store.Doc) error
	// read returns the parameters that were typed, given those that the job has.
	read(f *form, saved store.Doc) (store.Doc, error)
}

// A previewingForm is a paramsForm that can show what the job would do.
type previewingForm interface {
	// preview returns the data for the kind's own template.
	preview(r *request, job store.Job) (any, error)
	// previewIsStale reports whether the form has been changed in a way that the preview on it does not show.
	previewIsStale(f *form) bool
}

// formOf returns a kind's fields, and the page that has them.
func (p jobPages) formOf(kindName string) (fields paramsForm, page string, err error) {
	if own, has := p.ownForms[kindName]; has {
		return own, "job_form/" + kindName, nil
	}
	kind, err := p.Runs.Kinds.Named(kindName)
	if err != nil {
		return nil, "", err
	}
	if kind.Traits().Help == "" {
		return nil, "", problem.Field("kind", "job.cannot_save", kindName)
	}
	return typedForm{kind.ParamsType()}, "job_form", nil
}

type jobFormPage struct {
	choices
	Job        store.Job
	Noun, Help message.Message
	Fields     paramsForm
	Preview    any
	Pending    pendingRuns
}

func (p jobPages) showJobForm(r *request, job store.Job, preview any) error {
	fields, name, err := p.formOf(job.Kind)
	if err != nil {
		return err
	}
	page := jobFormPage{choices: choicesOf(p.Runs), Job: job, Noun: p.Runs.Kinds.Noun(job.Kind), Help: p.Runs.Kinds.Traits(job.Kind).Help, Fields: fields, Preview: preview}
	page.Pending, err = p.pendingRuns(r, job)
	return r.show(name, page, err)
}

// edited returns the job that a form is about, or a new one of the kind asked for.
func (p jobPages) edited(r *request) (store.Job, error) {
	if r.ref() != "" {
		return p.Schedule.Get(r.ctx, r.ref())
	}
	return store.Job{Kind: cmp.Or(r.form.Get("kind"), p.firstKind), Enabled: true}, nil
}

func (p jobPages) jobForm(r *request) error {
	job, err := p.edited(r)
	if err != nil {
		return err
	}
	if r.Request().Method == http.MethodGet {
		if err := p.fill(r.form, job); err != nil {
			return err
		}
	}
	return p.showJobForm(r, job, nil)
}

// draftJob starts a job from the fields of another form.
func (p jobPages) draftJob(r *request) error {
	r.form.setCron("", "")
	return p.jobForm(r)
}

func (p jobPages) fill(f *form, job store.Job) error {
	fields, _, err := p.formOf(job.Kind)
	if err != nil {
		return err
	}
	spec, err := p.Schedule.SpecOf(job)
	if err != nil {
		return err
	}
	f.Set("name", job.Name)
	f.Set("revision", strconv.Itoa(job.Revision))
	f.setCron(job.Cron, job.Zone)
	f.setOn("events", job.Events)
	f.setOn("skip_missed", job.SkipMissed)
	f.setOn("notify_success", job.NotifySuccess)
	return fields.fill(f, spec.Params)
}

// read returns a job with the form's changes.
func (p jobPages) read(f *form, fields paramsForm, job store.Job) (schedule.Spec, error) {
	spec, err := p.Schedule.SpecOf(job)
	if err != nil {
		return spec, err
	}
	if spec.Params, err = fields.read(f, spec.Params); err != nil {
		return spec, err
	}
	spec.Name, spec.Cron, spec.Zone = f.Get("name"), f.cron(), f.Get("zone")
	spec.Events, spec.SkipMissed, spec.NotifySuccess = f.on("events"), f.on("skip_missed"), f.on("notify_success")
	if f.on("revision") {
		spec.Revision = new(f.number("revision"))
	}
	return spec, f.unreadable
}

func (p jobPages) saveJob(r *request) error {
	job, err := p.edited(r)
	if err != nil {
		return err
	}
	fields, _, err := p.formOf(job.Kind)
	if err != nil {
		return err
	}
	spec, err := p.read(r.form, fields, job)
	if err != nil {
		return r.retry(err, p.jobForm)
	}
	if previewing, can := fields.(previewingForm); can && (r.form.on("preview") || previewing.previewIsStale(r.form)) {
		return p.previewJob(r, previewing, job, spec)
	}
	if spec.Running, err = p.runningChoice(r); err != nil {
		return r.retry(err, p.jobForm)
	}
	job, err = p.Schedule.Save(r.ctx, r.by, r.ref(), spec)
	return r.submit(err, p.jobForm, "/jobs/"+job.ID, "job.saved")
}

func (p jobPages) previewJob(r *request, fields previewingForm, job store.Job, spec schedule.Spec) error {
	if _, err := p.Schedule.Check(r.ctx, r.by, spec); err != nil {
		return r.retry(err, p.jobForm)
	}
	preview, err := fields.preview(r, job)
	if err != nil {
		return r.retry(err, p.jobForm)
	}
	if !r.form.on("preview") {
		r.form.Fault = problem.As(problem.New(problem.Conflict, "job.stale_preview"))
	}
	return p.showJobForm(r, job, preview)
}
