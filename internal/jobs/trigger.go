package jobs

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/store"
)

// Placeholders returns the arguments that a job needs before it can run.
func (s *Service) Placeholders(job store.Job) ([]string, error) {
	kind, err := s.kind(system, job.Kind)
	if err != nil {
		return nil, err
	}
	return kind.placeholders(job.Params)
}

// Fill returns a job's parameters with the arguments in place, checked as for a run.
func (s *Service) Fill(ctx context.Context, job store.Job, args map[string]string) (store.Doc, error) {
	kind, err := s.kind(system, job.Kind)
	if err != nil {
		return "", err
	}
	names, err := kind.placeholders(job.Params)
	if err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(names, name) {
			return "", problem.Field("args", "The job %q has no placeholder %q.", job.Name, name)
		}
	}
	for _, name := range names {
		if strings.TrimSpace(args[name]) == "" {
			return "", problem.Field("args", "The job %q needs a value for %q, and it cannot be empty.", job.Name, name)
		}
	}
	if err := s.Targets.Serve(job.Binding); err != nil {
		return "", err
	}
	params, err := kind.fill(job.Params, args)
	if err == nil {
		_, params, err = kind.plan(ctx, system, params)
	}
	return params, err
}

// Trigger runs a job once for each of the filled parameters, in as few runs as its kind allows: they join
// a run of the job that has not started yet, and a job's runs take turns. It returns the last run.
func (s *Service) Trigger(ctx context.Context, by access.Actor, job store.Job, filled []store.Doc) (run store.Run, err error) {
	kind, err := s.kind(by, job.Kind)
	if err != nil {
		return run, err
	}
	err = s.Store.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.LockJob(ctx, job.ID); err != nil {
			return err
		}
		waiting, err := s.Store.Runs(ctx, store.RunFilter{JobID: job.ID, State: store.Queued}, store.Page{Limit: 1})
		if err == nil && len(waiting) == 1 && waiting[0].Mergeable {
			run, err = s.change(ctx, waiting[0].ID, func(ctx context.Context, run *store.Run, _ time.Time) (err error) {
				filled, err = s.join(ctx, kind, job, run, filled)
				return err
			})
		}
		for err == nil && len(filled) > 0 {
			merged, taken, failure := kind.merge(filled)
			if failure != nil {
				return failure
			}
			run, err = s.Submit(ctx, by, Request{Kind: job.Kind, Params: merged, Job: job, mergeable: true})
			filled = filled[taken:]
		}
		return err
	})
	return run, err
}

// join adds what it can of filled to a locked run, and returns the rest.
func (s *Service) join(ctx context.Context, kind Definition, job store.Job, run *store.Run, filled []store.Doc) ([]store.Doc, error) {
	if run.State != store.Queued || run.Attempt > 0 || s.Targets.Serve(run.Binding) != nil {
		return filled, nil
	}
	params, err := s.Store.Params(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	params, taken, err := kind.merge(append([]store.Doc{params}, filled...))
	if err != nil || taken == 1 {
		return filled, err
	}
	plan, params, err := kind.plan(ctx, system, params)
	if err != nil {
		return nil, err
	}
	run.Detail, run.Protect = store.Text(plan.Detail), s.protecting(run.Protect, job.Protect)
	if err := s.Store.SaveRun(ctx, *run); err != nil {
		return nil, err
	}
	return filled[taken-1:], s.Store.SetParams(ctx, run.ID, params)
}

// Refuse records, as a failed run, that a job was due and could not be started, so that people hear of it.
func (s *Service) Refuse(ctx context.Context, by access.Actor, job store.Job, reason error) error {
	run := store.Run{
		ID: store.NewID(), Kind: job.Kind, State: store.Running, Title: job.Name, Detail: job.Detail, Binding: job.Binding, Protect: job.Protect,
		Origin: by.Origin, Actor: by.Name, JobID: job.ID, Subject: job.Subject, Error: store.Text(reason.Error()), CreatedAt: store.Now(),
	}
	return s.Store.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.CreateRun(ctx, run, job.Params); err != nil {
			return err
		}
		return s.move(ctx, &run, fail, "Could not start. "+run.Error)
	})
}
