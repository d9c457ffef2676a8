package server

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"steward/internal/access"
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
	return typedForm{kind.ParamsType(), p.choices}, "job_form", nil
}

type jobFormPage struct {
	choices
	Job        store.Job
	Noun, Help message.Message
	Fields     paramsForm
	Preview    any
	Pending    pendingRuns
	Hooks      []string
	// Names are of the jobs that a step can be chosen from.
	Names []string
}

func (p jobPages) showJobForm(r *request, job store.Job, preview any) error {
	fields, name, err := p.formOf(job.Kind)
	if err != nil {
		return err
	}
	page := jobFormPage{choices: choicesOf(p.Runs), Job: job, Noun: p.Runs.Kinds.Noun(job.Kind), Help: p.Runs.Kinds.Traits(job.Kind).Help, Fields: fields, Preview: preview}
	page.Hooks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.hooks, job.Hooks))))
	if p.Runs.Kinds.HasSteps(job.Kind) {
		const mostOffered = 1000 // any other can be typed
		others, err := p.Schedule.List(r.ctx, store.Page{Limit: mostOffered})
		if err != nil {
			return err
		}
		for _, other := range others {
			page.Names = append(page.Names, other.Name)
		}
	}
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

func (p jobPages) editor() editor {
	return editor{page: p.jobForm, saved: func(r *request, f *form) (access.Revision, error) {
		job, err := p.edited(r)
		if err != nil {
			return "", err
		}
		spec, err := p.Schedule.SpecOf(r.ctx, job)
		if err != nil {
			return "", err
		}
		return schedule.RevisionOf(job), p.fill(f, spec)
	}}
}

func (p jobPages) jobForm(r *request) error {
	job, err := p.edited(r)
	if err != nil {
		return err
	}
	if r.Request().Method == http.MethodGet && job.ID == "" {
		r.form.setCron("", "")
	}
	if err := p.editor().open(r); err != nil {
		return err
	}
	return p.showJobForm(r, job, nil)
}

func (p jobPages) fill(f *form, spec schedule.Spec) error {
	fields, _, err := p.formOf(spec.Kind)
	if err != nil {
		return err
	}
	f.Set("name", spec.Name)
	f.setCron(spec.Cron, spec.Zone)
	f.setOn("events", spec.Events)
	f.setOn("skip_missed", spec.SkipMissed)
	f.setOn("notify_success", spec.NotifySuccess)
	f.Set("timeout", spec.Timeout)
	f.Set("expect_every", spec.ExpectEvery)
	f.Values["hooks"] = spec.Hooks
	if spec.Retries != nil {
		f.Set("retries", strconv.Itoa(*spec.Retries))
	}
	return fields.fill(f, spec.Params)
}

// draftJob starts a job from the fields of another form.
func (p jobPages) draftJob(r *request) error {
	r.form.setCron("", "")
	return p.jobForm(r)
}

// read returns a job with the form's changes.
func (p jobPages) read(r *request, fields paramsForm, job store.Job) (schedule.Spec, error) {
	f := r.form
	spec, err := p.Schedule.SpecOf(r.ctx, job)
	if err != nil {
		return spec, err
	}
	if spec.Params, err = fields.read(f, spec.Params); err != nil {
		return spec, err
	}
	spec.Name, spec.Cron, spec.Zone = f.Get("name"), f.cron(), f.Get("zone")
	spec.Events, spec.SkipMissed, spec.NotifySuccess = f.on("events"), f.on("skip_missed"), f.on("notify_success")
	spec.Timeout, spec.ExpectEvery, spec.Hooks = strings.TrimSpace(f.Get("timeout")), strings.TrimSpace(f.Get("expect_every")), f.Values["hooks"]
	spec.Retries = nil
	if n := f.optional("retries"); n != nil {
		spec.Retries = new(int(*n))
	}
	return spec, f.unreadable
}

func (p jobPages) saveJob(r *request) error {
	job, err := p.edited(r)
	if err != nil {
		return p.editor().retry(r, err, nil)
	}
	fields, _, err := p.formOf(job.Kind)
	if err != nil {
		return err
	}
	spec, err := p.read(r, fields, job)
	if err != nil {
		return r.retry(err, p.jobForm)
	}
	if previewing, can := fields.(previewingForm); can && (r.form.on("preview") || previewing.previewIsStale(r.form)) {
		return p.previewJob(r, previewing, job, spec)
	}
	if spec.Running, err = p.runningChoice(r); err != nil {
		return r.retry(err, p.jobForm)
	}
	if job, err = p.Schedule.Save(r.ctx, r.by, r.ref(), spec); err != nil {
		return p.editor().retry(r, err, func(f *form) error { return p.fill(f, spec) })
	}
	return r.done("/jobs/"+job.ID, "job.saved")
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
