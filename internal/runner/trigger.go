package runner

import (
	"context"

	"steward/internal/access"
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

// PrepareEach plans a job once for each set of arguments, in as few runs as its kind allows, of which the
// first joins a run of the job that has not started. A set that is refused has its reason in faults.
func (s *Service) PrepareEach(ctx context.Context, by access.Actor, job store.Job, each []Args) (drafts []Draft, faults []error, err error) {
	kind, err := s.kind(by, job.Kind)
	if err != nil {
		return nil, nil, err
	}
	if err := s.Targets.Serve(job.Binding); err != nil {
		return nil, nil, err
	}
	plans, faults, err := kind.planEach(ctx, job, each)
	if err != nil || len(plans) == 0 {
		return nil, faults, err
	}
	for _, plan := range plans {
		drafts = append(drafts, Draft{planned: plan, by: by, request: Request{Kind: job.Kind, Job: job}, traits: kind.Traits()})
	}
	return drafts, faults, s.MergeWaiting(ctx, &drafts[0])
}

// joining is how a draft is to become part of a run that has not started.
type joining struct {
	runID  string
	was    store.Doc // that run's parameters, when merged was planned
	merged planned
}

// MergeWaiting has a draft join the latest run of its job or subject, if that has not started and can do the work of both.
func (s *Service) MergeWaiting(ctx context.Context, d *Draft) error {
	filter := store.RunFilter{State: store.Queued, JobID: d.request.Job.ID}
	if filter.JobID == "" {
		filter.Subject, filter.Kinds = d.Subject, []string{d.request.Kind}
	}
	waiting, err := s.Store.Runs(ctx, filter, store.Page{Limit: 1})
	if err != nil || len(waiting) == 0 || !joinable(waiting[0], *d) {
		return err
	}
	was, err := s.Store.Params(ctx, waiting[0].ID)
	if err != nil {
		return err
	}
	kind, err := s.kind(system, d.request.Kind)
	if err != nil {
		return err
	}
	merged, ok, err := kind.merge(ctx, was, d.params, d.Target)
	if ok {
		d.joining = &joining{runID: waiting[0].ID, was: was, merged: merged}
	}
	return err
}

func joinable(run store.Run, d Draft) bool {
	return run.State == store.Queued && (run.Attempt == 0 || d.traits.StartsOver) &&
		!run.Foreground && run.Kind == d.request.Kind && run.Binding == d.Binding
}

// join adds a draft to the run that it was merged with, unless that has started or changed since.
func (s *Service) join(ctx context.Context, d Draft) (run store.Run, joined bool, err error) {
	if d.joining == nil {
		return run, false, nil
	}
	run, err = s.Store.LockRun(ctx, d.joining.runID)
	if err != nil || !joinable(run, d) {
		return run, false, err
	}
	params, err := s.Store.Params(ctx, run.ID)
	if err != nil || params != d.joining.was {
		return run, false, err
	}
	run.Detail = store.Text(d.joining.merged.Detail)
	run.Protect = s.protecting(run.Protect, d.request.Job.Protect)
	if err := s.Store.SaveRun(ctx, run); err != nil {
		return run, false, err
	}
	if err := s.Store.SetParams(ctx, run.ID, d.joining.merged.params); err != nil {
		return run, false, err
	}
	return run, true, s.audit(ctx, d, run, "Added to")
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
