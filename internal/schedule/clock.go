package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs"
	"steward/internal/lottery"
	"steward/internal/problem"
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
		fire(l.DrawAt, func() error { return c.Lotteries.Fire(ctx, l.ID, now.Sub(l.DrawAt.Time) > lottery.LateAfter) })
	}
	due, jobsErr := c.Store.NextJobs(ctx, bindings, atOnce)
	for _, job := range due {
		fire(job.NextAt, func() error {
			return c.Store.Tx(ctx, func(ctx context.Context) error { return c.tick(ctx, job.ID, now) })
		})
	}
	return time.Until(next), errors.Join(err, lotteriesErr, jobsErr)
}

// tick claims a job's due time and starts its run, or records why not. All the ticks missed count as one.
func (c Clock) tick(ctx context.Context, id string, now time.Time) error {
	job, err := c.Store.LockJob(ctx, id)
	if err != nil || job.NextAt.IsZero() || job.NextAt.After(now) {
		return err // another process was quicker
	}
	schedule, err := calendar.Parse(job.Cron, job.Zone)
	if err != nil {
		return err
	}
	due := schedule.Latest(job.NextAt.Time, now)
	tick := store.Tick{JobID: job.ID, DueAt: store.At(due)}
	request := jobs.Request{Kind: job.Kind, Params: job.Params, Job: job, Late: now.Sub(job.NextAt.Time) > lottery.LateAfter}

	var halted []store.Run
	if job.SkipMissed && now.Sub(due) > lottery.LateAfter {
		tick.Skipped = "No worker was running at the time."
	} else if halted, tick.Skipped, err = c.unfinished(ctx, job); err != nil {
		return err
	}
	claimed, err := c.Store.ClaimTick(ctx, tick, store.At(schedule.Next(due)))
	if err != nil || !claimed || tick.Skipped != "" {
		return err
	}
	by := jobs.System(access.Schedule)
	for _, run := range halted {
		if _, err := c.Runs.Stop(ctx, by, run.ID, jobs.Cancel); err != nil {
			return err
		}
	}
	if _, err = c.Runs.Submit(ctx, by, request); problem.Lasting(err) {
		return c.Runs.Refuse(ctx, by, job, err)
	}
	return err
}

// unfinished returns the job's runs that a cap or guard stopped, which a tick replaces, or else why the tick must be skipped.
func (c Clock) unfinished(ctx context.Context, job store.Job) (halted []store.Run, skipped string, err error) {
	runs, err := c.Store.UnfinishedRuns(ctx, job.ID)
	for _, run := range runs {
		if run.Halt == "" {
			skipped = cmp.Or(skipped, fmt.Sprintf("The previous run, %s, was still %s.", run.ID, run.State))
		}
	}
	return runs, skipped, err
}
