package tagindex_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/table"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

type sets = map[string][]string

var products = tagindex.Source{Hashes: "product:*", Field: "tags"}

func from(source tagindex.Source) tagindex.Params {
	return tagindex.Params{Source: source}
}

func start(t *testing.T) (*kit.Steward, *kit.Redis) {
	t.Parallel()
	r := kit.StartRedis(t)
	return kit.New(t, r.URL), r
}

func save(t *testing.T, s *kit.Steward, source tagindex.Source) store.Index {
	return kit.Must(s.Indexes.Save(t.Context(), kit.Admin, "", tagindex.Definition{Name: "products", Source: source}))(t)
}

// counts are items, tags, pairs, added and removed.
func counts(t *testing.T, run store.Run) [5]int64 {
	r := kit.Result[tagindex.Result](t, run)
	return [5]int64{r.Items, r.Tags, r.Pairs, r.Added, r.Removed}
}

// onEachTopology runs a test against one server and against a cluster.
func onEachTopology(t *testing.T, test func(*testing.T, *kit.Steward, redis.UniversalClient)) {
	t.Parallel()
	t.Run("one server", func(t *testing.T) {
		s, r := start(t)
		test(t, s, r.Client)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		c := kit.StartCluster(t)
		test(t, kit.New(t, c.URL), c.Client)
	})
}

func TestARebuildRepairsAndThenWritesNothing(t *testing.T) {
	s, r := start(t)
	for id, tags := range map[string]string{"p1": ` 特價, a}b ,12" pizza,50%,,50%`, "p2": `["SALE", "a, b", 7]`, "p3": `[new], sale, a\, b`, "p4": `["cut`, "p5": "text"} {
		r.Run("HSET", "product:"+id, "tags", tags)
	}
	r.Run("SET", "product:count", 5)
	r.Run("SET", "tag:text", "not a set")
	r.Run("SADD", "tag:dead", "p1", "gone")
	r.Run("SADD", "tag:sale", "p3", "p4", "p2")

	dry := from(products)
	dry.DryRun = true
	before := r.Stat("rdb_changes_since_last_save")
	kit.Equal(t, "the dry run", counts(t, s.Do(tagindex.Kind, dry)), [5]int64{5, 10, 12, 9, 3})
	kit.Equal(t, "the dry run", r.Stat("rdb_changes_since_last_save"), before)

	run := s.Do(tagindex.Kind, from(products))
	result := kit.Result[tagindex.Result](t, run)
	kit.Equal(t, "the report", counts(t, run), [5]int64{5, 10, 12, 9, 3})
	kit.Equal(t, "the report: foreign keys", result.ForeignKeys, []keyname.Name{"tag:text"})
	kit.Equal(t, "the report: unreadable items", result.UnreadableItems, []keyname.Name{"p4"})
	kit.Equal(t, "the report: case twins", result.CaseTwins, [][]keyname.Name{{"sale", "SALE"}})
	kit.Equal(t, "the report", result.Changes[1], tagindex.Change{Tag: "dead", Removed: 2})
	before = r.Stat("rdb_changes_since_last_save")
	s.Do(tagindex.Kind, from(products))
	kit.Equal(t, "writes by a second run", r.Stat("rdb_changes_since_last_save"), before)
	kit.Equal(t, "the string", r.Run("GETDEL", "tag:text"), "not a set")
	kit.Equal(t, "the sets", kit.Sets(t, r, "tag:"), sets{
		"特價": {"p1"}, "a}b": {"p1"}, `12" pizza`: {"p1"}, "50%": {"p1"}, "SALE": {"p2"}, "a, b": {"p2", "p3"}, "7": {"p2"}, "[new]": {"p3"}, "sale": {"p3", "p4"},
	})

	folded := products
	folded.FoldCase = true
	s.Do(tagindex.Kind, from(folded))
	kit.Equal(t, "folded", kit.Sets(t, r, "tag:")["sale"], []string{"p2", "p3", "p4"})
}

func TestTheGuard(t *testing.T) {
	s, r := start(t)
	stale := func(first, end int) {
		kit.Pipelined(t, r, end-first, func(pipe redis.Pipeliner, i int) { pipe.SAdd(t.Context(), "tag:stale", first+i) })
	}
	stopped := func(run store.Run, reason string) {
		t.Helper()
		kit.Contains(t, fmt.Sprint(run.State, " ", run.Halt, " ", run.Error), "paused guard", reason)
		kit.Equal(t, "it wrote", r.Run("EXISTS", "tag:a"), "0")
	}
	stale(0, 3)
	stopped(s.Try(tagindex.Kind, from(products)), "source is empty")
	r.Run("HSET", "product:p1", "tags", "a")
	strict := products
	strict.JSON = true
	stopped(s.Try(tagindex.Kind, from(strict)), "No item's tags can be read")

	stopped(s.Try(tagindex.Kind, from(products)), "none of the ids")

	stale(0, 150)
	r.Run("SADD", "tag:stale", "p1")
	x := save(t, s, products)
	outdated := s.Try(tagindex.Kind, tagindex.Params{Index: x.ID})
	run := s.Try(tagindex.Kind, from(products))
	stopped(run, "151 of 151")
	kit.Must(s.Indexes.Save(t.Context(), kit.Admin, x.ID, tagindex.Definition{Name: x.Name, Source: strict}))(t)
	kit.Says(t, s.Resume(outdated.ID, outdated.Needs).Error, "tagindex.edited")

	kit.OK(t, s.Indexes.Delete(t.Context(), kit.Admin, x.ID))
	stale(150, 160)
	run = s.Resume(run.ID, run.Needs)
	stopped(run, "now remove 161 pairs, and 151 were approved")
	kit.Equal(t, "approved", counts(t, s.Resume(run.ID, run.Needs)), [5]int64{1, 1, 1, 1, 161})
	kit.Equal(t, "approved: sets", kit.Sets(t, r, "tag:"), sets{"a": {"p1"}})
	stale(0, 100)
	kit.Equal(t, "a hundred need no approval", counts(t, s.Do(tagindex.Kind, from(products)))[4], 100)
}

func TestPrefixesAndSchedulesThatAreRefused(t *testing.T) {
	s, _ := start(t)
	save(t, s, products)
	for _, c := range []struct{ prefix, cron, cause string }{
		{"", "", "cannot be empty"}, {"tag:", "", "overlaps"}, {"tag:en:", "", "overlaps"}, {"t", "", "overlaps"}, {"lottery:x", "", "lotteries"}, {"file:", "@daily", "cannot be scheduled"},
	} {
		_, err := s.Indexes.Save(t.Context(), kit.Admin, "", tagindex.Definition{Name: "x", Cron: c.cron, Prefix: &c.prefix, Type: tagindex.File})
		kit.Contains(t, err, c.cause)
	}
	s.Submit(tagindex.Kind, from(products))
	_, _, err := s.Runs.Check(t.Context(), kit.Admin, tagindex.Kind, kit.Doc(from(tagindex.Source{Hashes: "product:*", Field: "colours"})))
	kit.Contains(t, err, "overlaps", "field tags of product:*")
}

func TestFileSources(t *testing.T) {
	s, r := start(t)
	rebuild := func(file, id, tags string) store.Run {
		p := from(tagindex.Source{IDColumn: id, TagsColumn: tags})
		p.Upload = kit.Must(s.Store.SaveUpload(t.Context(), "", "export.csv", strings.NewReader(file)))(t).ID
		run := s.Try(tagindex.Kind, p)
		if _, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: tagindex.Kind, Params: kit.Doc(p)}); run.State == store.Succeeded {
			kit.Says(t, err, "store.upload")
		}
		return run
	}
	rebuild("ID,SKU,Tags\n1,w1,\"a\\, b, c\"\n", "SKU", "Tags")
	kit.Equal(t, "from WooCommerce", kit.Sets(t, r, "tag:"), sets{"a, b": {"w1"}, "c": {"w1"}})
	r.Run("FLUSHALL")
	rebuild("sku,store_view_code,categories\nm1,,\"Default/Men,Default/Sale\"\nm1,de,\n", "", "categories")
	kit.Equal(t, "from Magento", kit.Sets(t, r, "tag:"), sets{"Default/Men": {"m1"}, "Default/Sale": {"m1"}})
	r.Run("FLUSHALL")
	rebuild("Handle,Body (HTML),Tags\nmug,\"<p>two\nlines</p>\",\"red, Gift\"\nmug,,\ncap,,gift\n", "", "")
	want := sets{"red": {"mug"}, "Gift": {"mug"}, "gift": {"cap"}}
	for _, broken := range []string{"Handle,Tags\n", "Handle,Tags\nmug,\ncap,\n", "Handle,Tags\nhat,new\nmug,\"red, Gi", "Handle,Labels\nmug,red\n"} {
		kit.Equal(t, "after "+broken+": state", rebuild(broken, "Handle", "Tags").State, store.Paused)
		kit.Equal(t, "after "+broken+": sets", kit.Sets(t, r, "tag:"), want)
	}
}

func TestSQLSources(t *testing.T) {
	t.Parallel()
	r, postgres, file := kit.StartRedis(t), kit.StartPostgres(t), filepath.Join(t.TempDir(), "shop.db")
	sqlite := kit.Must(sql.Open("sqlite", file))(t)
	defer sqlite.Close()
	settings := kit.Settings(t, r.URL)
	settings.Source = []string{"pg=" + postgres.URL, "lite=sqlite:" + file}
	s := kit.Open(t, settings)
	for name, db := range map[string]*sql.DB{"pg": postgres.DB, "lite": sqlite} {
		kit.Must(db.Exec("CREATE TABLE tags (item INTEGER, tag TEXT); INSERT INTO tags VALUES (1, 'a'), (1, 'b, c'), (2, 'a'), (3, NULL), (4, 'gone')"))(t)
		r.Run("FLUSHALL")
		r.Run("SADD", "tag:a", "junk\xff\x00", "junk", 3)
		s.AtCheckpoint(1, func(store.Run) error { // the shop changes its mind after the comparison
			_, err := db.Exec("UPDATE tags SET tag = 'a' WHERE item = 3; DELETE FROM tags WHERE item = 4")
			return err
		})
		s.Do(tagindex.Kind, from(tagindex.Source{Database: name, Query: "SELECT item, tag FROM tags; "}))
		kit.Equal(t, "from "+name, kit.Sets(t, r, "tag:"), sets{"a": {"1", "2", "3"}, "b": {"1"}, "c": {"1"}})

		for _, query := range []string{"DELETE FROM tags RETURNING item, tag", "SELECT item FROM tags"} {
			kit.Says(t, s.Try(tagindex.Kind, from(tagindex.Source{Database: name, Query: query})).Error, "tagindex.database_unreadable")
		}
		kit.OK(t, db.QueryRow("SELECT 1 FROM tags").Scan(new(int)))
	}
	s.Do(tagindex.Kind, from(tagindex.Source{Database: "pg", Query: "SELECT 1, ARRAY['x,y', 'z']"}))
	kit.Equal(t, "from an array", kit.Sets(t, r, "tag:"), sets{"x,y": {"1"}, "z": {"1"}})
}

func TestPruningRemovesOnlyItemsThatAreGone(t *testing.T) {
	onEachTopology(t, func(t *testing.T, s *kit.Steward, client redis.UniversalClient) {
		client.Set(t.Context(), "product:p1", "any type", 0)
		client.HSet(t.Context(), "product:untagged", "tags", "x")
		client.SAdd(t.Context(), "tag:a", "p1", "p2", "p3")
		client.SAdd(t.Context(), "tag:b", "p2")
		s.AtCheckpoint(1, func(store.Run) error { return client.Set(t.Context(), "product:p3", "back", 0).Err() })
		s.Do(tagindex.Kind, from(tagindex.Source{Items: "product:*"}))
		kit.Equal(t, "the sets", kit.Sets(t, client, "tag:"), sets{"a": {"p1", "p3"}})
	})
}

func TestARestartAfterTheSetsWereReadIsNoticed(t *testing.T) {
	s, r := start(t)
	r.Run("SAVE")
	r.Run("SADD", "tag:red", "mug")
	client := kit.Must(s.Runs.Targets.Client(t.Context(), kit.Must(s.Runs.Targets.Bind(""))(t)))(t)
	index := kit.Must(s.Indexes.Open(client, "tag:", tagindex.Source{Type: tagindex.File}, strings.NewReader("Handle,Tags\nmug,red\n"), table.Options{}))(t)
	drift := kit.Must(index.Compare(t.Context(), func(float64, int64) {}))(t)
	kit.OK(t, drift.Confirm(t.Context()))
	r.Restart()
	kit.Says(t, drift.Confirm(t.Context()), "redis.changed")
}

func TestAFirstBuildKeepsWhatTheShopWroteAfterTheComparison(t *testing.T) {
	onEachTopology(t, func(t *testing.T, s *kit.Steward, client redis.UniversalClient) {
		for _, id := range []string{"steady", "retagged", "deleted", "garbled"} {
			client.HSet(t.Context(), "product:"+id, "tags", "a,b")
		}
		reached := s.AtCheckpoint(1, func(store.Run) error {
			_, err := client.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
				pipe.HSet(t.Context(), "product:retagged", "tags", "b,c")
				pipe.SAdd(t.Context(), "tag:c", "retagged")
				pipe.Del(t.Context(), "product:deleted")
				pipe.HSet(t.Context(), "product:garbled", "tags", `["cut`)
				return nil
			})
			return err
		})
		s.Do(tagindex.Kind, from(products))
		kit.Equal(t, "the sets", reached(), true)
		kit.Equal(t, "the sets: sets", kit.Sets(t, client, "tag:"), sets{"a": {"steady"}, "b": {"retagged", "steady"}, "c": {"retagged"}})
	})
}

// A shop retags items at random, the source first, while rebuilds repair drift that was made on
// purpose. Whatever the timing, the sets must end as the source says, and a steady pair is never missing.
func TestAShopsWritesSurviveARebuild(t *testing.T) {
	onEachTopology(t, func(t *testing.T, s *kit.Steward, client redis.UniversalClient) {
		const items, tags = 60, 6
		ctx, random := context.Background(), rand.New(rand.NewPCG(3, 4))
		var truth [items][tags]bool
		write := func(item int) {
			value := "steady"
			for tag, has := range truth[item] {
				if has {
					value += fmt.Sprint(",", tag)
				}
			}
			client.HSet(ctx, fmt.Sprint("product:", item), "tags", value)
		}
		put := func(item, tag int, present bool) {
			if present {
				client.SAdd(ctx, fmt.Sprint("tag:", tag), item)
			} else {
				client.SRem(ctx, fmt.Sprint("tag:", tag), item)
			}
		}
		for item := range items {
			write(item)
		}
		s.Do(tagindex.Kind, from(products))
		for round := range 25 {
			for range 90 {
				item, tag := random.IntN(items), random.IntN(tags)
				put(item, tag, !truth[item][tag])
			}
			var over atomic.Bool
			var others sync.WaitGroup
			others.Go(func() {
				for !over.Load() {
					item, tag := random.IntN(items), random.IntN(tags)
					truth[item][tag] = !truth[item][tag]
					write(item)
					put(item, tag, truth[item][tag])
				}
			})
			others.Go(func() {
				for !over.Load() {
					if n := client.SCard(ctx, "tag:steady").Val(); n != items {
						t.Errorf("a reader saw %d of %d steady pairs", n, items)
					}
				}
			})
			run := s.Try(tagindex.Kind, from(products))
			if run.State == store.Paused {
				run = s.Resume(run.ID, new(int64(items*tags)))
			}
			over.Store(true)
			others.Wait()
			got := kit.Sets(t, client, "tag:")
			for item := range items {
				for tag, has := range truth[item] {
					kit.Equal(t, fmt.Sprint("in round ", round, ", ", run.State, ", item ", item, " in tag ", tag), slices.Contains(got[fmt.Sprint(tag)], fmt.Sprint(item)), has)
				}
			}
		}
	})
}

func TestAStoppedUploadIsNotRetriedWithTheIndexsOldColumns(t *testing.T) {
	s, _ := start(t)
	x := save(t, s, tagindex.Source{Type: tagindex.File})
	s.Work()
	run := s.Await(kit.Must(s.Indexes.Rebuild(t.Context(), kit.Admin, x.ID, tagindex.Params{}, "f.csv", strings.NewReader("Code,Labels\np1,a\n")))(t).ID, store.Paused)
	kit.Says(t, run.Error, "tagindex.fix_file")
	kit.Must(s.Indexes.Save(t.Context(), kit.Admin, x.ID, tagindex.Definition{Name: x.Name, IDColumn: "Code", TagsColumn: "Labels"}))(t)
	kit.Says(t, s.Resume(run.ID, nil).Error, "tagindex.edited")
}

func TestAStoppedUploadCannotUndoALaterOne(t *testing.T) {
	s, r := start(t)
	x := save(t, s, tagindex.Source{Type: tagindex.File})
	upload := func(rows string, dryRun bool) store.Run {
		file := kit.Must(s.Store.SaveUpload(t.Context(), x.ID, "f.csv", strings.NewReader("Handle,Tags\n"+rows)))(t)
		return s.Try(tagindex.Kind, tagindex.Params{Index: x.ID, Upload: file.ID, DryRun: dryRun})
	}
	r.Run("SADD", "tag:red", "mug")
	older, newer := upload("mug,\n", false), upload("mug,\n", false)
	upload("mug,green\n", true)
	kit.Equal(t, "after a later dry run", s.Resume(newer.ID, new(int64(9))).State, store.Succeeded)

	upload("mug,blue\n", false)
	kit.Says(t, s.Resume(older.ID, new(int64(9))).Error, "tagindex.later_file")
	kit.Equal(t, "the sets", kit.Sets(t, r, "tag:"), map[string][]string{"blue": {"mug"}})
}
