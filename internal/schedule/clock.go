package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs/lottery"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Clock fires what is due. Any number of processes may run one: SQL lets each tick be claimed once.
type Clock struct {
	*Service
	Lotteries *lottery.Service
}

// lookAgain is how soon work that another process has just saved is noticed. It is
// below a second, the shortest schedule, so the wait for a known time is exact.
const lookAgain = 500 * time.Millisecond

// Tick fires everything that is due at a moment, and returns how long to wait before the next call.
// Its cost does not depend on how many schedules are not due.
func (c Clock) Tick(ctx context.Context, now time.Time) (wait time.Duration, err error) {
	const atOnce = 8
	bindings, next := c.Runs.Targets.Bindings(), now.Add(lookAgain)
	// fire calls start if the time has come, and notes how soon there is more to do.
	fire := func(due store.Time, start func() error) {
		if !due.After(now) {
			failure := start()
			if err = errors.Join(err, failure); failure != nil {
				return
			}
		}
		if due.Before(next) {
			next = due.Time
		}
	}
	lotteries, lotteriesErr := c.Store.NextLotteries(ctx, bindings, atOnce)
	for _, l := range lotteries {
		fire(l.DrawAt, func() error { return c.Lotteries.Fire(ctx, l, now) })
	}
	due, jobsErr := c.Store.NextJobs(ctx, bindings, atOnce)
	for _, job := range due {
		fire(job.NextAt, func() error { return c.tick(ctx, job.ID, now) })
	}
	return time.Until(next), errors.Join(err, lotteriesErr, jobsErr)
}

// A firing is one due time of a job, worked out before the transaction that claims it.
type firing struct {
	job     store.Job
	tick    store.Tick
	next    store.Time
	draft   runner.Draft
	refusal error // why the job's run cannot be planned
}

// tick claims a job's due time and starts its run, or records why not. All the ticks missed count as one.
func (c Clock) tick(ctx context.Context, id string, now time.Time) error {
	job, err := c.Store.Job(ctx, id)
	if err != nil || job.NextAt.IsZero() || job.NextAt.After(now) {
		return err // another process was quicker
	}
	schedule, err := calendar.Parse(job.Cron, job.Zone)
	if err != nil {
		return err
	}
	restore, err := c.Runs.LatestRestore(ctx)
	if err != nil {
		return err
	}
	due := schedule.Latest(job.NextAt.Time, now)
	f := firing{job: job, tick: store.Tick{JobID: job.ID, DueAt: store.At(due)}, next: store.At(schedule.Next(due))}
	switch {
	case due.Before(restore.At.Time):
		f.tick.Skipped = "The database was restored from a copy, which cannot know whether the job ran at that time."
	case job.SkipMissed && now.Sub(due) > runner.LateAfter:
		f.tick.Skipped = "No worker was running at the time."
	default:
		request := runner.Request{Kind: job.Kind, Params: job.Params, Job: job, Late: now.Sub(job.NextAt.Time) > runner.LateAfter}
		f.draft, f.refusal = c.Runs.Prepare(ctx, runner.System(access.Schedule), request)
		if f.refusal != nil && !problem.Lasting(f.refusal) {
			return f.refusal
		}
	}
	return c.Store.Tx(ctx, func(ctx context.Context) error { return c.claim(ctx, f) })
}

// claim runs in a transaction.
func (c Clock) claim(ctx context.Context, f firing) error {
	job, err := c.Store.LockJob(ctx, f.job.ID)
	if err != nil || job.Revision != f.job.Revision || !job.NextAt.Equal(f.job.NextAt.Time) {
		return err // the next call sees the job as it is now
	}
	unfinished, err := c.Store.UnfinishedRuns(ctx, store.RunFilter{JobID: job.ID})
	if err != nil {
		return err
	}
	f.tick.Skipped = cmp.Or(f.tick.Skipped, whySkip(unfinished))
	claimed, err := c.Store.ClaimTick(ctx, f.tick, f.next)
	if err != nil || !claimed || f.tick.Skipped != "" {
		return err
	}
	by := runner.System(access.Schedule)
	for _, guarded := range unfinished {
		if _, err := c.Runs.Stop(ctx, by, guarded.ID, runner.Cancel); err != nil {
			return err
		}
	}
	if f.refusal != nil {
		return c.Runs.Refuse(ctx, by, job, f.refusal)
	}
	_, err = c.Runs.Create(ctx, f.draft)
	return err
}

// whySkip says which of a job's unfinished runs keeps a tick from starting another. One that a guard stopped
// does not: it has changed nothing, and the next is checked afresh. A cap, though, holds until an admin acts.
func whySkip(unfinished []store.Run) string {
	for _, run := range unfinished {
		switch run.Halt {
		case store.ByGuard:
		case "":
			return fmt.Sprintf("The previous run, %s, was still %s.", run.ID, run.State)
		default:
			return fmt.Sprintf("The previous run, %s, was stopped by %s and waits for an admin.", run.ID, run.Halt.Cause())
		}
	}
	return ""
}
