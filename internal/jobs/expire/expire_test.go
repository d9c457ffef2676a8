package expire_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/expire"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

type names = []keyname.Name

func start(t *testing.T) (*kit.Steward, *kit.Redis) {
	t.Parallel()
	r := kit.StartRedis(t)
	return kit.New(t, r.URL), r
}

func result(t *testing.T, run store.Run) expire.Result { return kit.Result[expire.Result](t, run) }

func sessions(ttl string) expire.Params { return expire.Params{Patterns: names{"s:*"}, TTL: ttl} }

// expiries returns when each of the keys that match expires, sorted, for those that do.
func expiries(t *testing.T, r redis.UniversalClient, pattern string) (times []time.Time) {
	for _, key := range kit.Keys(t, r, pattern) {
		if at := kit.Must(r.Do(t.Context(), "PEXPIRETIME", key).Int64())(t); at > 0 {
			times = append(times, time.UnixMilli(at))
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func TestKeysWithoutAnExpiryGetOneThatIsSpread(t *testing.T) {
	s, r := start(t)
	for spread, width := range map[string]time.Duration{"": 24 * time.Hour, "1h": time.Hour, "0": 0} {
		r.Run("FLUSHALL")
		r.Populate("s", 1000)
		r.Populate("other", 10)
		params := sessions("10d")
		params.Spread = spread
		earliest := time.Now().Add(240*time.Hour - time.Second)
		run := s.Do(expire.Name, params)
		latest := time.Now().Add(240*time.Hour + width + time.Second)

		kit.Equal(t, "the result", result(t, run), expire.Result{Matched: 1000, Changed: 1000})
		kit.Equal(t, "the report", s.Reported(run), kit.Keys(t, r, "s:*"))
		given := expiries(t, r, "*")
		kit.Equal(t, "keys that expire", len(given), 1000)
		kit.Equal(t, "all are in range", given[0].After(earliest) && given[999].Before(latest), true)
		kit.Equal(t, "the middle half is spread", given[750].Sub(given[250]) >= width/3, true)
	}
}

func TestAnExpiryThatExistsIsNeverChanged(t *testing.T) {
	s, r := start(t)
	r.Populate("s", 4)
	soon, late := time.Now().Add(time.Hour).UnixMilli(), time.Now().Add(1000*time.Hour).UnixMilli()
	r.Run("PEXPIREAT", "s:0", soon)
	s.AtCheckpoint(1, func(store.Run) error {
		r.Run("PEXPIREAT", "s:1", late)
		r.Run("DEL", "s:2")
		return nil
	})
	run := s.Do(expire.Name, sessions("7d"))
	kit.Equal(t, "the result", result(t, run), expire.Result{Matched: 1, Changed: 1})
	kit.Equal(t, "the report", s.Reported(run), []string{"s:3"})
	kit.Equal(t, "the others' expiries", expiries(t, r, "s:[01]"), []time.Time{time.UnixMilli(soon), time.UnixMilli(late)})
}

func TestPreviewDryRunCapAndProtection(t *testing.T) {
	s, r := start(t)
	r.Populate("s", 50)
	r.Run("EXPIRE", "s:0", 3600)
	r.Run("SET", "steward:own", 1)
	params := sessions("7d")
	params.Patterns = append(params.Patterns, "steward:*")
	preview := kit.Must(s.Expire.Preview(t.Context(), params))(t)
	kit.Equal(t, "the preview's count and protected", []int64{preview.Count, preview.Protected}, []int64{49, 1})

	params.DryRun = true
	kit.Equal(t, "the dry run", result(t, s.Do(expire.Name, params)), expire.Result{Matched: 49, Protected: 1})
	kit.Equal(t, "keys that expire after it", len(expiries(t, r, "*")), 1)

	params.DryRun, params.Max = false, new(int64(10))
	run := s.Try(expire.Name, params)
	kit.Equal(t, "the state", run.State, store.Paused)
	kit.Equal(t, "keys that expire at the cap", len(expiries(t, r, "*")), 11)
	kit.Equal(t, "with the cap raised", result(t, s.Resume(run.ID, new(int64(100)))), expire.Result{Matched: 49, Changed: 49, Protected: 1})
	kit.Equal(t, "the protected key's time to live", r.Run("TTL", "steward:own"), "-1")
}

func TestAnUndoTakesAwayOnlyTheExpiriesThatWereGiven(t *testing.T) {
	s, r := start(t)
	r.Populate("s", 10)
	r.Run("EXPIRE", "s:0", 3600)
	run := s.Do(expire.Name, sessions("7d"))
	r.Run("EXPIRE", "s:1", 3600)
	r.Run("DEL", "s:2")
	undo := s.Do(expire.UndoName, runner.UndoParams{Run: run.ID})
	kit.Equal(t, "the undo", kit.Result[expire.UndoResult](t, undo), expire.UndoResult{Restored: 7, Gone: 1, Changed: 1})
	kit.Equal(t, "keys that still expire", len(expiries(t, r, "*")), 2)
	kit.Equal(t, "they are the application's", len(expiries(t, r, "s:[01]")), 2)
}

func TestARunThatIsUndoneCannotGoOn(t *testing.T) {
	s, r := start(t)
	r.Populate("s", 50)
	params := sessions("7d")
	params.Max = new(int64(10))
	run := s.Try(expire.Name, params)
	s.Do(expire.UndoName, runner.UndoParams{Run: run.ID})
	s.Await(run.ID, store.Cancelled)
	kit.Equal(t, "keys that expire", expiries(t, r, "*"), nil)
}

func TestRefusals(t *testing.T) {
	s, _ := start(t)
	for params, refusal := range map[store.Doc]message.Message{
		`{"patterns": ["s:*"]}`:                              "expire.no_ttl",
		`{"patterns": ["s:*"], "ttl": "7"}`:                  "keyspace.bad_duration",
		`{"patterns": ["s:*"], "ttl": "0s"}`:                 "keyspace.bad_duration",
		`{"patterns": ["s:*"], "ttl": "7d", "spread": "-1"}`: "keyspace.bad_duration",
		`{"patterns": ["*"], "ttl": "7d"}`:                   "sweep.unbounded",
	} {
		_, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: expire.Name, Params: params})
		kit.Says(t, err, refusal)
	}
}

func TestOnAClusterThroughACrash(t *testing.T) {
	t.Parallel()
	c := kit.StartCluster(t)
	s := kit.New(t, c.URL)
	kit.Fill(t, c.Client, "s", 2000)
	s.AtCheckpoint(1, func(store.Run) error { return errors.New("the process died") })
	run := s.Do(expire.Name, sessions("7d"))
	kit.Equal(t, "the result", result(t, run), expire.Result{Matched: 2000, Changed: 2000})
	kit.Equal(t, "keys that expire", len(expiries(t, c.Client, "*")), 2000)
	s.Do(expire.UndoName, runner.UndoParams{Run: run.ID})
	kit.Equal(t, "after the undo", expiries(t, c.Client, "*"), nil)
}

func TestThroughASentinelFailover(t *testing.T) {
	t.Parallel()
	group := kit.StartSentinel(t)
	s := kit.New(t, group.URL)
	kit.Fill(t, group.Client, "s", 8000)
	reached := s.AtCheckpoint(2, func(store.Run) error {
		group.FailOver()
		return nil
	})
	run := s.Do(expire.Name, sessions("7d"))
	kit.Equal(t, "reached()", reached(), true)
	kit.Equal(t, "changed", result(t, run).Changed, 8000)
	kit.Contains(t, group.Master.Run("INFO", "keyspace"), "keys=8000,expires=8000")
}
