package inbox

import (
	"context"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/runner"
)

// runEvent starts a saved job.
type runEvent struct {
	Head
	Job  string            `json:"job"`
	Args map[string]Scalar `json:"args"`
}

func (e runEvent) About() string { return e.Job }

// RunEvents is the type of event that starts a saved job of any kind.
func (s *Service) RunEvents() EventType { return NewEventType("run", s.planRuns) }

func (s *Service) planRuns(ctx context.Context, by access.Actor, events []runEvent) (Effect, error) {
	job, err := s.db.Job(ctx, events[0].Job)
	switch {
	case err != nil:
		return Effect{}, err
	case !job.Events:
		return Effect{}, problem.New(problem.Forbidden, "inbox.job_closed", job.Name)
	case !job.Enabled:
		return Effect{}, problem.New(problem.Conflict, "inbox.job_disabled", job.Name)
	}
	each := make([]runner.Args, len(events))
	for i, e := range events {
		each[i] = runner.Args{}
		for name, value := range e.Args {
			each[i][name] = string(value)
		}
	}
	drafts, faults, err := s.runs.PrepareEach(ctx, by, job, each)
	return Effect{Drafts: drafts, Faults: faults}, err
}
