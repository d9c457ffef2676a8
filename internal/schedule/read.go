package schedule

import (
	"context"

	"steward/internal/problem"
	"steward/internal/store"
)

// Get returns a job by its id or name.
func (s *Service) Get(ctx context.Context, ref string) (store.Job, error) {
	job, err := s.db.Job(ctx, ref)
	return s.asSeenHere(job), err
}

// List returns jobs by name, without their parameters.
func (s *Service) List(ctx context.Context, page store.Page) ([]store.Job, error) {
	jobs, err := s.db.Jobs(ctx, page)
	for i, job := range jobs {
		jobs[i] = s.asSeenHere(job)
	}
	return jobs, err
}

// asSeenHere gives no next time to a job whose target has moved, since it will not run then.
func (s *Service) asSeenHere(job store.Job) store.Job {
	if s.runs.Targets.CheckBinding(job.Binding) != nil {
		job.NextAt = store.Time{}
	}
	return job
}

// Outcomes returns how the latest runs of some jobs ended, by the job's id.
func (s *Service) Outcomes(ctx context.Context, jobs []store.Job) (map[string][]store.Outcome, error) {
	return s.db.Outcomes(ctx, jobs)
}

// Skipped returns the latest times at which a job was due and not started.
func (s *Service) Skipped(ctx context.Context, job store.Job) ([]store.Tick, error) {
	return s.db.SkippedTicks(ctx, job.ID)
}

// Next returns the jobs on this process's targets that are due soonest.
func (s *Service) Next(ctx context.Context, most int) ([]store.Job, error) {
	return s.db.NextJobs(ctx, s.runs.Targets.Bindings(), most)
}

// IDOf returns the id of the job with that id or name. If there is none it returns the ref, which may be the id of a deleted job.
func (s *Service) IDOf(ctx context.Context, ref string) (string, error) {
	job, err := s.Get(ctx, ref)
	if problem.Is(err, problem.NotFound) {
		return ref, nil
	}
	return job.ID, err
}
