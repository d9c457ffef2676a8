package store

import (
	"context"
	"time"

	"steward/internal/message"
)

// Health is whether a job does its work when it should.
type Health struct {
	JobID, Name string
	SucceededAt Time
	ExpectEvery Duration // zero while the job is disabled
	ExpectedBy  Time
	// Overdue is set from when people are told that ExpectedBy has passed, until the next success.
	Overdue bool
	// MissedAt and SkippedAt are the latest ticks that went so.
	MissedAt, SkippedAt Time
	// Trouble says what went wrong with a tick at TroubleAt, which is zero once an admin has dismissed it.
	Trouble   message.Message
	TroubleAt Time
}

const selectHealth = "SELECT job_health.*, jobs.name FROM job_health JOIN jobs ON jobs.id = job_id WHERE "

// Health returns a job's health.
func (s *Store) Health(ctx context.Context, jobID string) (Health, error) {
	return one[Health](ctx, s, "store.job", selectHealth+"job_id = $1", jobID)
}

// AllHealth returns that of every job.
func (s *Store) AllHealth(ctx context.Context) ([]Health, error) {
	return all[Health](ctx, s, selectHealth+"TRUE")
}

// NextExpected returns the jobs that will be overdue soonest.
func (s *Store) NextExpected(ctx context.Context, most int) ([]Health, error) {
	return all[Health](ctx, s, selectHealth+"overdue = FALSE AND expected_by > 0 ORDER BY expected_by LIMIT $1", most)
}

// Unhealthy returns some jobs that are overdue, and then some that have had trouble with a tick since a time.
func (s *Store) Unhealthy(ctx context.Context, since time.Time, most int) ([]Health, error) {
	overdue, err := all[Health](ctx, s, selectHealth+"overdue = TRUE ORDER BY expected_by LIMIT $1", most)
	if err != nil {
		return nil, err
	}
	troubled, err := all[Health](ctx, s, selectHealth+"trouble_at > $1 AND NOT overdue ORDER BY trouble_at DESC LIMIT $2", At(since), most)
	return append(overdue, troubled...), err
}

// expect counts a saved job's time for a success from now, unless that time is as long as it was.
func (s *Store) expect(tx Tx, job Job) error {
	var by Time
	var every Duration
	if job.Enabled && job.ExpectEvery.Duration > 0 {
		by, every = At(time.Now().Add(job.ExpectEvery.Duration)), job.ExpectEvery
	}
	return s.exec(tx, `INSERT INTO job_health (job_id, expect_every, expected_by) VALUES ($1, $2, $3)
		ON CONFLICT (job_id) DO UPDATE SET expect_every = $2, expected_by = $3, overdue = FALSE WHERE job_health.expect_every <> $2`, job.ID, every, by)
}

// NoteSuccess records that a run of a job has succeeded.
func (s *Store) NoteSuccess(tx Tx, jobID string, at Time) error {
	return s.exec(tx, `UPDATE job_health SET succeeded_at = $2, overdue = FALSE,
		expected_by = CASE WHEN expect_every > 0 THEN $2 + expect_every ELSE 0 END WHERE job_id = $1`, jobID, at)
}

// ClaimOverdue marks a job as overdue, unless it has succeeded since its health was read. Of all who do so, one is told true.
func (s *Store) ClaimOverdue(tx Tx, h Health) (bool, error) {
	return s.changed(tx, "UPDATE job_health SET overdue = TRUE WHERE job_id = $1 AND expected_by = $2 AND NOT overdue", h.JobID, h.ExpectedBy)
}

// SaveTrouble stores what a job's health says of its ticks.
func (s *Store) SaveTrouble(tx Tx, h Health) error {
	return s.exec(tx, "UPDATE job_health SET missed_at = $2, skipped_at = $3, trouble = $4, trouble_at = $5 WHERE job_id = $1",
		h.JobID, h.MissedAt, h.SkippedAt, h.Trouble, h.TroubleAt)
}
