package runner_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"steward/internal/fair"
	"steward/internal/jobs/analyze"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/jobs/trim"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A scenario sets up some work on an empty Redis, and returns it with a way to sum up what a run of it did.
type scenario func(t *testing.T, s *kit.Steward, r *kit.Redis) (kind string, params any, sumUp func(store.Run) outcome)

// An outcome is what a run came to. Each scenario fills in the parts that it has.
type outcome struct {
	Result       any
	Keys, Report []string
	Sets         map[string][]string
	Newer        string // the value of a key that was set again
	Counts       string
	Lists        int
	Entrants     []fair.Entrant
	Members      []string // of a lottery's set, with its winners put back
}

func purging(params purge.Params) scenario {
	return func(t *testing.T, s *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
		r.Populate("tmp", 700)
		r.Populate("keep", 700)
		params.Patterns = []keyname.Name{"tmp:*"}
		return purge.Name, params, func(run store.Run) outcome {
			return outcome{Result: kit.Result[purge.Result](t, run), Keys: kit.Keys(t, r, "*"), Report: s.Reported(run)}
		}
	}
}

func undoing(t *testing.T, s *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	r.Populate("tmp", 1200)
	purged := s.Do(purge.Name, purge.Params{Patterns: []keyname.Name{"tmp:*"}, Backup: true})
	r.Run("SET", "tmp:7", "newer")
	return purge.UndoName, purge.UndoParams{Run: purged.ID}, func(run store.Run) outcome {
		return outcome{Result: kit.Result[purge.UndoResult](t, run), Keys: kit.Keys(t, r, "*"), Newer: r.Run("GET", "tmp:7")}
	}
}

// counts is how many keys a Redis has, how many of them expire, and how long its first list is.
func counts(r *kit.Redis) string {
	keys, _, _ := strings.Cut(r.Run("INFO", "keyspace"), ",avg_ttl")
	return keys + " " + r.Run("LLEN", "feed:0")
}

func expiring(t *testing.T, s *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	r.Populate("tmp", 700)
	r.Populate("keep", 700)
	return expire.Name, expire.Params{Patterns: []keyname.Name{"tmp:*"}, TTL: "1d"}, func(run store.Run) outcome {
		return outcome{Result: kit.Result[expire.Result](t, run), Counts: counts(r), Report: s.Reported(run)}
	}
}

func persisting(t *testing.T, s *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	kind, params, _ := expiring(t, s, r)
	return expire.UndoName, runner.UndoParams{Run: s.Do(kind, params).ID}, func(run store.Run) outcome {
		return outcome{Result: kit.Result[expire.UndoResult](t, run), Counts: counts(r)}
	}
}

func trimming(t *testing.T, s *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	kit.Pipelined(t, r, 6000, func(pipe redis.Pipeliner, i int) { pipe.RPush(t.Context(), fmt.Sprint("feed:", i%300), i) })
	return trim.Name, trim.Params{Patterns: []keyname.Name{"feed:*"}, Keep: new(int64(5)), Newest: "right"}, func(run store.Run) outcome {
		return outcome{Result: kit.Result[trim.Result](t, run), Counts: counts(r), Report: s.Reported(run)}
	}
}

func analyzing(t *testing.T, _ *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	r.Populate("tmp", 2000)
	return analyze.Name, analyze.Params{}, func(run store.Run) outcome {
		result := kit.Result[analyze.Result](t, run)
		return outcome{Result: analyze.Result{Keys: result.Keys, Bytes: result.Bytes, Families: result.Families}}
	}
}

func drawingFromSet(t *testing.T, _ *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	r.Run("SADD", "lottery:1", "a", "b", "c", "d", "e")
	return lottery.DrawKind, lottery.DrawParams{Set: "lottery:1", Winners: 2}, func(run store.Run) outcome {
		result, everyone := kit.Result[lottery.Result](t, run), kit.Sets(t, r, "lottery:")["1"]
		for _, winner := range result.Winners {
			everyone = append(everyone, string(winner.Entrant))
		}
		return outcome{Result: lottery.Result{Entrants: result.Entrants, Left: result.Left}, Members: slices.Sorted(slices.Values(everyone))}
	}
}

func importing(t *testing.T, s *kit.Steward, _ *kit.Redis) (string, any, func(store.Run) outcome) {
	l := kit.Must(s.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: store.NewID(), Prizes: lottery.Prizes(1)}))(t)
	upload := kit.Must(s.Lotteries.Upload(t.Context(), l.ID, "list.csv", strings.NewReader("id\na\nb\na\n")))(t)
	return lottery.ImportKind, lottery.ImportParams{Lottery: l.ID, Upload: upload.ID}, func(run store.Run) outcome {
		return outcome{Result: run.Status, Lists: len(kit.Must(s.Store.Lists(t.Context(), l.ID))(t)), Entrants: kit.Must(s.Lotteries.Entered(t.Context(), l))(t)}
	}
}

func reindexing(t *testing.T, _ *kit.Steward, r *kit.Redis) (string, any, func(store.Run) outcome) {
	kit.Pipelined(t, r, 1100, func(pipe redis.Pipeliner, i int) {
		pipe.HSet(t.Context(), fmt.Sprint("product:", i), "tags", fmt.Sprintf("a%d,b", i%7))
		if i < 50 {
			pipe.SAdd(t.Context(), "tag:dead", i)
		}
	})
	return tagindex.Kind, tagindex.Params{Hashes: "product:*", Field: "tags"}, func(run store.Run) outcome {
		result := kit.Result[tagindex.Result](t, run)
		result.Survey = tagindex.Survey{Items: result.Items, Pairs: result.Pairs} // the rest is of the last comparison
		return outcome{Result: result, Sets: kit.Sets(t, r, "tag:")}
	}
}

func TestEveryKindInterruptedAtEachCheckpointEndsTheSame(t *testing.T) {
	t.Parallel()
	scenarios := map[string]scenario{
		"purge": purging(purge.Params{}), "backup": purging(purge.Params{Backup: true}), "conditional": purging(purge.Params{NoTTL: true, Type: "string"}),
		"dry run": purging(purge.Params{DryRun: true}), "undo": undoing, "draw": drawingFromSet, "import": importing, "reindex": reindexing,
		"expire": expiring, "persist": persisting, "trim": trimming, "analyze": analyzing,
	}
	interruptions := map[string]func(*kit.Steward, store.Run) error{
		"crash": func(*kit.Steward, store.Run) error { return errors.New("the process died") },
		"pause": func(s *kit.Steward, run store.Run) error {
			_, _ = s.Runs.Stop(context.Background(), kit.Admin, run.ID, runner.Pause) // a committed run refuses
			return nil
		},
	}
	for name, setUp := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := kit.StartRedis(t)
			s := kit.New(t, r.URL)
			kind, params, sumUp := setUp(t, s, r)
			want := sumUp(s.Do(kind, params))
			for how, interrupt := range interruptions {
				for n, more := 1, true; more; n++ {
					r.Run("FLUSHALL")
					s.Worker.Saved = nil
					kind, params, sumUp := setUp(t, s, r)
					reached := s.AtCheckpoint(n, func(run store.Run) error { return interrupt(s, run) })
					run := s.Try(kind, params)
					more = reached()
					if run.State == store.Paused {
						run = s.Resume(run.ID, nil)
					}
					when := fmt.Sprint(" after a ", how, " at checkpoint ", n)
					kit.Equal(t, "the state"+when, run.State, store.Succeeded)
					kit.Equal(t, "there was a checkpoint", more || n > 1, true)
					kit.Equal(t, "the outcome"+when, sumUp(run), want)
				}
			}
		})
	}
}

// A Redis that restarts comes back as it last saved, and its clients reconnect without an error.
func TestWritesThatARestartLosesAreMadeAgain(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]scenario{
		"purge": purging(purge.Params{Backup: true}), "undo": undoing, "reindex": reindexing, "expire": expiring, "persist": persisting, "trim": trimming,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := kit.StartRedis(t)
			s := kit.New(t, r.URL)
			contents := func() outcome {
				return outcome{Keys: kit.Keys(t, r, "*"), Sets: kit.Sets(t, r, "tag:"), Counts: counts(r)}
			}
			kind, params, _ := setUp(t, s, r)
			s.Do(kind, params)
			want := contents()

			r.Run("FLUSHALL")
			kind, params, _ = setUp(t, s, r)
			r.Run("SAVE")
			saved := contents()
			restarted := false
			s.Worker.Saved = func(store.Run) error {
				if !restarted && !reflect.DeepEqual(contents(), saved) {
					restarted = true
					r.Restart()
				}
				return nil
			}
			s.Do(kind, params)
			kit.Equal(t, "restarted", restarted, true)
			kit.Equal(t, "the contents", contents(), want)
		})
	}
}
