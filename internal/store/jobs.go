package store

import (
	"context"
	"strings"
	"time"

	"steward/internal/keyname"
	"steward/internal/message"
)

// Job is saved work that a schedule, an event or a person can start.
type Job struct {
	ID      string
	Name    string
	Kind    string
	Detail  message.Message // may name keys
	Subject Subject         // the index that it rebuilds, if any
	Binding
	Protect List[keyname.Name]

	Cron, Zone    string
	Enabled       bool
	Events        bool
	SkipMissed    bool
	NotifySuccess bool

	Timeout, ExpectEvery Duration
	Retries              *int
	Hooks                List[string] // in place of those that are notified of everything

	Approval

	NextAt, CreatedAt Time
	// Revision counts the times that it was saved.
	Revision int

	Params Doc // not loaded in lists
}

var jobSummary = columnsExcept[Job]("params")

// SaveJob makes or replaces a job.
func (s *Store) SaveJob(ctx context.Context, job Job) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := putNamed(tx, s, "jobs", job.ID, job.Name, job); err != nil {
			return err
		}
		return s.expect(tx, job)
	})
}

// AllJobs returns every job by name, with its parameters.
func (s *Store) AllJobs(ctx context.Context) ([]Job, error) {
	return all[Job](ctx, s, "SELECT * FROM jobs ORDER BY name")
}

// JobsOfKinds returns the jobs of some kinds, with their parameters.
func (s *Store) JobsOfKinds(ctx context.Context, kinds []string) ([]Job, error) {
	var a arguments
	return all[Job](ctx, s, "SELECT * FROM jobs WHERE kind IN "+list(&a, kinds), a...)
}

// Job finds a job by id or name.
func (s *Store) Job(ctx context.Context, ref string) (Job, error) {
	return named[Job](ctx, s, "store.job", "jobs", ref, "")
}

// LockJob is Job for a transaction that will change the job or start it.
func (s *Store) LockJob(tx Tx, ref string) (Job, error) {
	return named[Job](tx, s, "store.job", "jobs", ref, s.forUpdate())
}

// JobsFor returns the jobs that work on a subject, oldest first.
func (s *Store) JobsFor(ctx context.Context, subject Subject) ([]Job, error) {
	return all[Job](ctx, s, "SELECT * FROM jobs WHERE subject = $1 ORDER BY id", subject)
}

// Jobs lists jobs by name.
func (s *Store) Jobs(ctx context.Context, page Page) ([]Job, error) {
	return all[Job](ctx, s, "SELECT "+jobSummary+" FROM jobs WHERE name > $1 ORDER BY name LIMIT $2", Text(page.After), page.Limit)
}

// NextJobs returns the scheduled jobs on these targets, soonest first.
func (s *Store) NextJobs(ctx context.Context, bindings []Binding, limit int) ([]Job, error) {
	var a arguments
	return all[Job](ctx, s, "SELECT "+jobSummary+" FROM jobs WHERE next_at > 0 AND "+boundTo(&a, bindings)+" ORDER BY next_at LIMIT "+a.add(limit), a...)
}

// DeleteJob removes a job. Its runs stay in the history.
func (s *Store) DeleteJob(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM jobs WHERE id = $1", id)
}

// Outcome is how one of a job's runs stands.
type Outcome struct {
	ID, JobID             string
	State                 State
	StartedAt, FinishedAt Time
}

// Took is how long the run lasted, or 0 if it has not ended.
func (o Outcome) Took() time.Duration {
	if o.StartedAt.IsZero() || o.FinishedAt.IsZero() {
		return 0
	}
	return o.FinishedAt.Sub(o.StartedAt.Time)
}

// Outcomes returns the latest few runs of each job, oldest first.
func (s *Store) Outcomes(ctx context.Context, jobs []Job) (map[string][]Outcome, error) {
	byJob := map[string][]Outcome{}
	if len(jobs) == 0 {
		return byJob, nil
	}
	var a arguments
	each := make([]string, len(jobs))
	for i, job := range jobs {
		each[i] = "SELECT * FROM (SELECT id, job_id, state, started_at, finished_at FROM runs WHERE job_id = " + a.add(job.ID) + " ORDER BY id DESC LIMIT 5) AS latest"
	}
	outcomes, err := all[Outcome](ctx, s, strings.Join(each, " UNION ALL ")+" ORDER BY id", a...)
	for _, outcome := range outcomes {
		byJob[outcome.JobID] = append(byJob[outcome.JobID], outcome)
	}
	return byJob, err
}

// Tick is a time at which a job was due.
type Tick struct {
	JobID   string
	DueAt   Time
	Skipped message.Message // why it started no run
}

// ClaimTick records a tick and moves its job on to the next. Of all who claim one tick, one is told true.
func (s *Store) ClaimTick(ctx context.Context, tick Tick, next Time) (bool, error) {
	if err := s.exec(ctx, "UPDATE jobs SET next_at = $2 WHERE id = $1", tick.JobID, next); err != nil {
		return false, err
	}
	n, err := insert(ctx, s, "ticks", "DO NOTHING", tick)
	return n > 0, err
}

// SkippedTicks returns a job's latest ticks that started no run.
func (s *Store) SkippedTicks(ctx context.Context, jobID string) ([]Tick, error) {
	return all[Tick](ctx, s, "SELECT * FROM ticks WHERE job_id = $1 AND skipped <> '' ORDER BY due_at DESC LIMIT 10", jobID)
}

// LiveParams returns the parameters of a kind's saved jobs, and of its runs that have not finished.
func (s *Store) LiveParams(ctx context.Context, kind string) ([]Doc, error) {
	return all[Doc](ctx, s, `SELECT params FROM jobs WHERE kind = $1
		UNION SELECT params FROM run_params WHERE run_id IN (SELECT id FROM runs WHERE kind = $1 AND state IN ('queued', 'running', 'paused'))`, kind)
}
