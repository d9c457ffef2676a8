package server

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"steward/internal/calendar"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/lottery"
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
}

func (s *Server) job(r *request) error {
	job, err := s.Store.Job(r.ctx, r.ref())
	if err != nil {
		return err
	}
	page := jobPage{Job: job, Elsewhere: s.Runs.Targets.Serve(job.Binding)}
	runs, runsErr := s.Runs.List(r.ctx, r.by, store.RunFilter{JobID: job.ID}, r.page())
	var skippedErr, placeholdersErr error
	page.Runs = paged(r, runs, runID)
	page.Skipped, skippedErr = s.Store.SkippedTicks(r.ctx, job.ID)
	page.Placeholders, placeholdersErr = s.Runs.Placeholders(job)
	if job.Kind == purge.Name {
		err = job.Params.Decode(&page.Purge)
	}
	return r.show("job", page, errors.Join(err, runsErr, skippedErr, placeholdersErr))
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
	return r.show("job_form", jobFormPage{choices: s.choices(), Job: job}, err)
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
		f.setPurge(p)
		f.setOn("dry_run", p.DryRun)
		return err
	case lottery.DrawKind:
		var p lottery.DrawParams
		err := job.Params.Decode(&p)
		f.Set("set", string(p.Set))
		f.Set("target", p.Target)
		f.setPrizes(p.Prizes, p.Reserves)
		return err
	}
	return nil
}

// spec reads the form's changes to a job. A rebuild's parameters belong to its index, and stay.
func (f *form) spec(job store.Job) (schedule.Spec, error) {
	spec := schedule.SpecOf(job)
	spec.Name, spec.Zone, spec.Events, spec.SkipMissed, spec.NotifySuccess = f.Get("name"), f.Get("zone"), f.on("events"), f.on("skip_missed"), f.on("notify_success")
	var err, cronErr error
	switch spec.Cron, cronErr = f.cron(); job.Kind {
	case purge.Name:
		p, _ := f.purge() // its error is f.unreadable
		spec.Params, err = store.NewDoc(p)
	case lottery.DrawKind:
		spec.Params, err = store.NewDoc(lottery.DrawParams{Set: keyname.Name(f.Get("set")), Target: f.Get("target"), Prizes: f.prizes(), Reserves: f.number("reserves")})
	}
	return spec, cmp.Or(f.unreadable, cronErr, err)
}

// saveJob shows a new purge's preview, with the cap filled in, before it saves.
func (s *Server) saveJob(r *request) error {
	job, err := s.edited(r)
	if err != nil {
		return err
	}
	spec, err := r.form.spec(job)
	if err == nil && r.form.on("preview") {
		page := jobFormPage{choices: s.choices(), Job: job}
		var limit string
		if _, err = s.Jobs.Check(r.ctx, r.by, spec); err == nil {
			page.Preview, limit, err = s.preview(r)
		}
		if err == nil {
			r.form.Set("max", limit)
			return r.show("job_form", page, nil)
		}
	}
	if err == nil {
		job, err = s.Jobs.Save(r.ctx, r.by, r.ref(), spec)
	}
	return r.submit(err, s.jobForm, "/jobs/"+job.ID, "The job is saved.")
}

func (s *Server) runJob(r *request) error {
	args := map[string]string{}
	for name := range r.Request().PostForm {
		args[name] = r.form.Get(name)
	}
	run, err := s.Jobs.Run(r.ctx, r.by, r.ref(), args)
	return r.submit(err, s.job, "/runs/"+run.ID, "")
}

func (s *Server) enableJob(r *request) error {
	job, err := s.Jobs.Enable(r.ctx, r.by, r.ref(), r.form.Get("enabled") == "true")
	return r.done(err, "/jobs/"+job.ID, "")
}

func (s *Server) deleteJob(r *request) error {
	return r.done(s.Jobs.Delete(r.ctx, r.by, r.ref()), "/jobs", "The job is deleted. Its runs stay in the history.")
}
