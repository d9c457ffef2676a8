package testkit

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/manifest"
	"steward/internal/runner"
	"steward/internal/store"
)

// Admin is who tests act as, unless the role matters.
var Admin = access.Actor{Name: "tester", Role: access.Admin, Origin: access.API}

// Steward is an App inside the test's process.
type Steward struct {
	*app.App
	tb testing.TB
}

// Settings are the defaults, with a new data folder and these targets.
func Settings(tb testing.TB, targets ...string) app.Settings {
	return app.Settings{Data: ShortDir(tb), Target: targets, LotteryPrefix: "lottery:", KeepDays: 90, HeavyLimit: 2, Lease: time.Minute}
}

// Open opens a Steward. It does no background work until Work is called.
func Open(tb testing.TB, settings app.Settings) *Steward {
	tb.Helper()
	s := &Steward{Must(app.Open(tb.Context(), settings))(tb), tb}
	tb.Cleanup(func() { OK(tb, s.Close()) })
	return s
}

// New is Open with the default settings.
func New(tb testing.TB, targets ...string) *Steward { return Open(tb, Settings(tb, targets...)) }

// OnEachEngine runs a test in parallel on SQLite and on PostgreSQL.
func OnEachEngine(t *testing.T, test func(t *testing.T, settings app.Settings)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, Settings(t))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		settings := Settings(t)
		settings.DB = StartPostgres(t).URL
		test(t, settings)
	})
}

// Work starts a worker, and returns a function that stops it as SIGTERM would.
func (s *Steward) Work() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := s.Serve(ctx, true); err != nil {
			s.tb.Errorf("the worker failed: %v", err)
		}
	})
	stop = func() {
		cancel()
		worker.Wait()
	}
	s.tb.Cleanup(stop)
	return stop
}

// Doc encodes parameters.
func Doc(params any) store.Doc {
	doc, err := store.NewDoc(params)
	if err != nil {
		panic(err)
	}
	return doc
}

// Enter adds the text of a list to a lottery, as a command does.
func (s *Steward) Enter(l store.Lottery, text string) (list store.EntrantList) {
	s.tb.Helper()
	OK(s.tb, lottery.Columns{}.ReadFile(strings.NewReader(text), lottery.MatcherFor(l), func(entries iter.Seq2[lottery.Entry, error]) (err error) {
		list, err = s.Lotteries.Add(s.tb.Context(), Admin, l, "lottery.pasted_list", entries)
		return err
	}))
	return list
}

// Apply makes the jobs, indexes and inboxes in some YAML, in which a tab stands for nothing.
func (s *Steward) Apply(file string) {
	s.tb.Helper()
	Must(s.Manifests.Apply(s.tb.Context(), Admin, strings.ReplaceAll(file, "\t", ""), manifest.Options{}))(s.tb)
}

// RunJob queues a run of a saved job.
func (s *Steward) RunJob(name string, args runner.Args) store.Run {
	s.tb.Helper()
	return Must(s.Schedule.Run(s.tb.Context(), Admin, name, args))(s.tb)
}

// Submit queues a run for the workers.
func (s *Steward) Submit(kind string, params any) store.Run {
	s.tb.Helper()
	return Must(s.Runs.Submit(s.tb.Context(), Admin, runner.Request{Kind: kind, Params: Doc(params)}))(s.tb)
}

// Try carries out a run in the foreground, and returns it however it ends.
func (s *Steward) Try(kind string, params any) store.Run {
	s.tb.Helper()
	run := Must(s.Runs.Submit(s.tb.Context(), Admin, runner.Request{Kind: kind, Params: Doc(params), Foreground: true}))(s.tb)
	return s.attend(run.ID)
}

// attend also waits for the clock to pass the run's end. SQL keeps milliseconds, and Steward
// takes a step in the same one as made without knowing how the run ended.
func (s *Steward) attend(id string) store.Run {
	s.tb.Helper()
	ctx, cancel := context.WithTimeout(s.tb.Context(), patience)
	defer cancel()
	run := Must(s.Worker.Attend(ctx, id))(s.tb)
	OK(s.tb, ctx.Err())
	Eventually(s.tb, "the clock has moved", func() bool { return store.Now().After(run.FinishedAt.Time) })
	return run
}

// Do is Try for a run that must succeed.
func (s *Steward) Do(kind string, params any) store.Run {
	s.tb.Helper()
	run := s.Try(kind, params)
	Equal(s.tb, "the state of a run with error "+run.Error.String(), run.State, store.Succeeded)
	return run
}

// Resume carries a run on in the foreground.
func (s *Steward) Resume(id string, allow *int64) store.Run {
	s.tb.Helper()
	Must(s.Worker.Adopt(s.tb.Context(), Admin, id, allow))(s.tb)
	return s.attend(id)
}

// Await waits until a run is in a state, and fails if it finishes in another.
func (s *Steward) Await(id string, state store.State) (run store.Run) {
	s.tb.Helper()
	Eventually(s.tb, "the run is "+string(state), func() bool {
		run = Must(s.Store.Run(s.tb.Context(), id))(s.tb)
		return run.State == state || runner.Finished(run.State)
	})
	Equal(s.tb, "the state of a run with error "+run.Error.String(), run.State, state)
	return run
}

// AtCheckpoint calls do once, just after the nth checkpoint from now. An error from do ends that attempt.
func (s *Steward) AtCheckpoint(n int, do func(store.Run) error) (reached func() bool) {
	var mu sync.Mutex
	s.Worker.Saved = func(run store.Run) error {
		mu.Lock()
		defer mu.Unlock()
		n--
		if n == 0 {
			return do(run)
		}
		return nil
	}
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return n <= 0
	}
}

// Reported returns the names in a run's report, sorted.
func (s *Steward) Reported(run store.Run) []string {
	s.tb.Helper()
	var text strings.Builder
	OK(s.tb, s.Purge.WriteReport(s.tb.Context(), run.ID, &text))
	listed := Must(keyname.ParseAll(strings.FieldsFunc(text.String(), func(r rune) bool { return r == '\n' })))(s.tb)
	return slices.Sorted(slices.Values(keyname.Convert[string](listed)))
}

// Result decodes a run's result.
func Result[R any](tb Fataler, run store.Run) (result R) {
	tb.Helper()
	OK(tb, json.Unmarshal([]byte(run.Result), &result))
	return result
}
