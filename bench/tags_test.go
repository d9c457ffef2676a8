package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/tagindex"
	"steward/internal/runner"
	kit "steward/internal/testkit"
)

// stockShop gives each item five tags, skewed over 5,000.
func stockShop(b *testing.B, r *kit.Redis, items int) {
	skew := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 4, 4999)
	kit.Pipelined(b, r, items, func(pipe redis.Pipeliner, i int) {
		var tags []string
		for len(tags) < 5 {
			if tag := fmt.Sprint("t", skew.Uint64()); !slices.Contains(tags, tag) {
				tags = append(tags, tag)
			}
		}
		pipe.HSet(ctx, fmt.Sprint("product:p", i), "title", "A product", "tags", strings.Join(tags, ","))
	})
}

// buildAside reads the hashes a page at a time, pipelines a SADD for each pair into new keys, and renames those.
func buildAside(b *testing.B, r *kit.Redis) contestant {
	return contestant{"the method of SADD aside and RENAME", func() {
		tags := map[string]bool{}
		eachPage(b, r.Client, "product:*", 1000, func(keys []string) error {
			values := make([]*redis.StringCmd, len(keys))
			kit.Pipelined(b, r, len(keys), func(pipe redis.Pipeliner, i int) { values[i] = pipe.HGet(ctx, keys[i], "tags") })
			kit.Pipelined(b, r, len(keys), func(pipe redis.Pipeliner, i int) {
				for tag := range strings.SplitSeq(values[i].Val(), ",") {
					tags[tag] = true
					pipe.SAdd(ctx, "new:"+tag, keys[i][len("product:"):])
				}
			})
			return nil
		})
		names := slices.Collect(maps.Keys(tags))
		kit.Pipelined(b, r, len(names), func(pipe redis.Pipeliner, i int) { pipe.Rename(ctx, "new:"+names[i], "tag:"+names[i]) })
	}}
}

func BenchmarkTags(b *testing.B) {
	r := kit.StartRedis(b)
	in := kit.Install(b, programs, "--target", r.URL)
	var memory float64
	ours := contestant{"scheduler reindex", func() {
		memory = max(memory, peakMemory(b, in.Start(in.Scheduler, "", "reindex", "--hashes", "product:*", "--field", "tags")))
	}}
	stockShop(b, r, million/10)
	tenth := timed(ours.work)
	say("100,000 items from empty: %.2f s and %.0f MB", tenth.Seconds(), memory)
	stockShop(b, r, million)
	empty := func() {
		eachPage(b, r.Client, "tag:*", 10_000, func(keys []string) error { return r.Del(ctx, keys...).Err() })
	}
	// 1% of the pairs: half of them missing, and half stale.
	drift := func() {
		kit.Pipelined(b, r, 25_000, func(pipe redis.Pipeliner, i int) {
			pipe.SPop(ctx, fmt.Sprint("tag:t", i%500))
			pipe.SAdd(ctx, fmt.Sprint("tag:t", 500+i%4500), fmt.Sprint("p", rand.IntN(million)))
		})
	}

	say("1M items with 5 tags each, from empty")
	costs := race(r, 3, empty, func() {}, buildAside(b, r), ours)
	atLeast("speed against building aside", ratio(costs[0].wall, costs[1].wall), 1.5)
	say("With 1%% drift")
	costs = race(r, 3, drift, func() {}, buildAside(b, r), ours)
	atLeast("speed against building aside", ratio(costs[0].wall, costs[1].wall), 2.5)
	atMost("megabytes of memory", memory, 300)

	// A replica that has come and gone leaves the master counting what it would send.
	r.StartReplica().Server.Kill()
	sent := func(c contestant) float64 {
		drift()
		before := r.Stat("master_repl_offset")
		c.work()
		return r.Stat("master_repl_offset") - before
	}
	atMost("replication bytes, as a percentage of the peer's", 100*sent(ours)/sent(buildAside(b, r)), 5)
	empty()
	longest, over := slowest(b, r, ours.work)
	say("Calls over 5 ms: %v", over)
	atMost("milliseconds of the longest call of a rebuild", longest, 5)
}

func BenchmarkSearch(b *testing.B) {
	r := kit.StartRedis(b)
	kit.Pipelined(b, r, million/2, func(pipe redis.Pipeliner, i int) {
		pipe.SAdd(ctx, "tag:a", fmt.Sprint("p", i))
		pipe.SAdd(ctx, "tag:half", fmt.Sprint("p", i+million/4))
		pipe.SAdd(ctx, "tag:apart", fmt.Sprint("p", i+million))
	})
	in := kit.Install(b, programs, "--target", r.URL)
	_, admin := in.Serve()
	admin.Want("POST /api/v1/indexes", `{"name": "x", "hashes": "product:*", "field": "tags"}`)
	search := func(query string) func() {
		return func() { kit.Call[tagindex.Found](admin, "GET /indexes/x/search?"+query, nil) }
	}
	sinter, first := median(5, func() { r.SInter(ctx, "tag:a", "tag:half") }), median(51, search("all=a&all=half"))
	say("Two tags of 500,000 that half overlap: SINTER %s, the first page by the API %s, by scheduler tags %s", sinter, first,
		median(11, func() { in.Do(in.Scheduler, "tags", "--all", "a,half") }))
	atLeast("speed of the first page against SINTER", ratio(sinter, first), 50)
	say("Two that do not overlap: SINTER %s, Steward %s", median(3, func() { r.SInter(ctx, "tag:a", "tag:apart") }), median(3, search("all=a&all=apart")))
	say("Counting the overlap to 10,000: SINTERCARD %s, Steward %s", median(11, func() { r.SInterCard(ctx, 10_000, "tag:a", "tag:half") }),
		median(11, search("all=a&all=half&count_to=10000")))
	say("Counting all of it: SINTERCARD %s, Steward %s", median(3, func() { r.SInterCard(ctx, 0, "tag:a", "tag:half") }), median(3, search("all=a&all=half&count_to=1000000")))

	random := rand.New(rand.NewPCG(3, 4))
	kit.Pipelined(b, r, million, func(pipe redis.Pipeliner, i int) {
		pipe.SAdd(ctx, fmt.Sprint("tag:colour:", random.IntN(12)), fmt.Sprint("p", i))
		pipe.SAdd(ctx, fmt.Sprint("tag:size:", random.IntN(6)), fmt.Sprint("p", i))
	})
	admin.Want("GET /api/v1/indexes/x/tags", nil)
	storefront := func(countTo int) func() {
		return func() {
			admin.Want("POST /api/v1/indexes/x/search", tagindex.Query{Any: [][]string{{"colour:1", "colour:2"}, {"size:0", "size:3"}}, Facets: []string{"size:"}, CountTo: countTo})
		}
	}
	say("Two groups and 6 facets on 1M items: counted to 100 %s, to 10,000 %s", median(11, storefront(100)), median(3, storefront(10_000)))
	longest, _ := slowest(b, r, func() {
		search("all=a&all=apart")()
		storefront(10_000)()
	})
	atMost("milliseconds of the longest call (0 is under 1)", longest, 5)
}

func BenchmarkRefresh(b *testing.B) {
	var took []time.Duration
	for _, others := range []int{1000, 10 * million} {
		r := kit.StartRedis(b)
		r.Populate("other", others)
		kit.Pipelined(b, r, 2000, func(pipe redis.Pipeliner, i int) {
			pipe.HSet(ctx, fmt.Sprint("product:p", i), "tags", fmt.Sprint("t", i%500))
		})
		_, admin := kit.Install(b, programs, "--target", r.URL).Serve()
		admin.Want("POST /api/v1/indexes", `{"name": "x", "hashes": "product:*", "field": "tags"}`)
		admin.Await(kit.Call[runner.View](admin, "POST /indexes/x/rebuild", nil))
		took = append(took, median(51, func() { admin.Want(fmt.Sprintf("POST /api/v1/indexes/x/items/p%d/refresh", rand.N(2000)), nil) }))
		say("Refreshing an item among 500 tags and %d other keys: %s", others, took[len(took)-1])
	}
	atMost("time on 10M keys over that on a small keyspace", ratio(took[1], took[0]), 3)
}
