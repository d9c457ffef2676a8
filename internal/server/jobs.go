package server

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"steward/internal/calendar"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/store"
)

type jobsPage struct {
	listing[store.Job]
	Outcomes map[string][]store.Outcome
}

func (s *Server) jobs(r *request) error {
	saved, err := s.Store.Jobs(r.ctx, r.page())
	outcomes, outcomesErr := s.Store.Outcomes(r.ctx, saved)
	return r.show("jobs", jobsPage{paged(r, saved, func(j store.Job) string { return j.Name }), outcomes}, cmp.Or(err, outcomesErr))
}

type jobPage struct {
	store.Job
	Runs         listing[store.Run]
	Skipped      []store.Tick
	Placeholders []string
	Purge        *purge.Params
	Elsewhere    error
	Pending      pendingRuns
}

// pendingRuns are a job's unfinished runs, which a change to the job would stop.
type pendingRuns struct {
	Waiting int
	Running *store.Run
	Stopped *store.Run // by its cap, or anything else that holds the job up until an admin acts
}

func (s *Server) pendingRuns(r *request, job store.Job) (pendingRuns, error) {
	runs, err := s.Jobs.Unfinished(r.ctx, job)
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
func (s *Server) runningChoice(r *request) (schedule.Running, error) {
	job, err := s.edited(r)
	if err != nil {
		return "", err
	}
	pending, err := s.pendingRuns(r, job)
	if pending.Running != nil && !r.form.on("running") {
		return "", &problem.Error{Code: problem.Conflict, Field: "running", Message: "Nothing was changed, because a run of this job is in progress. Say whether it should stop or finish."}
	}
	return schedule.Running(r.form.Get("running")), err
}

func (s *Server) job(r *request) error {
	job, err := s.Store.Job(r.ctx, r.ref())
	if err != nil {
		return err
	}
	page := jobPage{Job: job, Elsewhere: s.Runs.Targets.Serve(job.Binding)}
	runs, runsErr := s.Runs.List(r.ctx, r.by, store.RunFilter{JobID: job.ID}, r.page())
	var skippedErr, placeholdersErr, pendingErr error
	page.Pending, pendingErr = s.pendingRuns(r, job)
	page.Runs = paged(r, runs, runID)
	page.Skipped, skippedErr = s.Store.SkippedTicks(r.ctx, job.ID)
	page.Placeholders, placeholdersErr = s.Runs.Placeholders(job)
	if job.Kind == purge.Name {
		err = job.Params.Decode(&page.Purge)
	}
	return r.show("job", page, errors.Join(err, runsErr, skippedErr, placeholdersErr, pendingErr))
}

func (f *form) cron() (string, error) {
	return calendar.Choice{Repeat: f.Get("repeat"), At: f.Get("at"), Weekday: f.Get("weekday"), Day: f.Get("day"), Cron: f.Get("cron")}.Expression()
}

func (f *form) setCron(expression, zone string) {
	c := calendar.Choose(expression)
	for name, value := range map[string]string{"repeat": c.Repeat, "at": c.At, "weekday": c.Weekday, "day": c.Day, "cron": c.Cron, "zone": zone} {
		f.Set(name, value)
	}
}

// NextTimes returns the next five times of the form's schedule, or what is wrong with it.
func (f *form) NextTimes() []string {
	expression, err := f.cron()
	if err == nil && expression == "" {
		return nil
	}
	parsed, parseErr := calendar.Parse(expression, f.Get("zone"))
	if err := cmp.Or(err, parseErr); err != nil {
		return []string{err.Error()}
	}
	var times []string
	for _, due := range parsed.Upcoming(time.Now(), 5) {
		times = append(times, zonedTime(due))
	}
	return times
}

func (s *Server) nextTimes(r *request) error { return r.show("times", nil, nil) }

type jobFormPage struct {
	choices
	Job     store.Job
	Preview *purge.Preview
	Pending pendingRuns
}

func (s *Server) showJobForm(r *request, job store.Job, preview *purge.Preview) error {
	pending, err := s.pendingRuns(r, job)
	return r.show("job_form", jobFormPage{choices: s.choices(), Job: job, Preview: preview, Pending: pending}, err)
}

// edited returns the job that a form is about, or a new one of the kind asked for.
func (s *Server) edited(r *request) (store.Job, error) {
	if r.ref() != "" {
		return s.Store.Job(r.ctx, r.ref())
	}
	if r.form.Get("kind") == lottery.DrawKind {
		return store.Job{Kind: lottery.DrawKind, Enabled: true}, nil
	}
	return store.Job{Kind: purge.Name, Enabled: true}, nil
}

func (s *Server) jobForm(r *request) error {
	job, err := s.edited(r)
	if err == nil && r.Request().Method == http.MethodGet {
		err = r.form.setJob(job)
	}
	if err != nil {
		return err
	}
	return s.showJobForm(r, job, nil)
}

// draftJob starts a job from a purge that has been previewed.
func (s *Server) draftJob(r *request) error {
	r.form.setCron("", "")
	return s.jobForm(r)
}

func (f *form) setJob(job store.Job) error {
	f.Set("name", job.Name)
	f.setCron(job.Cron, job.Zone)
	f.setOn("events", job.Events)
	f.setOn("skip_missed", job.SkipMissed)
	f.setOn("notify_success", job.NotifySuccess)
	switch job.Kind {
	case purge.Name:
		var p purge.Params
		err := job.Params.Decode(&p)
		p.Target = job.Target
		f.setPurge(p)
		f.setOn("dry_run", p.DryRun)
		return err
	case lottery.DrawKind:
		var p lottery.DrawParams
		err := job.Params.Decode(&p)
		f.Set("set", string(p.Set))
		f.Set("target", job.Target)
		f.setPrizes(p.Prizes, p.Reserves)
		return err
	}
	return nil
}

// spec reads the form's changes to a job. A rebuild's parameters belong to its index, and stay.
func (f *form) spec(spec schedule.Spec) (schedule.Spec, error) {
	spec.Name, spec.Zone, spec.Events, spec.SkipMissed, spec.NotifySuccess = f.Get("name"), f.Get("zone"), f.on("events"), f.on("skip_missed"), f.on("notify_success")
	var err, cronErr error
	switch spec.Cron, cronErr = f.cron(); spec.Kind {
	case purge.Name:
		p, _ := f.purge() // its error is f.unreadable
		spec.Params, err = store.NewDoc(p)
	case lottery.DrawKind:
		spec.Params, err = store.NewDoc(lottery.DrawParams{Set: keyname.Name(f.Get("set")), Target: f.target(), Prizes: f.prizes(), Reserves: f.number("reserves")})
	}
	return spec, cmp.Or(f.unreadable, cronErr, err)
}

// saveJob shows a new purge's preview, with the cap filled in, before it saves.
func (s *Server) saveJob(r *request) error {
	job, err := s.edited(r)
	if err != nil {
		return err
	}
	spec, err := s.Jobs.SpecOf(job)
	if err != nil {
		return err
	}
	if spec, err = r.form.spec(spec); err != nil {
		return r.retry(err, s.jobForm)
	}
	if r.form.on("preview") {
		return s.previewJob(r, job, spec)
	}
	if spec.Running, err = s.runningChoice(r); err != nil {
		return r.retry(err, s.jobForm)
	}
	job, err = s.Jobs.Save(r.ctx, r.by, r.ref(), spec)
	return r.submit(err, s.jobForm, "/jobs/"+job.ID, "The job is saved.")
}

func (s *Server) previewJob(r *request, job store.Job, spec schedule.Spec) error {
	if _, err := s.Jobs.Check(r.ctx, r.by, spec); err != nil {
		return r.retry(err, s.jobForm)
	}
	preview, limit, err := s.preview(r)
	if err != nil {
		return r.retry(err, s.jobForm)
	}
	r.form.Set("max", limit)
	return s.showJobForm(r, job, preview)
}

func (s *Server) enableJob(r *request) error {
	if r.form.Get("enabled") == "true" {
		job, err := s.Jobs.Enable(r.ctx, r.by, r.ref())
		return r.submit(err, s.job, "/jobs/"+job.ID, "")
	}
	running, err := s.runningChoice(r)
	if err != nil {
		return r.retry(err, s.job)
	}
	job, err := s.Jobs.Disable(r.ctx, r.by, r.ref(), running)
	return r.submit(err, s.job, "/jobs/"+job.ID, "The job is disabled. None of its runs is left waiting.")
}

func (s *Server) deleteJob(r *request) error {
	running, err := s.runningChoice(r)
	if err == nil {
		err = s.Jobs.Delete(r.ctx, r.by, r.ref(), running)
	}
	return r.submit(err, s.job, "/jobs", "The job is deleted, and none of its runs is left waiting. They stay in the history.")
}

func (s *Server) runJob(r *request) error {
	args := map[string]string{}
	for name := range r.Request().PostForm {
		args[name] = r.form.Get(name)
	}
	run, err := s.Jobs.Run(r.ctx, r.by, r.ref(), args)
	return r.submit(err, s.job, "/runs/"+run.ID, "")
}
