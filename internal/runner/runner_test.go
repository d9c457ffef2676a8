package runner_test

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

// puppet is a kind whose attempts do what the test says.
type puppet struct {
	name  string
	heavy bool
	runs  *runner.Client
	work  func(context.Context, *attempt) error
}

type puppetParams struct{ Scope string }

type (
	attempt = runner.Attempt[string, string]
	step    = runner.Step[string, string]
)

func (p puppet) Traits() runner.Traits {
	traits := runner.Traits{Name: p.name, Right: access.Manage, Heavy: p.heavy}
	if p.name == "prompt" {
		traits.Lane = runner.Prompt
	}
	return traits
}

func (p puppet) Plan(_ context.Context, _ access.Actor, params *puppetParams) (runner.Plan, error) {
	binding, _ := p.runs.Targets.Bind("")
	return runner.Plan{Title: message.Text(p.name), Binding: binding, Scope: params.Scope}, nil
}

func (p puppet) Work(ctx context.Context, a *attempt, _ puppetParams) error {
	return p.work(ctx, a)
}

func define(s *kit.Steward, name string, work func(context.Context, *attempt) error) {
	s.Runs.Kinds.Add(runner.Define(puppet{name, name == "heavy", s.Runs, work}))
}

func finish(context.Context, *attempt) error { return nil }

// linger saves a checkpoint when it is stopped, and finishes only if it finds one.
func linger(ctx context.Context, a *attempt) error {
	if a.Checkpoint == "saved" {
		return nil
	}
	<-ctx.Done()
	return errors.Join(a.Save(ctx, step{Checkpoint: new("saved")}), context.Cause(ctx))
}

func TestPauseResumeAndCancel(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		s, ctx := kit.Open(t, settings), t.Context()
		define(s, "slow", linger)
		s.Work()
		paused, cancelled := s.Submit("slow", nil).ID, s.Submit("slow", nil).ID
		s.Await(paused, store.Running)
		s.Await(cancelled, store.Running)

		kit.Equal(t, "the request", kit.Must(s.Runs.Stop(ctx, kit.Admin, paused, runner.Pause))(t).Request, store.Paused)
		s.Await(paused, store.Paused)
		kit.Must(s.Runs.Resume(ctx, kit.Admin, paused, runner.Resumption{}))(t)
		kit.Equal(t, "attempts", s.Await(paused, store.Succeeded).Attempt, 2)

		kit.Must(s.Runs.Stop(ctx, kit.Admin, cancelled, runner.Cancel))(t)
		s.Await(cancelled, store.Cancelled)
		s.Worker.Execute(ctx, cancelled)
		_, err := s.Runs.Resume(ctx, kit.Admin, cancelled, runner.Resumption{})
		kit.Says(t, err, "runner.is_cancelled")
		kit.Equal(t, "attempts", s.Await(cancelled, store.Cancelled).Attempt, 1)
	})
}

func TestAStoppingWorkerHandsItsRunOn(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		first, second := kit.Open(t, settings), kit.Open(t, settings)
		var begun atomic.Bool // a run is Running a moment before its kind is called
		define(first, "slow", func(ctx context.Context, a *attempt) error {
			begun.Store(true)
			return linger(ctx, a)
		})
		define(second, "slow", linger)
		stop := first.Work()
		id := first.Submit("slow", nil).ID
		kit.Eventually(t, "the work has begun", begun.Load)
		stop()
		first.Await(id, store.Queued)
		second.Work()
		kit.Equal(t, "failures", second.Await(id, store.Succeeded).Failures, 0)
	})
}

// abandon makes a run look as it does after its worker has been killed.
func abandon(t *testing.T, s *kit.Steward, id string, request store.State) {
	kit.OK(t, s.Store.Tx(t.Context(), func(tx store.Tx) error {
		run := kit.Must(s.Store.LockRun(tx, id))(t)
		run.State, run.Request, run.LeaseUntil = store.Running, request, store.At(time.Now().Add(-time.Hour))
		run.Worker = "dead"
		if err := s.Store.SaveRun(tx, run); err != nil {
			return err
		}
		return s.Worker.Reap(tx)
	}))
}

func TestAnOldAttemptIsFencedOut(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		s := kit.Open(t, settings)
		thaw, late := make(chan struct{}), make(chan error, 1)
		define(s, "frozen", func(ctx context.Context, a *attempt) error {
			if a.Run.Attempt > 1 {
				return a.Save(ctx, step{Result: new("second")})
			}
			<-thaw
			late <- a.Save(ctx, step{Result: new("first")})
			return nil
		})
		stop := s.Work()
		id := s.Submit("frozen", nil).ID
		s.Await(id, store.Running)
		abandon(t, s, id, "")
		s.Await(id, store.Succeeded)
		close(thaw)
		kit.Contains(t, <-late, "lease")
		stop()
		kit.Equal(t, "the result", s.Await(id, store.Succeeded).Result, `"second"`)
	})
}

// The database is the one clock that machines share, so it is set apart from this one's, by more than a lease.
func TestLeasesHoldWhenClocksDiffer(t *testing.T) {
	t.Parallel()
	for _, skew := range []string{"-5 minutes", "5 minutes"} {
		postgres, settings := kit.StartPostgres(t), kit.Settings(t)
		kit.Must(postgres.Exec(`CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz
			RETURN pg_catalog.clock_timestamp() + interval '` + skew + `'`))(t)
		settings.DB = postgres.URL + "&search_path=public,pg_catalog"
		s := kit.Open(t, settings)
		kit.Equal(t, "the skew", time.Until(kit.Must(s.Store.Now(t.Context()))(t)).Abs() > 4*time.Minute, true)
		define(s, "swept", func(ctx context.Context, a *attempt) error {
			err := errors.Join(s.Worker.Reap(ctx), a.Save(ctx, step{}), s.Worker.Reap(ctx), a.CheckLease())
			if a.Run.Attempt == 1 && err == nil {
				return errors.New("the line dropped") // its back-off is on that clock too
			}
			return err
		})
		s.Work()
		run := s.Await(s.Submit("swept", nil).ID, store.Succeeded)
		kit.Equal(t, "attempts, with the database's clock off by "+skew, run.Attempt, 2)
	}
}

func TestWhatBecomesOfADeadProcessesRun(t *testing.T) {
	t.Parallel()
	s := kit.New(t)
	define(s, "quick", finish)
	for _, c := range []struct {
		foreground    bool
		request, want store.State
	}{{false, "", store.Queued}, {false, store.Paused, store.Paused}, {false, store.Cancelled, store.Cancelled}, {true, "", store.Paused}} {
		id := kit.Must(s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: "quick", Foreground: c.foreground}))(t).ID
		abandon(t, s, id, c.request)
		kit.Equal(t, "the state", kit.Must(s.Store.Run(t.Context(), id))(t).State, c.want)
	}
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	t.Parallel()
	s := kit.New(t)
	define(s, "flaky", func(_ context.Context, a *attempt) error {
		if a.Run.Attempt < 3 {
			return errors.New("the line dropped")
		}
		return nil
	})
	define(s, "wrong", func(context.Context, *attempt) error { return problem.New(problem.Conflict, "It cannot work.") })
	define(s, "buggy", func(context.Context, *attempt) error { panic("oh no") })
	kit.Equal(t, "attempts", s.Do("flaky", nil).Attempt, 3)
	for kind, reason := range map[string]string{"wrong": "It cannot work.", "buggy": "oh no"} {
		run := s.Try(kind, nil)
		kit.Equal(t, "the run: state", run.State, store.Failed)
		kit.Equal(t, "the run: attempt", run.Attempt, 1)
		kit.Contains(t, run.Error, reason)
	}

	id := s.Submit("flaky", nil).ID
	for range 15 { // a run that kills every worker must not go on for ever
		abandon(t, s, id, "")
	}
	kit.Says(t, s.Await(id, store.Failed).Error, "runner.worker_silent")
}

func TestAFinalStepCannotBeTakenBack(t *testing.T) {
	t.Parallel()
	s := kit.New(t)
	define(s, "cancelled first", func(ctx context.Context, a *attempt) error {
		kit.Must(s.Runs.Stop(ctx, kit.Admin, a.Run.ID, runner.Cancel))(t)
		return a.Save(ctx, step{Result: new("final"), Final: true})
	})
	define(s, "committed first", func(ctx context.Context, a *attempt) error {
		kit.OK(t, a.Save(ctx, step{Final: true}))
		_, err := s.Runs.Stop(ctx, kit.Admin, a.Run.ID, runner.Cancel)
		kit.Says(t, err, "runner.final")
		return nil
	})
	run := s.Try("cancelled first", nil)
	kit.Equal(t, "the run: state", run.State, store.Cancelled)
	kit.Equal(t, "the run: result", run.Result, store.Doc(""))
	s.Do("committed first", nil)
}

func TestHeavyRunsAreLimitedAcrossWorkersAndOthersDoNotWait(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		settings.Target = []string{kit.StartRedis(t).URL}
		var s *kit.Steward
		release, started := make(chan struct{}), make(chan string, 30)
		for range 2 {
			s = kit.Open(t, settings)
			define(s, "quick", finish)
			define(s, "heavy", func(_ context.Context, a *attempt) error {
				started <- a.Run.ID
				<-release
				return nil
			})
			s.Work()
		}
		var ids []string
		for range 20 {
			ids = append(ids, s.Submit("heavy", nil).ID)
		}
		kit.Eventually(t, "the last one has been turned away", func() bool {
			return kit.Must(s.Runs.Get(t.Context(), kit.Admin, ids[19]))(t).Status != "" && len(started) >= 2
		})
		s.Await(s.Submit("quick", nil).ID, store.Succeeded)
		running := len(started)
		close(release)
		kit.Equal(t, "heavy runs at once", running, 2)
		for _, id := range ids {
			kit.Equal(t, "attempts", s.Await(id, store.Succeeded).Attempt, 1)
		}
	})
}

func TestOverlappingScopesTakeTurns(t *testing.T) {
	t.Parallel()
	s := kit.New(t)
	define(s, "slow", linger)
	s.Work()
	s.Await(s.Submit("slow", puppetParams{"tag:"}).ID, store.Running)
	inner := s.Submit("slow", puppetParams{"tag:en:"}).ID
	s.Await(s.Submit("slow", puppetParams{"other:"}).ID, store.Running)
	s.Worker.Execute(t.Context(), inner)
	kit.Says(t, kit.Must(s.Runs.Get(t.Context(), kit.Admin, inner))(t).Status, "runner.waits_for_scope")
}

func TestALostQueueLosesNothing(t *testing.T) {
	t.Parallel()
	queue, settings := kit.StartRedis(t), kit.Settings(t)
	settings.Queue = queue.URL
	s := kit.Open(t, settings)
	define(s, "quick", finish)
	flushed := s.Submit("quick", nil).ID
	queue.Server.Kill()
	unqueued := s.Submit("quick", nil).ID
	s.Work()
	queue.Restart()
	s.Await(flushed, store.Succeeded)
	s.Await(unqueued, store.Succeeded)
}

func TestWorkForAnotherAddressIsLeftAloneUntilRepointed(t *testing.T) {
	t.Parallel()
	staging := kit.Settings(t, kit.StartRedis(t).URL)
	production := staging
	production.Target = []string{kit.StartRedis(t).URL}
	before, after := kit.Open(t, staging), kit.Open(t, production)
	define(before, "quick", finish)
	define(after, "quick", finish)
	run := before.Submit("quick", nil)
	after.Worker.Execute(t.Context(), run.ID)
	kit.Equal(t, "attempts", after.Await(run.ID, store.Queued).Attempt, 0)
	kit.Equal(t, "strays", kit.Must(after.Store.StrayBindings(t.Context(), after.Runs.Targets.Bindings()))(t), []store.Binding{run.Binding})

	kit.OK(t, after.Runs.Repoint(t.Context(), kit.Admin, run.Binding, "default"))
	after.Worker.Execute(t.Context(), run.ID)
	kit.Contains(t, after.Await(run.ID, store.Succeeded).Address, kit.Must(url.Parse(production.Target[0]))(t).Host)
}

func TestAKeyMakesOneRun(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		s := kit.Open(t, settings)
		define(s, "quick", finish)
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if _, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: "quick", Key: "k"}); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		kit.Equal(t, "runs", kit.Must(s.Store.CountRuns(t.Context(), store.RunFilter{}, 10))(t), 1)
		_, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: "quick", Key: "k", Params: `{"Scope": "other"}`})
		kit.Says(t, err, "runner.key_reused")
		_, err = s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: "quick", Params: `{"Scoop": "typo"}`})
		kit.Contains(t, err, `no field "Scoop"`)
	})
}

func TestTheQueueCanBeASentinelGroup(t *testing.T) {
	t.Parallel()
	group, settings := kit.StartSentinel(t), kit.Settings(t)
	settings.Queue = group.URL
	s := kit.Open(t, settings)
	define(s, "quick", finish)
	s.Work()
	s.Await(s.Submit("quick", nil).ID, store.Succeeded)
	group.FailOver()
	s.Await(s.Submit("quick", nil).ID, store.Succeeded)
}

func TestWaitingRunsCostAboutOneMessageEach(t *testing.T) {
	t.Parallel()
	const runs = 100
	queue := kit.StartRedis(t)
	settings := kit.Settings(t, queue.URL)
	settings.Queue = queue.URL
	s := kit.Open(t, settings)
	release := make(chan struct{})
	define(s, "heavy", func(context.Context, *attempt) error {
		<-release
		return nil
	})
	var ids []string
	for range runs {
		ids = append(ids, s.Submit("heavy", nil).ID)
	}
	s.Work()
	s.Await(ids[1], store.Running)
	for range 5 {
		kit.OK(t, s.Worker.Sweep(t.Context()))
	}
	close(release)
	for _, id := range ids {
		s.Await(id, store.Succeeded)
	}
	kit.Equal(t, "at most a message a run", queue.Stat("cmdstat_lpush") <= runs, true)
}

func TestAPromptRunStartsWhileEveryOtherPlaceIsTaken(t *testing.T) {
	t.Parallel()
	s := kit.New(t)
	define(s, "slow", linger)
	define(s, "prompt", finish)
	for range 20 {
		s.Submit("slow", nil)
	}
	s.Work()
	s.Await(s.Submit("prompt", nil).ID, store.Succeeded)
}
