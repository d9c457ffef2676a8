package server

import (
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	"steward/internal/summary"
)

type jobPages struct {
	Schedule *schedule.Service
	Runs     *runner.Client
	// ownForms has the kinds that bring their own fields, in web/templates/jobs.
	ownForms map[string]paramsForm
	// firstKind is that of a new job, unless another is asked for.
	firstKind string
	// choices has the lists that a form made from parameters may offer.
	choices map[string][]string
	hooks   []string
}

type jobsPage struct {
	listing[store.Job]
	Outcomes map[string][]store.Outcome
	// Kinds are those whose forms are made from their parameters.
	Kinds []string
	Noun  func(kind string) message.Message
	Week  week
	// Unapproved reports whether a job waits for a second admin.
	Unapproved func(store.Job) bool
}

func (p jobPages) jobs(r *request) error {
	saved, err := p.Schedule.List(r.ctx, r.page())
	if err != nil {
		return err
	}
	page := jobsPage{listing: paged(r, saved, func(j store.Job) string { return j.Name }), Noun: p.Runs.Kinds.Noun, Week: week{time.Now()}, Unapproved: p.Schedule.NeedsApproval}
	for _, kind := range p.Runs.Kinds.All() {
		if traits := kind.Traits(); traits.Help != "" {
			page.Kinds = append(page.Kinds, traits.Name)
		}
	}
	page.Outcomes, err = p.Schedule.Outcomes(r.ctx, saved)
	return r.show("jobs", page, err)
}

type jobPage struct {
	store.Job
	Seen         access.Revision
	Noun         message.Message
	Runs         listing[store.Run]
	Skipped      []store.Tick
	Placeholders []string
	Facts        []summary.Fact
	Harmless     bool
	Unapproved   bool
	Elsewhere    error
	Pending      pendingRuns
	Health       store.Health
	Steps        []store.Job
	UsedBy       []store.Job
}

// pendingRuns are a job's unfinished runs, which a change to the job would stop.
type pendingRuns struct {
	Waiting int
	Running *store.Run
	Stopped *store.Run // by its cap, or anything else that holds the job up until an admin acts
}

func (p jobPages) pendingRuns(r *request, job store.Job) (pendingRuns, error) {
	runs, err := p.Schedule.Unfinished(r.ctx, job)
	var pending pendingRuns
	for _, run := range runs {
		if run.State == store.Running {
			pending.Running = &run
			continue
		}
		pending.Waiting++
		if run.Halt != "" && run.Halt != store.ByGuard {
			pending.Stopped = &run
		}
	}
	return pending, err
}

// runningChoice returns what the form says of the job's run in progress. If one has begun since the page was shown, it asks.
func (p jobPages) runningChoice(r *request) (schedule.Running, error) {
	job, err := p.edited(r)
	if err != nil {
		return "", err
	}
	pending, err := p.pendingRuns(r, job)
	if pending.Running != nil && !r.form.on("running") {
		return "", &problem.Error{Code: problem.Conflict, Field: "running", Message: "job.run_in_progress"}
	}
	return schedule.Running(r.form.Get("running")), err
}

func (p jobPages) job(r *request) error {
	job, err := p.Schedule.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	runs, err := p.Runs.List(r.ctx, r.by, store.RunFilter{JobID: job.ID}, r.page())
	if err != nil {
		return err
	}
	page := jobPage{
		Job: job, Seen: schedule.RevisionOf(job), Noun: p.Runs.Kinds.Noun(job.Kind), Runs: paged(r, runs, runID),
		Unapproved: p.Schedule.NeedsApproval(job), Harmless: p.Runs.Kinds.Traits(job.Kind).Harmless, Elsewhere: p.Runs.Targets.CheckBinding(job.Binding),
	}
	if page.Pending, err = p.pendingRuns(r, job); err != nil {
		return err
	}
	if page.Skipped, err = p.Schedule.Skipped(r.ctx, job); err != nil {
		return err
	}
	if page.Placeholders, err = p.Runs.Kinds.Placeholders(r.ctx, job); err != nil {
		return err
	}
	if page.Health, err = p.Schedule.Health(r.ctx, job); err != nil {
		return err
	}
	if page.UsedBy, err = p.Schedule.UsedBy(r.ctx, job); err != nil {
		return err
	}
	_, err = p.Runs.Kinds.EachStep(job.Kind, job.Params, func(id *string) error {
		step, err := p.Schedule.Get(r.ctx, *id)
		page.Steps = append(page.Steps, step)
		return err
	})
	if err != nil {
		return err
	}
	page.Facts, err = p.Runs.Kinds.Facts(job)
	return r.show("job", page, err)
}

func (p jobPages) dismiss(r *request) error {
	return r.submit(p.Schedule.Dismiss(r.ctx, r.by, r.ref()), p.job, "/", "")
}

func (p jobPages) enableJob(r *request) error {
	if r.form.Get("enabled") == "true" {
		job, err := p.Schedule.Enable(r.ctx, r.by, r.ref())
		return r.submit(err, p.job, "/jobs/"+job.ID, "")
	}
	running, err := p.runningChoice(r)
	if err != nil {
		return r.retry(err, p.job)
	}
	job, err := p.Schedule.Disable(r.ctx, r.by, r.ref(), running)
	return r.submit(err, p.job, "/jobs/"+job.ID, "job.disabled")
}

func (p jobPages) deleteJob(r *request) error {
	running, err := p.runningChoice(r)
	if err == nil {
		err = p.Schedule.Delete(r.ctx, r.by, r.ref(), running)
	}
	return r.submit(err, p.job, "/jobs", "job.deleted")
}

func (p jobPages) runJob(r *request) error {
	args := runner.Args{}
	for field := range r.form.Values {
		if name, isArg := strings.CutPrefix(field, "arg_"); isArg {
			args[name] = r.form.Get(field)
		}
	}
	run, err := p.Schedule.Run(r.ctx, r.by, r.ref(), args)
	return r.submit(err, p.job, "/runs/"+run.ID, "")
}
