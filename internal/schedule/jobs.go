// Package schedule keeps saved jobs, and starts them and timed draws when they are due.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// Service is all that can be done with saved jobs.
type Service struct {
	Store *store.Store
	Runs  *jobs.Service
}

// Spec is a saved job as people give it.
type Spec struct {
	Name, Kind string
	Params     store.Doc
	Cron, Zone string

	Disabled      bool
	Events        bool // events may start it
	SkipMissed    bool // no catch-up run after downtime
	NotifySuccess bool
}

// SpecOf returns what Save was given for a job.
func SpecOf(job store.Job) Spec {
	return Spec{
		Name: job.Name, Kind: job.Kind, Params: job.Params, Cron: job.Cron, Zone: job.Zone,
		Disabled: !job.Enabled, Events: job.Events, SkipMissed: job.SkipMissed, NotifySuccess: job.NotifySuccess,
	}
}

// Save makes a job, or with a ref changes one. Its history stays.
func (s *Service) Save(ctx context.Context, by access.Actor, ref string, spec Spec) (job store.Job, err error) {
	job = store.Job{ID: store.NewID(), CreatedAt: store.Now()}
	err = s.Store.Tx(ctx, func(ctx context.Context) (err error) {
		if ref != "" {
			if job, err = s.Store.LockJob(ctx, ref); err != nil {
				return err
			}
		}
		if err := s.apply(ctx, by, &job, spec); err != nil {
			return err
		}
		return s.save(ctx, by, job, fmt.Sprintf("Saved job %q: %s %s; %s; open to events: %t", job.Name, job.Kind, job.Detail, calendar.Describe(job.Cron, job.Zone), job.Events))
	})
	return job, err
}

func (s *Service) save(ctx context.Context, by access.Actor, job store.Job, audit string) error {
	return s.Store.Audited(ctx, by, job.ID, audit, func(ctx context.Context) error { return s.Store.SaveJob(ctx, job) })
}

// Check returns the job that Save would make of a spec.
func (s *Service) Check(ctx context.Context, by access.Actor, spec Spec) (job store.Job, err error) {
	err = s.apply(ctx, by, &job, spec)
	return job, err
}

func (s *Service) apply(ctx context.Context, by access.Actor, job *store.Job, spec Spec) error {
	if err := cmp.Or(by.Need(access.Manage), words.Name("name", &spec.Name), s.Runs.Targets.Serve(job.Binding)); err != nil {
		return err
	}
	plan, params, err := s.Runs.Check(ctx, by, spec.Kind, spec.Params)
	if err != nil {
		return err
	}
	if plan.Once != "" {
		return problem.Field("params", "%s", plan.Once)
	}
	job.Name, job.Kind, job.Params, job.Detail, job.Subject = spec.Name, spec.Kind, params, store.Text(plan.Detail), plan.Subject
	job.Binding, job.Protect = plan.Binding, s.Runs.Protect
	job.Events, job.SkipMissed, job.NotifySuccess = spec.Events, spec.SkipMissed, spec.NotifySuccess

	placeholders, err := s.Runs.Placeholders(*job)
	if err != nil {
		return err
	}
	cron, zone := strings.Join(strings.Fields(spec.Cron), " "), cmp.Or(strings.TrimSpace(spec.Zone), "UTC")
	if cron != "" && len(placeholders) > 0 {
		return problem.Field("cron", "A job with placeholders cannot have a schedule, which would have no value for ${%s}.", placeholders[0])
	}
	if cron == job.Cron && zone == job.Zone && spec.Disabled != job.Enabled {
		return nil // a tick that is due stays due
	}
	job.Cron, job.Zone, job.Enabled = cron, zone, !spec.Disabled
	return reschedule(job)
}

// reschedule counts a job's next time from now.
func reschedule(job *store.Job) error {
	if job.NextAt = (store.Time{}); job.Cron == "" {
		_, err := calendar.Zone(job.Zone)
		return err
	}
	schedule, err := calendar.Parse(job.Cron, job.Zone)
	if err == nil && job.Enabled {
		job.NextAt = store.At(schedule.Next(time.Now()))
	}
	return err
}

// Enable turns a job's schedule and events on or off. Ticks that pass while it is off are not made up for.
func (s *Service) Enable(ctx context.Context, by access.Actor, ref string, enabled bool) (job store.Job, err error) {
	err = s.Store.Tx(ctx, func(ctx context.Context) (err error) {
		if job, err = s.Store.LockJob(ctx, ref); err != nil || job.Enabled == enabled {
			return err
		}
		action := "Disabled"
		if job.Enabled = enabled; enabled {
			action = "Enabled"
		}
		return cmp.Or(reschedule(&job), s.save(ctx, by, job, fmt.Sprintf("%s job %q", action, job.Name)))
	})
	return job, err
}

// Delete removes a job.
func (s *Service) Delete(ctx context.Context, by access.Actor, ref string) error {
	job, err := s.Store.Job(ctx, ref)
	if err != nil {
		return err
	}
	return s.Store.Audited(ctx, by, job.ID, fmt.Sprintf("Deleted job %q", job.Name), func(ctx context.Context) error { return s.Store.DeleteJob(ctx, job.ID) })
}

// Run starts a job now, with values for its placeholders. Requests that wait together merge as events do.
func (s *Service) Run(ctx context.Context, by access.Actor, ref string, args map[string]string) (store.Run, error) {
	job, err := s.Store.Job(ctx, ref)
	if err != nil {
		return store.Run{}, err
	}
	params, err := s.Runs.Fill(ctx, job, args)
	if err != nil {
		return store.Run{}, err
	}
	if len(args) == 0 {
		return s.Runs.Submit(ctx, by, jobs.Request{Kind: job.Kind, Params: params, Job: job})
	}
	return s.Runs.Trigger(ctx, by, job, []store.Doc{params})
}
