package bench

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/runner"
	kit "steward/internal/testkit"
)

func eachPage(b *testing.B, client *redis.Client, pattern string, count int64, remove func([]string) error) {
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		keys, next, err := client.Scan(ctx, cursor, pattern, count).Result()
		cursor = next
		if err == nil && len(keys) > 0 {
			err = remove(keys)
		}
		kit.OK(b, err)
	}
}

// rails is SCAN 1,000 and one UNLINK for the page.
func rails(b *testing.B, client *redis.Client, patterns ...string) contestant {
	return contestant{"Rails' method", func() {
		for _, pattern := range patterns {
			eachPage(b, client, pattern, 1000, func(keys []string) error { return client.Unlink(ctx, keys...).Err() })
		}
	}}
}

// insight is SCAN 10,000 and a pipeline of single UNLINKs.
func insight(b *testing.B, client *redis.Client, patterns ...string) contestant {
	return contestant{"Redis Insight's method", func() {
		for _, pattern := range patterns {
			eachPage(b, client, pattern, 10_000, func(keys []string) error {
				pipe := client.Pipeline()
				for _, key := range keys {
					pipe.Unlink(ctx, key)
				}
				_, err := pipe.Exec(ctx)
				return err
			})
		}
	}}
}

func purging(in *kit.Installation, name string, args ...string) contestant {
	return contestant{name, func() { in.Job(append([]string{"purge", "--yes"}, args...)...) }}
}

// stock returns the steps before and after a turn at deleting some prefixes' keys from among others.
func stock(b *testing.B, r *kit.Redis, kept, each int, prefixes ...string) (prepare, check func()) {
	return func() {
			r.Run("FLUSHALL")
			for _, prefix := range prefixes {
				r.Populate(prefix, each)
			}
			r.Populate("keep", kept)
			awaitRehash(r)
		}, func() {
			kit.Equal(b, "keys left", r.Run("DBSIZE"), fmt.Sprint(kept))
		}
}

// awaitRehash hastens, by lookups, the rehashing of a table that has just grown. Until then it is scanned twice over.
func awaitRehash(r *kit.Redis) {
	for strings.Contains(r.Run("DEBUG", "HTSTATS", 0), "rehashing target") {
		r.Run("EVAL", "for i = 1, 500000 do redis.call('EXISTS', 'none') end return 0", 0)
	}
}

func BenchmarkPurge(b *testing.B) {
	r := kit.StartRedis(b)
	in := kit.Install(b, programs, "--target", r.URL)
	in.Job("purge", "--yes", "nothing") // makes the database
	prepare, check := stock(b, r, million, million, "tmp")
	cli := kit.Find(b, os.Getenv("REDIS_CLI")) + " -p " + r.Port()

	say("Deleting 1M of 2M keys")
	costs := race(r, 5, prepare, check, purging(in, "scheduler purge", "tmp:*"), insight(b, r.Client, "tmp:*"), rails(b, r.Client, "tmp:*"),
		contestant{"redis-cli --scan --count 1000 | xargs", func() {
			kit.OK(b, kit.Command("sh", "-c", cli+" --scan --count 1000 --pattern 'tmp:*' | xargs "+cli+" unlink").Run())
		}})
	ours := costs[0]
	atLeast("speed against redis-cli | xargs", ratio(costs[3].wall, ours.wall), 2)
	atLeast("speed against Insight's method", ratio(costs[1].wall, ours.wall), 1.3)
	atLeast("speed against Rails' method", ratio(costs[2].wall, ours.wall), 1)
	atMost("wall time over the server's CPU time", ratio(ours.wall, ours.server), 1.25)
	atMost("another client's p99 over that under Insight's method", ratio(ours.p99, costs[1].p99), 0.25)

	say("With 1 ms of added round trip")
	proxy := kit.StartProxy(b, r.Addr)
	proxy.Delay = time.Millisecond
	distant := redis.NewClient(&redis.Options{Addr: proxy.Addr})
	defer distant.Close()
	costs = race(r, 3, prepare, check, purging(kit.Install(b, programs, "--target", proxy.URL), "scheduler purge", "tmp:*"),
		rails(b, distant, "tmp:*"), insight(b, distant, "tmp:*"))
	atLeast("speed against Rails' method", ratio(costs[1].wall, costs[0].wall), 1.4)

	say("Through the other interfaces, and with a backup")
	kit.Equal(b, "status", in.Start(in.Admin, "bench-password", "user", "add", "bench", "--role", "admin").Status(), 0)
	_, admin := in.Serve()
	admin.SignIn("bench", "bench-password")
	costs = race(r, 3, prepare, check,
		contestant{"the API", func() {
			admin.Await(kit.Call[runner.View](admin, "POST /runs", `{"kind": "purge", "params": {"patterns": ["tmp:*"]}}`))
		}},
		contestant{"the form", func() {
			admin.Await(runner.View{ID: admin.Want("POST /purge/start", url.Values{"patterns": {"tmp:*"}}).Header.Get("Location")[len("/runs/"):]})
		}},
		purging(in, "scheduler purge --backup", "tmp:*", "--backup"))
	atMost("time with a backup over that without", ratio(costs[2].wall, ours.wall), 3)
	say("%-44s %s", "scheduler undo", watch(r, func() { in.Job("undo", kit.Call[[]runner.View](admin, "GET /runs?limit=1", nil)[0].ID) }))
}

func BenchmarkPurgeShapes(b *testing.B) {
	r := kit.StartRedis(b)
	in := kit.Install(b, programs, "--target", r.URL)
	in.Job("purge", "--yes", "nothing")

	say("Ten patterns, 1M of 2M keys")
	prefixes, patterns := []string{"cart", "sess", "page", "img", "tmp", "lock", "rate", "feed", "otp", "job"}, []string{}
	for _, prefix := range prefixes {
		patterns = append(patterns, prefix+":*")
	}
	prepare, check := stock(b, r, million, million/10, prefixes...)
	costs := race(r, 3, prepare, check, purging(in, "scheduler purge", patterns...), rails(b, r.Client, patterns...), insight(b, r.Client, patterns...))
	atLeast("speed against the best peer's ten passes", ratio(min(costs[1].wall, costs[2].wall), costs[0].wall), 5)

	say("100,000 patterns, 1M of 2M keys")
	var lines strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&lines, "user:%d:*\n", 2*i)
	}
	file := filepath.Join(b.TempDir(), "patterns")
	kit.OK(b, os.WriteFile(file, []byte(lines.String()), 0o600))
	race(r, 1, func() {
		r.Run("FLUSHALL")
		kit.Pipelined(b, r, 2*million, func(pipe redis.Pipeliner, i int) { pipe.Set(ctx, fmt.Sprintf("user:%d:%d", i/10, i%10), 1, 0) })
	}, check, purging(in, "scheduler purge", "--patterns-from", file))

	for _, matches := range []int{20_000, 2 * million} {
		say("Deleting %d of 2M keys", matches)
		prepare, check := stock(b, r, 2*million-matches, matches, "tmp")
		race(r, 3, prepare, check, purging(in, "scheduler purge", "tmp:*"), rails(b, r.Client, "tmp:*"), insight(b, r.Client, "tmp:*"))
	}
	for _, keys := range []int{2 * million, 20 * million} {
		prepare, _ := stock(b, r, keys/2, keys/2, "tmp")
		prepare()
		say("The preview of %dM keys takes %.2f s", keys/million, timed(func() { in.Start(in.Scheduler, "n\n", "purge", "tmp:*").Status() }).Seconds())
		atMost(fmt.Sprintf("megabytes of memory at %dM keys", keys/million), peakMemory(b, in.Start(in.Scheduler, "", "purge", "--yes", "tmp:*")), 100)
	}
}

func BenchmarkPurgeCluster(b *testing.B) {
	c := kit.StartCluster(b)
	kit.Fill(b, c.Client, "keep", million)
	say("Deleting 1M of 2M keys on three masters")
	race(c.Masters[0], 3, func() { kit.Fill(b, c.Client, "tmp", million) }, func() { kit.Equal(b, "keys left", c.Client.DBSize(ctx).Val(), million) },
		purging(kit.Install(b, programs, "--target", c.URL), "scheduler purge", "tmp:*"),
		contestant{"Redis Insight's method, masters in parallel", func() {
			kit.OK(b, c.Client.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
				insight(b, master, "tmp:*").work()
				return nil
			}))
		}})
}
