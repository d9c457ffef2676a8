package schedule_test

import (
	"sync"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

// A rig is a Steward with no worker, whose clock the test turns by hand.
type rig struct {
	*kit.Steward
	t     *testing.T
	redis *kit.Redis
}

func newRig(t *testing.T, settings app.Settings) rig {
	redis := kit.StartRedis(t)
	settings.Target = []string{redis.URL}
	return rig{kit.Open(t, settings), t, redis}
}

func hourly() schedule.Spec {
	return schedule.Spec{Name: "job", Kind: purge.Name, Cron: "0 * * * *", Params: kit.Doc(purge.Params{Patterns: []keyname.Name{"k:*"}, Max: new(int64(1))})}
}

func (r rig) save(ref string, spec schedule.Spec) store.Job {
	return kit.Must(r.Schedule.Save(r.t.Context(), kit.Admin, ref, spec))(r.t)
}

func (r rig) tick(now time.Time) {
	if _, err := r.Clock.Tick(r.t.Context(), now); err != nil {
		r.t.Error(err)
	}
}

func (r rig) runs() []store.Run {
	return kit.Must(r.Store.Runs(r.t.Context(), store.RunFilter{}, store.Page{Limit: 99}))(r.t)
}

func (r rig) skipped(job store.Job) []store.Tick {
	return kit.Must(r.Store.SkippedTicks(r.t.Context(), job.ID))(r.t)
}

func TestATickFiresOnceHoweverManyClocksThereAre(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r := newRig(t, settings)
		job := r.save("", hourly())
		r.tick(job.NextAt.Add(-time.Millisecond))
		kit.Equal(t, "runs before the time", len(r.runs()), 0)
		var clocks sync.WaitGroup
		for range 4 {
			other := rig{Steward: kit.Open(t, r.Settings), t: t}
			clocks.Go(func() { other.tick(job.NextAt.Time) })
		}
		clocks.Wait()
		kit.Equal(t, "number of r.runs()", len(r.runs()), 1)
		kit.Equal(t, "late", r.runs()[0].Late, false)
		kit.Equal(t, "number of r.skipped(job)", len(r.skipped(job)), 0)
	})
}

func TestDowntimeLeadsToOneLateRunOrNone(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t))
	skipping := hourly()
	skipping.Name, skipping.SkipMissed = "skipping", true
	job, other := r.save("", hourly()), r.save("", skipping)
	back := job.NextAt.Add(50*time.Hour + 20*time.Minute)
	r.tick(back)
	r.tick(back)
	kit.Equal(t, "the runs", len(r.runs()), 1)
	kit.Equal(t, "the runs: job id", r.runs()[0].JobID, job.ID)
	kit.Equal(t, "the runs: late", r.runs()[0].Late, true)
	kit.Contains(t, r.skipped(other), "No worker was running")
	kit.Equal(t, "the next time", kit.Must(r.Store.Job(t.Context(), "job"))(t).NextAt.Sub(back), 40*time.Minute)
}

func TestACapHoldsTheJobUntilAnAdminActs(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, kit.Settings(t)), t.Context()
	r.redis.Populate("k", 5)
	job := r.save("", hourly())
	r.tick(job.NextAt.Time)
	r.tick(job.NextAt.Add(time.Hour))
	kit.Contains(t, r.skipped(job), "was still queued")

	first := r.runs()[0].ID
	r.Worker.Execute(ctx, first)
	r.tick(job.NextAt.Add(2 * time.Hour))
	kit.Contains(t, r.skipped(job), "stopped by its cap")
	later := kit.Must(r.Schedule.Run(ctx, kit.Admin, job.ID, nil))(t)
	r.Worker.Execute(ctx, later.ID)
	kit.Says(t, kit.Must(r.Runs.Get(ctx, kit.Admin, later.ID))(t).Status, "runner.waits_for_cap")
	kit.Equal(t, "keys", r.redis.Run("DBSIZE"), "4")

	_, err := r.Runs.Resume(ctx, kit.Admin, first, runner.Resumption{Allow: new(int64(1))})
	kit.Equal(t, "the field of a cap that is no higher", problem.As(err).Field, "max")
	kit.Must(r.Runs.Resume(ctx, kit.Admin, first, runner.Resumption{Allow: new(int64(9))}))(t)
	r.Work()
	r.Await(later.ID, store.Succeeded)
}

func TestAnEditPausesTheRunsThatCarryValues(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t))
	spec := schedule.Spec{Name: "forget", Kind: purge.Name, Params: kit.Doc(purge.Params{Patterns: []keyname.Name{"user:${id}:*"}})}
	job := r.save("", spec)
	run := kit.Must(r.Schedule.Run(t.Context(), kit.Admin, job.ID, runner.Args{"id": "1"}))(t)
	spec.Name = "renamed"
	r.save(job.ID, spec)
	r.Await(run.ID, store.Queued)
	spec.Params = kit.Doc(purge.Params{Patterns: []keyname.Name{"user:${id}:cache:*"}})
	r.save(job.ID, spec)
	kit.Equal(t, "why it is paused", r.Await(run.ID, store.Paused).Halt, store.ByJob)
}

func TestARunIsNotMadeFromAJobThatChangedWhileItWasPlanned(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, kit.Settings(t)), t.Context()
	job := r.save("", hourly())
	draft := kit.Must(r.Runs.Prepare(ctx, kit.Admin, runner.Request{Kind: job.Kind, Params: job.Params, Job: job}))(t)
	kit.Must(r.Schedule.Disable(ctx, kit.Admin, job.ID, schedule.StopRunning))(t)
	_, err := r.Runs.Create(ctx, draft)
	kit.Equal(t, "the refusal", problem.As(err).Code, problem.Unavailable)
}

func TestEditingKeepsTheHistoryAndDisablingStopsTheTicks(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t))
	job := r.save("", hourly())
	kit.Must(r.Schedule.Run(t.Context(), kit.Admin, "job", nil))(t)
	edit := hourly()
	edit.Name, edit.Cron, edit.Zone = "renamed", "0 3 * * *", "Asia/Taipei"
	edited := r.save(job.ID, edit)
	kit.Equal(t, "the job: job id", r.runs()[0].JobID, edited.ID)
	kit.Equal(t, "the job", edited.NextAt.Hour(), 19)
	kit.Must(r.Schedule.Disable(t.Context(), kit.Admin, job.ID, schedule.StopRunning))(t)
	r.tick(edited.NextAt.Time)
	kit.Equal(t, "number of r.runs()", len(r.runs()), 1)
	kit.Equal(t, "number of r.skipped(job)", len(r.skipped(job)), 0)

	edit.Params = kit.Doc(purge.Params{Patterns: []keyname.Name{"user:${id}:*"}})
	_, err := r.Schedule.Save(t.Context(), kit.Admin, job.ID, edit)
	kit.Says(t, err, "job.placeholder_schedule")
}

func TestATickThatCannotStartItsRunIsAFailureOnRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t))
	job := r.save("", schedule.Spec{Name: "daily draw", Kind: lottery.DrawKind, Cron: "@daily", Params: kit.Doc(lottery.DrawParams{Set: "lottery:1", Winners: 1})})
	kit.Must(r.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "rival", Prizes: lottery.Prizes(1), Set: "lottery:1"}))(t)
	r.tick(job.NextAt.Time)
	kit.Contains(t, r.Await(r.runs()[0].ID, store.Failed).Error, "rival")
}

func TestADrawWhoseTimePassedIsDrawnOnceAndMarkedLate(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r := newRig(t, settings)
		l := kit.Must(r.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "x", Prizes: lottery.Prizes(1)}))(t)
		r.Enter(l, "a\nb")
		l.DrawAt = store.At(time.Now().Add(-time.Hour))
		kit.OK(t, r.Store.Tx(t.Context(), func(tx store.Tx) error { return r.Store.SaveLottery(tx, l) }))
		kit.Says(t, r.Lotteries.Join(t.Context(), l.ID, store.Join{Entrant: "c"}), "lottery.entries_closed")
		r.Work()
		kit.Open(t, r.Settings).Work()
		kit.Eventually(t, "it has fired", func() bool { return len(r.runs()) > 0 })
		run := r.Await(r.runs()[0].ID, store.Succeeded)
		kit.Equal(t, "number of r.runs()", len(r.runs()), 1)
		kit.Equal(t, "late", run.Late, true)
		kit.Equal(t, "late", kit.Must(r.Store.Lottery(t.Context(), l.ID))(t).Late, true)
	})
}
