package purge_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

type names = []keyname.Name

func start(t *testing.T, args ...string) (*kit.Steward, *kit.Redis) {
	t.Parallel()
	r := kit.StartRedis(t, args...)
	return kit.New(t, r.URL), r
}

func matching(patterns ...keyname.Name) purge.Params { return purge.Params{Patterns: patterns} }

func result(t kit.Fataler, run store.Run) purge.Result { return kit.Result[purge.Result](t, run) }

func all(n int64) purge.Result { return purge.Result{Matched: n, Deleted: n} }

func TestChoosingKeys(t *testing.T) {
	s, r := start(t)
	for _, c := range []struct {
		params     purge.Params
		gone, kept []string
	}{
		{matching("t:*"), []string{"t:\x00", "t:\n", "t: ", `t:"'`, "t:\xff"}, []string{"t", "u:\xff"}},
		{matching("t:\xff*"), []string{"t:\xff1"}, []string{"t:\uFFFD1", "t:\xfe1"}},
		{matching("t:a b"), []string{"t:a b"}, []string{"t:a", "b"}},
		{purge.Params{Prefixes: names{"cache[ab]:"}}, []string{"cache[ab]:x"}, []string{"cachea:y"}},
		{purge.Params{Patterns: names{"a:*", "*:z"}, Prefixes: names{"b:"}, Excludes: names{"*:keep"}}, []string{"a:1", "b:1", "c:z"}, []string{"a:keep", "b:keep", "c:1"}},
		{purge.Params{Patterns: names{"u:*"}, Regex: `^u:\d+$`}, []string{"u:12"}, []string{"u:12x", "v:1"}},
		{purge.Params{Patterns: names{"*"}, AllKeys: true}, []string{"", "a"}, []string{"asynq:queues", "steward:inbox:1"}},
		{matching("none:*"), nil, []string{"a"}},
	} {
		r.Run("FLUSHALL")
		for _, key := range slices.Concat(c.gone, c.kept) {
			r.Run("SET", key, 1)
		}
		run := s.Do(purge.Name, c.params)
		kit.Equal(t, "left by "+run.Detail.String(), kit.Keys(t, r, "*"), slices.Sorted(slices.Values(c.kept)))
		kit.Equal(t, "the report", s.Reported(run), slices.Sorted(slices.Values(c.gone)))
		kit.Equal(t, "deleted", result(t, run).Deleted, int64(len(c.gone)))
	}
}

func TestAPurgeDeletesWhatRedisSaysMatches(t *testing.T) {
	s, r := start(t)
	word := rapid.StringMatching(`[ab:]{1,5}`)
	rapid.Check(t, func(t *rapid.T) {
		r.Run("FLUSHALL")
		for _, key := range rapid.SliceOfN(word, 1, 30).Draw(t, "keys") {
			r.Run("SET", key, 1)
		}
		globs := rapid.SliceOfN(rapid.StringMatching(`([ab:*?]|\[\^a\]){1,4}`), 2, 8).Draw(t, "globs")
		want := kit.Keys(t, r, "*")
		for _, pattern := range globs[1:] {
			matched, excluded := kit.Keys(t, r, pattern), kit.Keys(t, r, globs[0])
			want = slices.DeleteFunc(want, func(key string) bool { return slices.Contains(matched, key) && !slices.Contains(excluded, key) })
		}
		s.Do(purge.Name, purge.Params{Patterns: keyname.Convert[keyname.Name](globs[1:]), Excludes: names{keyname.Name(globs[0])}, AllKeys: true})
		kit.Equal(t, "keys left", kit.Keys(t, r, "*"), want)
	})
}

func TestRefusals(t *testing.T) {
	s, _ := start(t)
	for params, refusal := range map[store.Doc]message.Message{
		`{}`: "keyspace.no_pattern", `{"patterns": [""]}`: "keyspace.empty_name", `{"prefixes": [""]}`: "keyspace.empty_name",
		`{"patterns": ["*"]}`: "sweep.unbounded", `{"patterns": ["a", "?*"]}`: "sweep.unbounded", `{"patterns": ["[a-z]*"]}`: "sweep.unbounded",
		`{"patterns": ["a"], "regex": "("}`: "keyspace.bad_regex", `{"patterns": ["a"], "max": 0}`: "sweep.bad_cap", `{"patterns": ["a"], "exclude": ["b"]}`: "runner.bad_params",
		`{"patterns": ["a*"], "excludes": ["ab* "]}`:                            "keyspace.spaced_exclude",
		`{"patterns": ["a*"], "excludes": ["App\\Models*"]}`:                    "keyspace.backslash_exclude",
		`{"patterns": ["a"], "members_of": "k", "backup": true}`:                "purge.members_backup",
		kit.Doc(matching(slices.Repeat(names{"a"}, keyspace.MaxPatterns+1)...)): "keyspace.too_many",
		kit.Doc(matching(keyname.Name(strings.Repeat("a", 4097)))):              "keyspace.long_name",
	} {
		_, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: purge.Name, Params: params})
		kit.Says(t, err, refusal)
	}
}

func TestEmptyPagesDoNotEndTheScanAndManyPrefixesShareIt(t *testing.T) {
	s, r := start(t)
	r.Populate("key", 100_000)
	kit.Equal(t, "one among many", result(t, s.Do(purge.Name, matching("key:77777"))), all(1))
	var p purge.Params
	for i := range 5000 {
		p.Prefixes = append(p.Prefixes, keyname.Name(fmt.Sprint("key:", 10_000+2*i)))
	}
	kit.Equal(t, "many prefixes", result(t, s.Do(purge.Name, p)), all(5000))
}

func TestConditionsAreCheckedAtTheMomentOfDeletion(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 5)
	r.Run("EXPIRE", "k:0", 1000)
	r.Run("SADD", "k:set", 1)
	s.AtCheckpoint(1, func(store.Run) error {
		r.Run("EXPIRE", "k:1", 1000)
		r.Run("SUNIONSTORE", "k:2", "k:set")
		return nil
	})
	run := s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, NoTTL: true, Type: "string"})
	kit.Equal(t, "left", kit.Keys(t, r, "*"), []string{"k:0", "k:1", "k:2", "k:set"})
	kit.Equal(t, "the run", result(t, run), all(2))
	kit.Equal(t, "the run", s.Reported(run), []string{"k:3", "k:4"})
}

func TestMembers(t *testing.T) {
	// A set of small integers comes back in one page, whatever COUNT says.
	s, r := start(t, "--set-max-intset-entries", "50000")
	kit.Pipelined(t, r, 20_000, func(pipe redis.Pipeliner, i int) {
		pipe.SAdd(t.Context(), "set", i)
		if i < 2000 {
			pipe.HSet(t.Context(), "hash", i, "a value that ends in 0")
			pipe.ZAdd(t.Context(), "zset", redis.Z{Member: i, Score: 10})
		}
	})
	for key, want := range map[keyname.Name]int64{"set": 10_000, "hash": 1000, "zset": 1000, "missing": 0} {
		kit.Equal(t, "removed from "+string(key), result(t, s.Do(purge.Name, purge.Params{Patterns: names{"*[02468]"}, AllKeys: true, MembersOf: key})), all(want))
	}
	kit.Equal(t, "sizes: SCARD", r.Run("SCARD", "set"), "10000")
	kit.Equal(t, "sizes: HLEN", r.Run("HLEN", "hash"), "1000")
	kit.Equal(t, "sizes: ZCARD", r.Run("ZCARD", "zset"), "1000")
	if calls := r.Stat("cmdstat_srem"); calls < 2 {
		t.Errorf("one huge page was removed in %v calls", calls)
	}
}

func TestTheCapPausesAndCanBeRaised(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 2500)
	run := s.Try(purge.Name, purge.Params{Patterns: names{"k:*"}, Max: new(int64(777))})
	kit.Equal(t, "the run: state", run.State, store.Paused)
	kit.Equal(t, "the run: halt", run.Halt, store.ByCap)
	kit.Equal(t, "the run", result(t, run), all(777))
	kit.Equal(t, "the run: DBSIZE", r.Run("DBSIZE"), "1723")
	kit.Equal(t, "the run", len(s.Reported(run)), 777)
	kit.Equal(t, "resumed as it was", result(t, s.Resume(run.ID, nil)), all(777))
	run = s.Resume(run.ID, new(int64(2500))) // exactly enough
	kit.Equal(t, "the run: state", run.State, store.Succeeded)
	kit.Equal(t, "the run", result(t, run), all(2500))
	kit.Equal(t, "the run: DBSIZE", r.Run("DBSIZE"), "0")
}

func TestCancellingASlowPurgeLeavesAnExactReport(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 50_000)
	s.Work()
	id := s.Submit(purge.Name, purge.Params{Patterns: names{"k:*"}, Rate: 100}).ID
	kit.Eventually(t, "some are gone", func() bool { return r.Run("DBSIZE") != "50000" })
	kit.Must(s.Runs.Stop(t.Context(), kit.Admin, id, runner.Cancel))(t)
	run := s.Await(id, store.Cancelled)
	gone := 50_000 - r.DBSize(t.Context()).Val()
	kit.Equal(t, "the run", result(t, run), all(gone))
	kit.Equal(t, "the run", int64(len(s.Reported(run))), gone)
	kit.Equal(t, "the run", r.Exists(t.Context(), s.Reported(run)...).Val(), 0)
}

func TestASlowPurgeShowsHowFarItIs(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 500)
	reached := s.AtCheckpoint(15, func(started store.Run) error {
		run, gone := kit.Must(s.Store.Run(t.Context(), started.ID))(t), 500-r.DBSize(t.Context()).Val()
		if counted := result(t, run).Deleted; counted == 0 || gone-counted > 40 || math.Abs(500*run.Fraction-float64(gone)) > 50 {
			t.Errorf("with %d keys gone it shows %d, and %.2f done", gone, counted, run.Fraction)
		}
		return nil
	})
	kit.Equal(t, "the result", result(t, s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Rate: 200})), all(500))
	kit.Equal(t, "it was looked at", reached(), true)
}

func TestProtectedKeysAreSkippedAndCounted(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	settings := kit.Settings(t, r.URL)
	settings.Queue, settings.Protect = r.URL, []string{"a:maker*"}
	maker := kit.Open(t, settings)
	settings.Protect = []string{"a:worker*"}
	worker := kit.Open(t, settings)
	kit.Must(maker.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "x", Prizes: lottery.Prizes(1), Set: "a:entrants"}))(t)
	kit.Must(maker.Inboxes.Save(t.Context(), kit.Admin, "", inbox.Spec{Name: "x", Lists: []string{"a:list"}, Disabled: true}))(t)
	r.Run("MSET", "a:maker", 1, "a:worker", 1, "a:entrants", 1, "a:list", 1, "a:junk", 1)

	id := maker.Submit(purge.Name, matching("a*")).ID
	before := kit.Keys(t, r, "*")
	worker.Worker.Execute(t.Context(), id)
	kit.Contains(t, before, "asynq:")
	kit.Equal(t, "the result", result(t, worker.Await(id, store.Succeeded)), purge.Result{Matched: 1, Deleted: 1, Protected: int64(len(before) - 1)})
	kit.Equal(t, "left", kit.Keys(t, r, "*"), slices.DeleteFunc(before, func(key string) bool { return key == "a:junk" }))
	kit.Says(t, worker.Try(purge.Name, purge.Params{Patterns: names{"u*"}, MembersOf: "a:entrants"}).Error, "keyspace.protected")
}

func TestPreviewAndDryRunDeleteNothing(t *testing.T) {
	s, r := start(t)
	r.Populate("deal/a", 900)
	r.Populate("deal/b", 100)
	preview := kit.Must(runner.Preview(t.Context(), s.Purge, kit.Admin, matching("deal/*")))(t)
	kit.Equal(t, "the preview: count", preview.Count, 1000)
	kit.Equal(t, "the preview: exact", preview.Exact, true)
	kit.Equal(t, "the preview: cap", preview.Cap, 2000)
	kit.Equal(t, "the preview: address", preview.Address, r.Addr+"/0")
	kit.Equal(t, "the preview: number of samples", len(preview.Samples), 10)
	kit.Equal(t, "the preview", preview.Bytes > 20_000, true)
	kit.Equal(t, "the preview: groups", preview.Groups, []sweep.Group{{Prefix: "deal/a:", Count: 900}, {Prefix: "deal/b:", Count: 100}})
	for pattern, cause := range map[keyname.Name]string{
		"^deal/.*": "regular expression", "deal/*" + " ": "space", "deal/": "no wildcard", "DEAL/*": "letter case",
		`\xac\xed*`: "does not stand for bytes", `*App\User:*`: `write two: *App\\User:*`,
	} {
		preview := kit.Must(runner.Preview(t.Context(), s.Purge, kit.Admin, matching(pattern)))(t)
		kit.Contains(t, fmt.Sprint(preview.Summary, preview.Hint, preview.Cap), "Nothing matches", cause, "1000")
	}
	sparing := kit.Must(runner.Preview(t.Context(), s.Purge, kit.Admin, purge.Params{Patterns: names{"deal/*"}, Excludes: names{"deal/b*", `deal/a*\ `}}))(t)
	kit.Equal(t, "spared", sparing.Spared, []sweep.Spared{{Exclude: "deal/b*", Count: 100}, {Exclude: `deal/a*\ `}})
	run := s.Do(purge.Name, purge.Params{Patterns: names{"deal/b*"}, DryRun: true, Max: new(int64(1))})
	kit.Equal(t, "the dry run", result(t, run), purge.Result{Matched: 100})
	kit.Equal(t, "the dry run", s.Reported(run), kit.Keys(t, r, "deal/b*"))
	kit.Equal(t, "the dry run: DBSIZE", r.Run("DBSIZE"), "1000")
}

func TestBackupAndUndo(t *testing.T) {
	s, r := start(t)
	r.Run("MSET", "k:changed", "old", "k:returns", "old", "k:\xff", "bytes", "k:huge", strings.Repeat("x", sweep.MaxBackupKey+1))
	r.Run("SET", "k:timed", 1, "PXAT", 4102444800000)
	r.Run("HSET", "k:hash", "a", 1, "b", 2)
	r.Run("XADD", "k:stream", "1-1", "a", 1)
	s.AtCheckpoint(1, func(store.Run) error { // between the dump and the deletion
		r.Run("SET", "k:changed", "new")
		r.Run("PEXPIREAT", "k:hash", 4102444800001)
		return nil
	})
	run := s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true})
	kit.Equal(t, "the result", result(t, run), purge.Result{Matched: 7, Deleted: 6, TooLarge: 1, Left: names{"k:huge"}})

	r.Run("SET", "k:returns", "newer")
	undo := s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})
	kit.Equal(t, "the undo", kit.Result[purge.UndoResult](t, undo), purge.UndoResult{Restored: 5, Existing: 1, Left: names{"k:returns"}})
	kit.Equal(t, "the undo", s.Reported(undo), []string{"k:returns"})
	kit.Equal(t, "the values: MGET", r.Run("MGET", "k:changed", "k:returns", "k:\xff"), "[new newer bytes]")
	kit.Equal(t, "the values: PEXPIRETIME", r.Run("PEXPIRETIME", "k:timed"), "4102444800000")
	kit.Equal(t, "the values: PEXPIRETIME", r.Run("PEXPIRETIME", "k:hash"), "4102444800001")
	kit.Equal(t, "the values: HGET", r.Run("HGET", "k:hash", "b"), "2")
	kit.Equal(t, "the values: XLEN", r.Run("XLEN", "k:stream"), "1")

	kit.OK(t, s.Store.Prune(t.Context(), run.FinishedAt.Add(store.BackupLife+time.Hour), 90*24*time.Hour))
	_, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: purge.UndoName, Params: kit.Doc(purge.UndoParams{Run: run.ID})})
	kit.Says(t, err, "purge.nothing_to_undo")
}

func TestAHalfPrunedBackupIsNotPassedOffAsWhole(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 20_000)
	purged := s.Do(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Backup: true})
	s.AtCheckpoint(1, func(store.Run) error { return s.Store.ExpireBackup(t.Context(), purged.ID) })
	kit.Says(t, s.Try(purge.UndoName, purge.UndoParams{Run: purged.ID}).Error, "purge.expired_meanwhile")

	kit.OK(t, s.Store.PutChunk(t.Context(), store.Blob{Owner: purged.ID, Name: store.BackupBlob}, 2, []byte("left by a pruning that was killed")))
	kit.Equal(t, "a part counts as a backup", kit.Must(s.Store.HasBackup(t.Context(), purged.ID))(t), false)
}

func TestAnUndoThatStartsOverLeavesWhatItReportedAsLeft(t *testing.T) {
	s, r := start(t)
	r.Run("MSET", "k:lost", "old", "k:returns", "old")
	purged := s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true})
	r.Run("SAVE")
	r.Run("SET", "k:returns", "newer")
	s.Worker.Saved = func(store.Run) error {
		if r.Run("DBSIZE") == "2" {
			r.Restart()
		}
		return nil
	}
	undo := s.Do(purge.UndoName, purge.UndoParams{Run: purged.ID})
	kit.Equal(t, "s.Reported(undo)", s.Reported(undo), []string{"k:returns"})
	kit.Equal(t, "keys", kit.Keys(t, r, "*"), []string{"k:lost"})
}

func TestAKeyThatNeverHoldsStillIsLeftAndReported(t *testing.T) {
	s, r := start(t)
	r.Run("MSET", "k:busy", 0, "k:calm", 0)
	s.Worker.Saved = func(store.Run) error { return r.Incr(t.Context(), "k:busy").Err() }
	kit.Equal(t, "the result", result(t, s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true})), purge.Result{Matched: 2, Deleted: 1, Changing: 1, Left: names{"k:busy"}})
}

func TestPlaceholders(t *testing.T) {
	t.Parallel()
	for _, unsafe := range []purge.Params{
		matching("user:${id}*"), matching("user:*${id}:x"), matching("user:${id}?"), matching("user:[${id}]"), matching("user:${id}[0-9]"), matching(`user:\${id}:*`),
		matching("user:${a}${b}:*"), matching("user:${not a name}:*"), {Prefixes: names{"user:${id}"}}, {Patterns: names{"a:*"}, Excludes: names{"a:${id}"}},
	} {
		_, err := purge.Kind{}.Placeholders(t.Context(), unsafe)
		kit.Contains(t, err, "laceholder")
	}
	safe := purge.Params{Patterns: names{"user:${id}:*", "*:${shop}:${id}"}, Prefixes: names{"c[${id}]:"}}
	kit.Equal(t, "names", kit.Must(purge.Kind{}.Placeholders(t.Context(), safe))(t), []string{"id", "shop"})
	kit.Equal(t, "filled", kit.Must(purge.Kind{}.Fill(safe, map[string]string{"id": "*", "shop": "${id}"}))(t),
		purge.Params{Patterns: names{`user:\*:*`, `*:${id}:\*`}, Prefixes: names{"c[*]:"}})
}

func TestProtectingKeysAfterACrashKeepsTheBackupOfThoseAlreadyGone(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 10)
	s.AtCheckpoint(1, func(store.Run) error { // as if it had died between the deletion and the count
		r.Run("DEL", "k:1", "k:2")
		return problem.New(problem.Conflict, "The process died.")
	})
	run := s.Try(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true})
	s.Runs.Protect = names{"k:*"}
	kit.Equal(t, "the result", result(t, s.Resume(run.ID, nil)), all(2))
	kit.Equal(t, "the result: DBSIZE", r.Run("DBSIZE"), "8")
	s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})
	kit.Equal(t, "keys", r.Run("DBSIZE"), "10")
}

func TestUndoEndsAPausedPurgeAndRestoresOnlyWhatItDeleted(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 3)
	r.Run("HSET", "k:lopsided", "huge", strings.Repeat("x", sweep.MaxBackupKey))
	kit.Pipelined(t, r, 2000, func(pipe redis.Pipeliner, i int) { pipe.HSet(t.Context(), "k:lopsided", i, i) })
	s.AtCheckpoint(1, func(store.Run) error { return r.Del(t.Context(), "k:1").Err() })
	run := s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true})
	kit.Equal(t, "too large", result(t, run).Left, names{"k:lopsided"})
	s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})
	kit.Equal(t, "keys", kit.Keys(t, r, "*"), []string{"k:0", "k:2", "k:lopsided"})

	run = s.Try(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true, Max: new(int64(1))})
	s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})
	s.Await(run.ID, store.Cancelled)
}

func TestARepointedPurgeScansTheNewDatabaseFromTheStart(t *testing.T) {
	s, r := start(t)
	r.Populate("k", 3000)
	run := s.Try(purge.Name, purge.Params{Patterns: names{"k:*"}, Max: new(int64(2000))})
	r.Populate("k", 3000)
	r.Run("SWAPDB", 0, 1)
	settings := s.Settings
	settings.Target = []string{r.URL + "/1"}
	moved := kit.Open(t, settings)
	kit.OK(t, moved.Runs.Repoint(t.Context(), kit.Admin, run.Binding, "default"))
	kit.Equal(t, "the result", result(t, moved.Resume(run.ID, new(int64(9000)))), all(5000))
}
