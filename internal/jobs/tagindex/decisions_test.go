package tagindex_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/tagindex"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestADryRunIsAppliedOnlyWhileItStillHolds(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	s := kit.New(t, r.URL, "other="+r.URL+"/1")
	definition := tagindex.Definition{Name: "shop", Type: tagindex.File}
	index := kit.Must(s.Indexes.Save(ctx, kit.Admin, "", definition))(t)
	send := func(tag string, dry bool) store.Run {
		run := kit.Must(s.Indexes.Rebuild(ctx, kit.Admin, index.ID, tagindex.Params{DryRun: dry}, "export.csv", strings.NewReader("Handle,Tags\nhat,"+tag+"\n")))(t)
		s.Worker.Execute(ctx, run.ID)
		return s.Await(run.ID, store.Succeeded)
	}
	apply := func(dry store.Run) (store.Run, error) {
		return runner.Start(ctx, s.Runs, kit.Admin, runner.Request{Kind: tagindex.Kind}, tagindex.Params{FromRun: dry.ID})
	}

	older := send("older", true)
	overtaken := kit.Must(apply(older))(t)
	send("newer", false)
	s.Worker.Execute(ctx, overtaken.ID)
	kit.Says(t, s.Await(overtaken.ID, store.Failed).Error, "tagindex.later_file")
	_, err := apply(older)
	kit.Equal(t, "applying it again is refused", problem.Is(err, problem.Conflict), true)
	kit.Equal(t, "the sets", kit.Sets(t, r, "tag:"), map[string][]string{"newer": {"hat"}})

	s.Do(tagindex.Kind, tagindex.Params{FromRun: send("newest", true).ID})
	kit.Equal(t, "the sets", kit.Sets(t, r, "tag:"), map[string][]string{"newest": {"hat"}})

	beforeTheMove := send("moved", true)
	definition.Target = "other"
	kit.Must(s.Indexes.Save(ctx, kit.Admin, index.ID, definition))(t)
	_, err = apply(beforeTheMove)
	kit.Says(t, err, "tagindex.edited")
}

func TestAWriteThatIsMadeAgainCountsOnce(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, r.URL)
	kit.Pipelined(t, r, 3000, func(pipe redis.Pipeliner, i int) {
		pipe.HSet(t.Context(), fmt.Sprint("product:", i), "tags", "red")
		if i < 50 {
			pipe.SAdd(t.Context(), "tag:stale", i)
		}
	})
	r.Run("SAVE")
	reached := s.AtCheckpoint(4, func(store.Run) error {
		r.Restart()
		return nil
	})
	result := kit.Result[tagindex.Result](t, s.Do(tagindex.Kind, tagindex.Params{Hashes: "product:*", Field: "tags"}))
	kit.Equal(t, "restarted", reached(), true)
	kit.Equal(t, "in all", tagindex.Change{Added: result.Added, Removed: result.Removed}, tagindex.Change{Added: 3000, Removed: 50})
	kit.Equal(t, "by tag", result.Changes, []tagindex.Change{{Tag: "red", Added: 3000}, {Tag: "stale", Removed: 50}})
}

func TestAStoppedOneOffCannotEmptyAnIndexThatWasSavedSince(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, r.URL)
	r.Run("HSET", "product:p1", "tags", "red")
	r.Run("SADD", "tag:red", "p1")
	stopped := s.Try(tagindex.Kind, tagindex.Params{Hashes: "other:*", Field: "tags"})
	kit.Equal(t, "what stopped it", stopped.Halt, store.ByGuard)
	save(t, s, products)
	kit.Says(t, s.Resume(stopped.ID, new(int64(100))).Error, "tagindex.overlapping_prefix")
	kit.Equal(t, "the sets", kit.Sets(t, r.Client, "tag:"), sets{"red": {"p1"}})
}
