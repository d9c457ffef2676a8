package trim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"steward/internal/jobs/trim"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

type names = []keyname.Name

func start(t *testing.T, args ...string) (*kit.Steward, *kit.Redis) {
	t.Parallel()
	r := kit.StartRedis(t, args...)
	return kit.New(t, r.URL), r
}

func result(t kit.Fataler, run store.Run) trim.Result { return kit.Result[trim.Result](t, run) }

func keeping(n int64) trim.Params {
	return trim.Params{Patterns: names{"k:*"}, Keep: &n, Newest: "right"}
}

func olderThan(age, unit string) trim.Params {
	return trim.Params{Patterns: names{"k:*"}, OlderThan: age, ScoreUnit: unit}
}

// hoursAgo is half an hour short of so many, so that no entry is near the edge of an age.
func hoursAgo(n int) time.Time { return time.Now().Add(30*time.Minute - time.Duration(n)*time.Hour) }

// fillStream adds an entry for each of the last n hours, and returns their ids.
func fillStream(t kit.Fataler, r redis.UniversalClient, key string, n int) (ids []string) {
	kit.Pipelined(t, r, n, func(pipe redis.Pipeliner, i int) {
		ids = append(ids, fmt.Sprint(hoursAgo(n-i).UnixMilli(), "-0"))
		pipe.XAdd(context.Background(), &redis.XAddArgs{Stream: key, ID: ids[i], Values: []any{"n", i}})
	})
	return ids
}

func TestKeepingTheNewest(t *testing.T) {
	s, r := start(t)
	for newest, list := range map[string]string{"right": "[d e]", "left": "[a b]"} {
		r.Run("FLUSHALL")
		r.Run("RPUSH", "k:list", "a", "b", "c", "d", "e")
		r.Run("ZADD", "k:zset", 3, "c", 1, "a", 2, "b")
		r.Run("RPUSH", "k:short", "a")
		r.Run("SET", "k:string", "a")
		ids := fillStream(t, r, "k:stream", 250)
		params := keeping(2)
		params.Newest = newest
		run := s.Do(trim.Name, params)
		kit.Equal(t, "the result", result(t, run), trim.Result{Matched: 4, Trimmed: 3, Removed: 3 + 1 + 248, OtherType: 1})
		kit.Equal(t, "the report", s.Reported(run), []string{"k:list", "k:stream", "k:zset"})
		kit.Equal(t, "the list", r.Run("LRANGE", "k:list", 0, -1), list)
		kit.Equal(t, "the sorted set", r.Run("ZRANGE", "k:zset", 0, -1), "[b c]")
		kit.Equal(t, "the stream", r.Run("XRANGE", "k:stream", "-", "+"), fmt.Sprintf("[[%s [n 248]] [%s [n 249]]]", ids[248], ids[249]))
	}
}

func TestAPreviewShowsWhichEndOfAListWouldGo(t *testing.T) {
	s, r := start(t)
	r.Run("LPUSH", "k:feed", "oldest", "newest")
	kit.Contains(t, kit.Must(s.Trim.Preview(t.Context(), keeping(1)))(t).Hint, "“newest” would go and “oldest” would stay")
	kit.Says(t, kit.Must(s.Trim.Preview(t.Context(), keeping(2)))(t).Summary, "trim.nothing")
}

func TestRemovingByAge(t *testing.T) {
	s, r := start(t)
	for unit, score := range map[string]func(time.Time) int64{"s": time.Time.Unix, "ms": time.Time.UnixMilli} {
		r.Run("FLUSHALL")
		fillStream(t, r, "k:stream", 1000)
		r.Run("ZADD", "k:zset", score(hoursAgo(25)), "old", score(hoursAgo(24)), "new", score(hoursAgo(-5)), "coming")
		params := olderThan("1d", unit)
		params.DryRun = true
		want := trim.Result{Matched: 2, Trimmed: 2, Removed: 977}
		kit.Equal(t, "the dry run", result(t, s.Do(trim.Name, params)), want)
		params.DryRun = false
		preview := kit.Must(s.Trim.Preview(t.Context(), params))(t)
		kit.Equal(t, "the preview is close", preview.Entries > 970 && preview.Entries < 985, true)
		kit.Equal(t, "the result", result(t, s.Do(trim.Name, params)), want)
		kit.Equal(t, "the stream's length", r.Run("XLEN", "k:stream"), "24")
		kit.Equal(t, "the sorted set", r.Run("ZRANGE", "k:zset", 0, -1), "[new coming]")
	}
}

func TestAKeyThatTheRuleDoesNotFitIsRefusedBeforeAnyWrite(t *testing.T) {
	s, r := start(t)
	noEnd := keeping(1)
	noEnd.Newest = ""
	for _, c := range []struct {
		params  trim.Params
		misfit  []any
		refusal message.Message
	}{
		{noEnd, []any{"RPUSH", "k:odd", "a", "b"}, "trim.needs_end"},
		{olderThan("1d", "s"), []any{"RPUSH", "k:odd", "a"}, "trim.no_ages"},
		{olderThan("1d", ""), []any{"ZADD", "k:odd", hoursAgo(99).Unix(), "a"}, "trim.needs_unit"},
		{olderThan("1d", "ms"), []any{"ZADD", "k:odd", hoursAgo(1).Unix(), "seconds"}, "trim.not_times"},
		{olderThan("1d", "s"), []any{"ZADD", "k:odd", hoursAgo(99).UnixMilli(), "milliseconds"}, "trim.not_times"},
		{olderThan("1d", "s"), []any{"ZADD", "k:odd", hoursAgo(99).Unix(), "a", 1200, "points"}, "trim.not_times"},
	} {
		r.Run("FLUSHALL")
		r.Populate("other", 20_000)
		for i := range 20 {
			fillStream(t, r, fmt.Sprint("k:", i), 30)
		}
		r.Run(c.misfit...)
		writes := r.Stat("rdb_changes_since_last_save")
		_, err := s.Trim.Preview(t.Context(), c.params)
		kit.Says(t, err, c.refusal)
		run := s.Try(trim.Name, c.params)
		kit.Equal(t, "the state", run.State, store.Failed)
		kit.Says(t, run.Error, c.refusal)
		kit.Equal(t, "writes", r.Stat("rdb_changes_since_last_save"), writes)
	}
}

func TestAStreamKeepsWhatAGroupHasYetToReadOrAcknowledge(t *testing.T) {
	s, r := start(t, "--stream-node-max-entries", "4")
	rapid.Check(t, func(t *rapid.T) {
		r.Run("FLUSHALL")
		ids := fillStream(t, r, "k:stream", rapid.IntRange(1, 30).Draw(t, "entries"))
		keep := rapid.IntRange(1, 30).Draw(t, "keep")
		goes := max(len(ids)-keep, 0)
		for group := range rapid.IntRange(0, 2).Draw(t, "groups") {
			read := rapid.IntRange(0, len(ids)).Draw(t, "read")
			pending := rapid.IntRange(0, read).Draw(t, "the one not acknowledged")
			r.Run("XGROUP", "CREATE", "k:stream", group, 0)
			for i, id := range ids[:read] {
				r.Run("XREADGROUP", "GROUP", group, "c", "COUNT", 1, "STREAMS", "k:stream", ">")
				if i != pending {
					r.Run("XACK", "k:stream", group, id)
				}
			}
			goes = min(goes, pending)
		}
		params := rapid.SampledFrom([]trim.Params{keeping(int64(keep)), olderThan(fmt.Sprint(keep, "h"), "")}).Draw(t, "rule")
		for _, params.DryRun = range []bool{true, false} {
			kit.Equal(t, "removed", result(t, s.Do(trim.Name, params)).Removed, int64(goes))
		}
		kit.Equal(t, "the length", r.Run("XLEN", "k:stream"), fmt.Sprint(len(ids)-goes))
		kit.Contains(t, r.Run("XRANGE", "k:stream", "-", "+", "COUNT", 1), ids[goes])
	})
}

func TestWhatChangesAfterThePlanIsRespected(t *testing.T) {
	s, r := start(t)
	fillStream(t, r, "k:stream", 50)
	r.Run("RPUSH", "k:list", "a", "b", "c", "d")
	r.Run("RPUSH", "k:replaced", "a", "b", "c", "d")
	s.AtCheckpoint(2, func(store.Run) error {
		r.Run("XGROUP", "CREATE", "k:stream", "late", 0)
		r.Run("LPOP", "k:list", 2)
		r.Run("SET", "k:replaced", "x")
		return nil
	})
	kit.Equal(t, "removed", result(t, s.Do(trim.Name, keeping(2))).Removed, 0)
	kit.Equal(t, "the lengths", []string{r.Run("XLEN", "k:stream"), r.Run("LLEN", "k:list")}, []string{"50", "2"})
}

func TestALargeKeyIsTrimmedInShortCallsUpToTheCap(t *testing.T) {
	s, r := start(t)
	kit.Pipelined(t, r, 30_001, func(pipe redis.Pipeliner, i int) {
		pipe.ZAdd(t.Context(), "k:zset", redis.Z{Score: float64(i), Member: i})
	})
	r.Run("RPUSH", "steward:own", "a", "b")
	params := keeping(1)
	params.Patterns, params.Max = names{"k:*", "steward:*"}, new(int64(4500))
	run := s.Try(trim.Name, params)
	kit.Equal(t, "the state", run.State, store.Paused)
	kit.Equal(t, "members at the cap", r.Run("ZCARD", "k:zset"), "25501")
	run = s.Resume(run.ID, new(int64(30_000)))
	kit.Equal(t, "the state under a cap that is just enough", run.State, store.Succeeded)
	kit.Equal(t, "the result", result(t, run), trim.Result{Matched: 1, Trimmed: 1, Removed: 30_000, Protected: 1})
	kit.Equal(t, "there were many calls", r.Stat("cmdstat_zremrangebyrank") >= 30_000/redisops.TrimEntries, true)
}

func TestRefusals(t *testing.T) {
	s, _ := start(t)
	for params, refusal := range map[store.Doc]message.Message{
		`{"patterns": ["k:*"]}`:                                        "trim.age_or_length",
		`{"patterns": ["k:*"], "keep": 5, "older_than": "1d"}`:         "trim.age_or_length",
		`{"patterns": ["k:*"], "keep": 0}`:                             "trim.keep_some",
		`{"patterns": ["k:*"], "keep": 5, "newest": "top"}`:            "trim.bad_end",
		`{"patterns": ["k:*"], "older_than": "1d", "score_unit": "h"}`: "trim.bad_unit",
		`{"patterns": ["k:*"], "keep": 5, "type": "hash"}`:             "common.bad_type",
		`{"patterns": ["*"], "keep": 5}`:                               "sweep.unbounded",
	} {
		_, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: trim.Name, Params: params})
		kit.Says(t, err, refusal)
	}
}

func TestALostReplyKeepsTheCount(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	proxy := kit.StartProxy(t, r.Addr)
	fillStream(t, r, "k:stream", 5000)
	proxy.LoseReply("trimStream")
	kit.Equal(t, "removed", result(t, kit.New(t, proxy.URL).Do(trim.Name, keeping(10))).Removed, 4990)
	kit.Equal(t, "replies lost", proxy.Lost(), 1)
}

func TestOnAClusterAndThroughASentinelFailover(t *testing.T) {
	t.Parallel()
	check := func(url string, client redis.UniversalClient, fault func(store.Run) error) {
		s := kit.New(t, url)
		kit.Pipelined(t, client, 500, func(pipe redis.Pipeliner, i int) { pipe.RPush(t.Context(), fmt.Sprint("k:", i), 1, 2, 3) })
		reached := s.AtCheckpoint(3, fault)
		kit.Equal(t, "the result", result(t, s.Do(trim.Name, keeping(1))), trim.Result{Matched: 500, Trimmed: 500, Removed: 1000})
		kit.Equal(t, "reached()", reached(), true)
		for i := range 500 {
			kit.Equal(t, "a list", client.LRange(t.Context(), fmt.Sprint("k:", i), 0, -1).Val(), []string{"3"})
		}
	}
	c := kit.StartCluster(t)
	check(c.URL, c.Client, func(store.Run) error { return errors.New("the process died") })
	group := kit.StartSentinel(t)
	check(group.URL, group.Client, func(store.Run) error {
		group.FailOver()
		return nil
	})
}
