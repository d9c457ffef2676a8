package schedule

import (
	"context"
	"strings"

	"steward/internal/problem"
	"steward/internal/store"
)

// MaxSteps is how many steps a job may have, counting those of its steps.
const MaxSteps = 1000

// checkSteps refuses, in the transaction that has saved it, a job that is among its own steps or has one that is gone.
func (s *Service) checkSteps(tx store.Tx, job store.Job) error {
	count := 0
	var walk func(from store.Job, path []string) error
	walk = func(from store.Job, path []string) error {
		_, err := s.runs.Kinds.EachStep(from.Kind, from.Params, func(id *string) error {
			step, err := s.db.Job(tx, *id)
			count++
			switch {
			case err != nil:
				return err
			case step.ID == job.ID:
				return problem.Field("steps", "job.cycle", strings.Join(append(path, step.Name), " → "))
			case count > MaxSteps:
				return problem.Field("steps", "job.too_many_steps", MaxSteps)
			}
			return walk(step, append(path, step.Name))
		})
		return err
	}
	return walk(job, []string{job.Name})
}

// UsedBy returns the jobs that have a job as a step.
func (s *Service) UsedBy(ctx context.Context, job store.Job) (users []store.Job, _ error) {
	var kinds []string
	for _, kind := range s.runs.Kinds.All() {
		if name := kind.Traits().Name; s.runs.Kinds.HasSteps(name) {
			kinds = append(kinds, name)
		}
	}
	candidates, err := s.db.JobsOfKinds(ctx, kinds)
	for _, other := range candidates {
		uses := false
		_, err := s.runs.Kinds.EachStep(other.Kind, other.Params, func(id *string) error {
			uses = uses || *id == job.ID
			return nil
		})
		if err != nil {
			return nil, err
		}
		if uses {
			users = append(users, other)
		}
	}
	return users, err
}

// checkUnused refuses to delete a job that is a step. It takes the lock that saving a job does.
func (s *Service) checkUnused(tx store.Tx, job store.Job) error {
	if err := s.db.Lock(tx, "jobs"); err != nil {
		return err
	}
	users, err := s.UsedBy(tx, job)
	if err != nil || len(users) == 0 {
		return err
	}
	return problem.New(problem.Conflict, "job.is_a_step", job.Name, users[0].Name)
}
