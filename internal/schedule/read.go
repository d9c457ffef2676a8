package schedule

import (
	"context"

	"steward/internal/store"
)

// Get returns a job by its id or name.
func (s *Service) Get(ctx context.Context, ref string) (store.Job, error) {
	return s.db.Job(ctx, ref)
}

// List returns jobs by name, without their parameters.
func (s *Service) List(ctx context.Context, page store.Page) ([]store.Job, error) {
	return s.db.Jobs(ctx, page)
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
