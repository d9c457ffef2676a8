package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Clock fires what is due. Any number of processes may run one: SQL lets each tick be claimed once.
type Clock struct {
	*Service
	timers []Timer
}

// A Timer returns the next few things that a feature does at set times, soonest first.
type Timer func(ctx context.Context, most int) ([]Due, error)

// Due is something to be done at a time. Several processes may call Fire, and it must act once.
type Due struct {
	At   time.Time
	Fire func(ctx context.Context, now time.Time) error
}

// NewClock returns a clock that fires the timers, in this order, and then the saved jobs.
func NewClock(jobs *Service, timers ...Timer) *Clock {
	c := &Clock{Service: jobs}
	c.timers = append(slices.Clone(timers), c.dueJobs, c.dueSuccesses)
	return c
}

// lookAgain is how soon work that another process has just saved is noticed. It is
// below a second, the shortest schedule, so the wait for a known time is exact.
const lookAgain = 500 * time.Millisecond

// Tick fires everything that is due at a moment, and returns how long to wait before the next call.
// Its cost does not depend on how many schedules are not due. One failure holds up nothing else.
func (c Clock) Tick(ctx context.Context, now time.Time) (time.Duration, error) {
	const atOnce = 8
	next := now.Add(lookAgain)
	var failures []error
	for _, timer := range c.timers {
		upcoming, err := timer(ctx, atOnce)
		failures = append(failures, err)
		for _, due := range upcoming {
			if !due.At.After(now) {
				if err := due.Fire(ctx, now); err != nil {
					failures = append(failures, err)
					continue
				}
			}
			if due.At.Before(next) { // after one that was due, there may be more at once
				next = due.At
			}
		}
	}
	return time.Until(next), errors.Join(failures...)
}

func (c Clock) dueJobs(ctx context.Context, most int) ([]Due, error) {
	jobs, err := c.Next(ctx, most)
	due := make([]Due, len(jobs))
	for i, job := range jobs {
		due[i] = Due{At: job.NextAt.Time, Fire: func(ctx context.Context, now time.Time) error { return c.tick(ctx, job.ID, now) }}
	}
	return due, err
}

// A firing is one due time of a job, worked out before the transaction that claims it.
type firing struct {
	job     store.Job
	tick    store.Tick
	next    store.Time
	draft   runner.Draft
	refusal error // why the job's run cannot be planned

	schedule calendar.Schedule
	// passedOver is set if the tick is too old to be made up for.
	passedOver bool
}

// tick claims a job's due time and starts its run, or records why not. All the ticks missed count as one.
func (c Clock) tick(ctx context.Context, id string, now time.Time) error {
	job, err := c.db.Job(ctx, id)
	if err != nil || job.NextAt.IsZero() || job.NextAt.After(now) {
		return err // another process was quicker
	}
	schedule, err := calendar.Parse(job.Cron, job.Zone)
	if err != nil {
		return err
	}
	restore, err := c.runs.LatestRestore(ctx)
	if err != nil {
		return err
	}
	due := schedule.Latest(job.NextAt.Time, now)
	f := firing{job: job, tick: store.Tick{JobID: job.ID, DueAt: store.At(due)}, next: store.At(schedule.Next(due)), schedule: schedule}
	switch {
	case due.Before(restore.At.Time):
		f.tick.Skipped = "job.skipped_restore"
	case job.SkipMissed && now.Sub(due) > runner.LateAfter:
		f.tick.Skipped = "job.skipped_downtime"
	default:
		request := runner.Request{Kind: job.Kind, Params: job.Params, Job: job, Late: now.Sub(job.NextAt.Time) > runner.LateAfter}
		f.draft, f.refusal = c.runs.Prepare(ctx, runner.System(access.Schedule), request)
		if f.refusal != nil && !problem.Lasting(f.refusal) {
			return f.refusal
		}
	}
	f.passedOver = f.tick.Skipped != ""
	return c.db.Tx(ctx, func(tx store.Tx) error { return c.claim(tx, f, now) })
}

// claim runs in a transaction.
func (c Clock) claim(tx store.Tx, f firing, now time.Time) error {
	job, err := c.db.LockJob(tx, f.job.ID)
	if err != nil || job.Revision != f.job.Revision || !job.NextAt.Equal(f.job.NextAt.Time) {
		return err // the next call sees the job as it is now
	}
	unfinished, err := c.db.UnfinishedRuns(tx, store.RunFilter{JobID: job.ID})
	if err != nil {
		return err
	}
	reason, err := c.whySkip(tx, unfinished)
	if err != nil {
		return err
	}
	f.tick.Skipped = cmp.Or(f.tick.Skipped, reason)
	claimed, err := c.db.ClaimTick(tx, f.tick, f.next)
	if err != nil || !claimed {
		return err
	}
	if f.tick.Skipped == "" {
		if err := c.start(tx, f, unfinished); err != nil {
			return err
		}
	}
	return c.noteTrouble(tx, f, now)
}

// start makes a tick's run, in place of those that a guard has stopped.
func (c Clock) start(tx store.Tx, f firing, unfinished []store.Run) error {
	by := runner.System(access.Schedule)
	for _, guarded := range unfinished {
		if _, err := c.runs.Stop(tx, by, guarded.ID, runner.Cancel); err != nil {
			return err
		}
	}
	if f.refusal != nil {
		return c.runs.Refuse(tx, by, f.job, f.refusal)
	}
	_, err := c.runs.Create(tx, f.draft)
	return err
}

// whySkip says which of a job's unfinished runs keeps a tick from starting another. One that a guard stopped
// does not: it has changed nothing, and the next is checked afresh. A cap, though, holds until an admin acts.
func (c Clock) whySkip(tx store.Tx, unfinished []store.Run) (message.Message, error) {
	for _, run := range unfinished {
		freeze, err := c.runs.FreezeOn(tx, run)
		switch {
		case err != nil:
			return "", err
		case freeze != nil:
			return message.New("job.skipped_frozen", run.ID, freeze.Target), nil
		case run.Halt == "" || run.Halt == store.ByFreeze:
			return message.New("job.skipped_busy", run.ID, run.State), nil
		case run.Halt != store.ByGuard:
			return message.New("job.skipped_halted", run.ID, run.Halt), nil
		}
	}
	return "", nil
}
