package purge_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	"steward/internal/sweep"
	kit "steward/internal/testkit"
)

func TestApplyingADryRunTakesItsListAndChecksItAgain(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 5000)
	dry := s.Do(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Type: "string", NoTTL: true, DryRun: true})
	r.Run("SET", "tmp:new", 1)
	r.Run("EXPIRE", "tmp:1", 1000)
	r.Run("DEL", "tmp:2", "tmp:3")
	r.Run("SADD", "tmp:3", "now a set")

	for _, wrong := range []purge.Params{{FromRun: dry.ID, Patterns: names{"t*"}}, {FromRun: "nothing"}, {FromRun: s.Do(purge.Name, matching("none:*")).ID}} {
		_, _, err := s.Runs.Check(t.Context(), kit.Admin, purge.Name, kit.Doc(wrong))
		kit.Equal(t, "the field refused", problem.As(err).Field, "from_run")
	}
	kit.Equal(t, "the preview", kit.Must(runner.Preview(t.Context(), s.Purge, kit.Admin, purge.Params{FromRun: dry.ID}))(t).Count, 4997)
	capped := s.Try(purge.Name, purge.Params{FromRun: dry.ID, Max: new(int64(3500))})
	applied := s.Resume(capped.ID, new(int64(9000)))
	kit.Equal(t, "the result", result(t, applied), all(4997))
	kit.Equal(t, "names in the report", len(s.Reported(applied)), 4997)
	kit.Equal(t, "keys left", kit.Keys(t, r, "*"), []string{"tmp:1", "tmp:3", "tmp:new"})
}

func TestApplyingADryRunOfMembers(t *testing.T) {
	s, r := start(t)
	r.Run("ZADD", "scores", 0, "old:1", 1, "old:2", 2, "keep")
	dry := s.Do(purge.Name, purge.Params{Patterns: names{"old:*"}, MembersOf: "scores", DryRun: true})
	r.Run("ZADD", "scores", 3, "old:new")
	r.Run("ZREM", "scores", "old:2")
	kit.Equal(t, "the report", s.Reported(s.Do(purge.Name, purge.Params{FromRun: dry.ID})), []string{"old:1"})
	kit.Equal(t, "members left", r.Run("ZRANGE", "scores", 0, -1), "[keep old:new]")
}

func TestAnUndoThatNeverBeganDoesNotEndItsPurge(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 50)
	capped := s.Try(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Backup: true, Max: new(int64(10))})
	undo := s.Submit(purge.UndoName, purge.UndoParams{Run: capped.ID})
	kit.Must(s.Runs.Stop(t.Context(), kit.Admin, undo.ID, runner.Cancel))(t)
	kit.Equal(t, "the resumed purge", result(t, s.Resume(capped.ID, new(int64(100)))), all(50))
}

func TestAnUndoPausesRatherThanEvict(t *testing.T) {
	s, r := start(t)
	r.Run("DEBUG", "POPULATE", 10_000, "tmp", 1000) // these compress well, so their dumps say little of their size
	purged := s.Do(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Backup: true})
	r.Run("DEBUG", "POPULATE", 5000, "other", 1000)
	used := int(r.Stat("used_memory"))
	r.Run("CONFIG", "SET", "maxmemory", used+5<<20, "maxmemory-policy", "allkeys-lru")

	undo := s.Try(purge.UndoName, purge.UndoParams{Run: purged.ID})
	kit.Equal(t, "why it is paused", undo.Halt, store.ByMemory)
	kit.Contains(t, undo.Error, "needs about 1", "MB free", "evict")
	kit.Equal(t, "keys", r.Run("DBSIZE"), "5000")

	r.Run("CONFIG", "SET", "maxmemory", used+17<<20)
	s.AtCheckpoint(3, func(store.Run) error { // the application takes the room halfway
		r.Run("CONFIG", "SET", "maxmemory", int(r.Stat("used_memory"))+2<<20)
		return nil
	})
	kit.Equal(t, "why it is paused again", s.Resume(undo.ID, nil).Halt, store.ByMemory)
	r.Run("CONFIG", "SET", "maxmemory", used+20<<20)
	kit.Equal(t, "the undo", kit.Result[purge.UndoResult](t, s.Resume(undo.ID, nil)), purge.UndoResult{Restored: 10_000})
	kit.Equal(t, "keys evicted", r.Stat("evicted_keys"), 0)
}

func TestKeysWithNoOtherCopyAreProtected(t *testing.T) {
	s, r := start(t)
	ctx := t.Context()
	kept := []string{"file:red", "job:red", "lottery:waiting", "lottery:weekly", "pruned:red"}
	for _, key := range append(kept, "rebuilt:red") {
		r.Run("SADD", key, "x")
	}
	for prefix, source := range map[string]tagindex.Source{"pruned:": {Items: "p:*"}, "file:": {Type: tagindex.File}, "rebuilt:": {Hashes: "p:*", Field: "tags"}} {
		kit.Must(s.Indexes.Save(ctx, kit.Admin, "", tagindex.Definition{Name: prefix, Prefix: &prefix, Source: source}))(t)
	}
	for kind, params := range map[string]any{
		lottery.DrawKind: lottery.DrawParams{Set: "lottery:weekly", Winners: 1},
		tagindex.Kind:    tagindex.Params{Layout: tagindex.Layout{Prefix: new("job:"), Source: tagindex.Source{Items: "p:*"}}},
	} {
		kit.Must(s.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: kind, Kind: kind, Params: kit.Doc(params)}))(t)
	}
	s.Submit(lottery.DrawKind, lottery.DrawParams{Set: "lottery:waiting", Winners: 1})
	s.Do(purge.Name, matching("*:*"))
	kit.Equal(t, "keys left", kit.Keys(t, r, "*"), kept)
}

func TestABackupThatCouldNotBeUndoneDeletesNothing(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t, "--user", "u", "on", ">pw", "~*", "+@all", "-exists")
	r.Populate("tmp", 5)
	s, params := kit.New(t, "redis://u:pw@"+r.Addr), purge.Params{Patterns: names{"tmp:*"}, Backup: true}
	_, err := s.Purge.Preview(t.Context(), params)
	kit.Equal(t, "the preview refuses", problem.Is(err, problem.Conflict), true)
	run := s.Try(purge.Name, params)
	kit.Contains(t, run.Error, "EXISTS", "undo")
	kit.Equal(t, "keys", r.Run("DBSIZE"), "5")
}

func TestKeysThatASnapshotBringsBackCountOnce(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 6000)
	r.Run("SAVE")
	capped := s.Try(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Backup: true, Max: new(int64(3050))})
	r.Restart()
	run := s.Resume(capped.ID, new(int64(6000)))
	kit.Equal(t, "the result", result(t, run), all(6000))
	kit.Equal(t, "names in the report", len(s.Reported(run)), 6000)
	undo := s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})
	kit.Equal(t, "the undo", kit.Result[purge.UndoResult](t, undo), purge.UndoResult{Restored: 6000})
}

func TestAReplicaThatNeverAcknowledgesIsNotWaitedFor(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 3000)
	kit.Start(t, kit.Command(kit.Find(t, "redis-cli", "valkey-cli"), "-p", r.Port(), "--replica"))
	kit.Eventually(t, "it is attached", func() bool { return strings.Contains(r.Run("INFO", "replication"), "state=online") })
	run := s.Do(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Rate: 1000}) // long enough for it to seem behind
	kit.Equal(t, "it waited", strings.Contains(fmt.Sprint(kit.Must(s.Store.Timeline(t.Context(), run.ID))(t)), "replica"), false)
}

// covers fails unless a figure is within 20% of the truth, or comes with a range that holds it.
func covers(t *testing.T, what string, figure int64, r *sweep.Range, truth int64) {
	t.Helper()
	if r == nil && 5*max(figure-truth, truth-figure) > truth || r != nil && (r.Least > truth || r.Most != 0 && r.Most < truth) {
		t.Fatalf("%s is %d, but the preview gives %d with the range %+v", what, truth, figure, r)
	}
}

func TestAnEstimateAfterAnInterruptedPurge(t *testing.T) {
	t.Parallel()
	single, cluster := kit.StartRedis(t), kit.StartCluster(t)
	single.Populate("tmp", 80_000)
	single.Populate("keep", 20_000)
	kit.Fill(t, cluster.Client, "tmp", 80_000)
	kit.Fill(t, cluster.Client, "keep", 20_000)
	for _, url := range []string{single.URL, cluster.URL} {
		s := kit.New(t, url)
		s.Try(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Max: new(int64(50_000))})
		s.Purge.ScanTime = time.Nanosecond // as on a keyspace too large to scan
		preview := kit.Must(s.Purge.Preview(t.Context(), matching("tmp:*")))(t)
		kit.Equal(t, "exact", preview.Exact, false)
		covers(t, "the count", preview.Count, preview.CountRange, 30_000)
		covers(t, "the figure alone", preview.Count, nil, 30_000)
	}
}

func TestAFewLargeKeysAreNeitherMissedNorMultiplied(t *testing.T) {
	s, r := start(t)
	ctx := t.Context()
	r.Populate("keep", 20_000)
	r.Populate("tmp", 20_000)
	r.Run("DEBUG", "POPULATE", 4, "tmp:large", 3_000_000)
	keys := kit.Keys(t, r, "tmp:*")
	sizes := make([]*redis.IntCmd, len(keys))
	kit.Pipelined(t, r, len(keys), func(pipe redis.Pipeliner, i int) { sizes[i] = pipe.MemoryUsage(ctx, keys[i]) })
	var truth int64
	for _, size := range sizes {
		truth += size.Val()
	}
	s.Purge.ScanTime = time.Minute
	whole := kit.Must(s.Purge.Preview(ctx, matching("tmp:*")))(t)
	kit.Equal(t, "the memory, with time to measure it all", whole.Bytes, truth)
	s.Purge.ScanTime = time.Nanosecond
	for range 3 {
		sampled := kit.Must(s.Purge.Preview(ctx, matching("tmp:*")))(t)
		covers(t, "the memory", sampled.Bytes, sampled.BytesRange, truth)
	}
}

func TestAKeyTooLargeToBackUpIsInNoCount(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 3)
	r.Run("DEBUG", "POPULATE", 1, "tmp:large", 6_000_000)
	params := purge.Params{Patterns: names{"tmp:*"}, Backup: true, DryRun: true}
	preview := kit.Must(s.Purge.Preview(t.Context(), params))(t)
	kit.Equal(t, "the preview's count", preview.Count, 3)
	kit.Equal(t, "too large", preview.TooLarge, 1)
	kit.Equal(t, "its memory is left out", preview.Bytes < 1000, true)
	dry := s.Do(purge.Name, params)
	kit.Equal(t, "the dry run", result(t, dry), purge.Result{Matched: 3, TooLarge: 1, Left: names{"tmp:large:0"}})
	kit.Equal(t, "its list", s.Reported(dry), []string{"tmp:0", "tmp:1", "tmp:2"})
}

func TestDroppingABackupGivesItsSpaceBack(t *testing.T) {
	s, r := start(t)
	ctx, value := t.Context(), make([]byte, 1<<20)
	kit.Pipelined(t, r, 20, func(pipe redis.Pipeliner, i int) {
		rand.Read(value)
		pipe.Set(ctx, fmt.Sprint("tmp:", i), string(value), 0)
	})
	run := s.Do(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Backup: true})
	undo := s.Submit(purge.UndoName, purge.UndoParams{Run: run.ID})
	kit.Contains(t, s.Purge.DropBackup(ctx, kit.Admin, run.ID), undo.ID)
	kit.Must(s.Runs.Stop(ctx, kit.Admin, undo.ID, runner.Cancel))(t)

	kit.OK(t, s.Purge.DropBackup(ctx, kit.Admin, run.ID))
	kit.OK(t, s.Tidy(ctx))
	var size int64
	for _, file := range kit.Must(filepath.Glob(filepath.Join(s.Settings.Data, "steward.db*")))(t) {
		size += kit.Must(os.Stat(file))(t).Size()
	}
	kit.Equal(t, "whole megabytes on disk", size>>20, 0)
	_, _, err := s.Runs.Check(ctx, kit.Admin, purge.UndoName, kit.Doc(purge.UndoParams{Run: run.ID}))
	kit.Says(t, err, "purge.nothing_to_undo")
}
