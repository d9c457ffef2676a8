package runner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/jobs/analyze"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func freeze(t *testing.T, s *kit.Steward, target string) store.Freeze {
	return kit.Must(s.Runs.Freeze(t.Context(), kit.Admin, runner.FreezeSpec{Target: target, Until: time.Now().Add(time.Hour), Reason: "Sale"}))(t)
}

func TestAFreezeHoldsWhatWouldChangeDataAndThenEachJobRunsOnce(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r, ctx := kit.StartRedis(t), t.Context()
		settings.Target = []string{"default=" + r.URL, "alias=" + r.URL}
		s := kit.Open(t, settings)
		r.Populate("user", 10)
		r.Run("SADD", "lottery:a", "ana", "bo")
		f := freeze(t, s, "alias")
		s.Work()
		s.Apply(`
		jobs: [{name: forget, kind: purge, events: true, params: {patterns: ["user:${id}"]}}]
		inboxes: [{name: events, lists: [events]}]`)
		held := s.RunJob("forget", runner.Args{"id": "0"})
		for id := 1; id < 4; id++ {
			r.Run("LPUSH", "events", fmt.Sprintf(`{"type": "run", "job": "forget", "args": {"id": %d}}`, id))
			kit.Eventually(t, "the event has joined", func() bool {
				return strings.Contains(string(kit.Must(s.Store.Params(ctx, held.ID))(t)), fmt.Sprint("user:", id))
			})
		}
		inTerminal := s.Try(expire.Name, expire.Params{Patterns: []keyname.Name{"user:9"}, TTL: "1d"})
		kit.Equal(t, "what stopped a command", inTerminal.Halt, store.ByFreeze)
		s.Do(purge.Name, purge.Params{Patterns: []keyname.Name{"user:*"}, DryRun: true})
		s.Do(analyze.Name, analyze.Params{})
		s.Do(lottery.DrawKind, lottery.DrawParams{Set: "lottery:a", Winners: 1})
		kit.Says(t, kit.Must(s.Runs.Get(ctx, kit.Admin, held.ID))(t).Status, "freeze.until")
		kit.Equal(t, "users during it", len(kit.Keys(t, r, "user:*")), 10)

		kit.OK(t, s.Runs.Lift(ctx, kit.Admin, f.ID))
		kit.Equal(t, "deleted by the one run", kit.Result[purge.Result](t, s.Await(held.ID, store.Succeeded)).Deleted, 4)
		s.Await(inTerminal.ID, store.Succeeded)
	})
}

func TestAFreezePausesARunInProgressAndAnAdminCanLetItThrough(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	s := kit.New(t, r.URL)
	s.Work()
	r.Populate("tmp", 100_000)
	s.Apply(`jobs: [{name: slow, kind: purge, params: {patterns: ["tmp:*"], rate: 100}}]`)
	run := s.Await(s.RunJob("slow", nil).ID, store.Running)
	freeze(t, s, "")
	kit.Equal(t, "what stopped it", s.Await(run.ID, store.Paused).Halt, store.ByFreeze)

	_, err := s.Runs.LetThrough(ctx, kit.Admin, run.ID, " ")
	kit.Says(t, err, "common.empty")
	kit.Must(s.Runs.LetThrough(ctx, kit.Admin, run.ID, "Redis is full"))(t)
	s.Await(run.ID, store.Running)
	kit.Contains(t, kit.Must(s.Store.AuditLog(ctx, store.AuditFilter{Subject: run.ID}, store.Page{Limit: 1}))(t), "Redis is full")

	kit.Eventually(t, "the clock has moved", func() bool {
		return time.Since(kit.Must(s.Store.Run(ctx, run.ID))(t).LetThroughAt.Time) > 2*time.Millisecond
	})
	freeze(t, s, "")
	kit.Equal(t, "a later freeze holds it again", s.Await(run.ID, store.Paused).Halt, store.ByFreeze)
}

func TestARunThatAFreezeHasPausedDoesNotOutliveAChangeToItsJob(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, r.URL)
	s.Work()
	r.Populate("tmp:1", 100_000)
	s.Apply(`jobs: [{name: slow, kind: purge, params: {patterns: ["tmp:${id}:*"], rate: 100}}]`)
	run := s.Await(s.RunJob("slow", runner.Args{"id": "1"}).ID, store.Running)
	freeze(t, s, "")
	s.Await(run.ID, store.Paused)
	s.Apply(`jobs: [{name: slow, kind: purge, params: {patterns: ["other:${id}:*"]}}]`)
	kit.Equal(t, "what holds it now", s.Await(run.ID, store.Paused).Halt, store.ByJob)
}
