package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/analyze"
	"steward/internal/runner"
	kit "steward/internal/testkit"
)

func noStep() {}

func job(in *kit.Installation, args ...string) contestant {
	return contestant{"scheduler " + strings.Join(args, " "), func() { in.Job(args...) }}
}

func redisCLI(b *testing.B, r *kit.Redis, args ...string) contestant {
	return contestant{"redis-cli " + strings.Join(args, " "), func() {
		kit.OK(b, kit.Command(kit.Find(b, os.Getenv("REDIS_CLI")), append([]string{"-p", r.Port()}, args...)...).Run())
	}}
}

// fillShop makes 2M keys of a few families, whose sizes vary as real ones do.
func fillShop(b *testing.B, r *kit.Redis) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func(usual float64) string { return strings.Repeat("x", int(usual*math.Exp(random.NormFloat64()))) }
	kit.Pipelined(b, r, 2*million, func(pipe redis.Pipeliner, i int) {
		switch {
		case i%200 == 0:
			pipe.RPush(ctx, fmt.Sprint("feed.", i), text(300), text(300), text(300))
		case i%10 == 0:
			pipe.HSet(ctx, fmt.Sprint("user:", i, ":cart"), "sku", i, "note", text(20))
		case i%2 == 0:
			pipe.Set(ctx, fmt.Sprintf("session:%016x%016x", random.Uint64(), random.Uint64()), text(60), time.Hour)
		default:
			pipe.Set(ctx, fmt.Sprint("page/", i, "/html"), text(100), 0)
		}
	})
	awaitRehash(r)
}

func BenchmarkAnalyze(b *testing.B) {
	r := kit.StartRedis(b)
	in := kit.Install(b, programs, "--target", r.URL)
	in.Job("analyze")
	fillShop(b, r)

	say("Finding what fills 2M keys")
	costs := race(r, 3, noStep, noStep, job(in, "analyze"), redisCLI(b, r, "--memkeys", "--count", "1000"),
		job(in, "analyze", "--exact"), redisCLI(b, r, "--keystats", "--count", "1000"))
	atLeast("speed against --memkeys", ratio(costs[1].wall, costs[0].wall), 3.5)
	atLeast("speed of --exact against --keystats", ratio(costs[3].wall, costs[2].wall), 1.5)
	atMost("the worst error in a family above 1% of the memory, in percent", worstError(b, in.Job("analyze"), in.Job("analyze", "--exact")), 5)

	_, admin := in.Serve()
	var run runner.View
	atMost("seconds until the API has a first picture", timed(func() {
		run = kit.Call[runner.View](admin, "POST /runs", `{"kind": "analyze", "params": {}}`)
		for !strings.Contains(admin.Want("GET /api/v1/runs/"+run.ID, nil).Body, `"pattern"`) {
			time.Sleep(10 * time.Millisecond)
		}
	}).Seconds(), 1)
	admin.Await(run)

	r.Run("FLUSHALL")
	for range 200 {
		r.Run("EVAL", `for i = 1, 100000 do
			local name = redis.sha1hex(redis.call('DBSIZE')):gsub('%d', function(d) return string.char(103 + d) end)
			redis.call('SET', name:sub(1, 9) .. ':' .. name:sub(10, 14), 1)
		end return 0`, 0)
	}
	atMost("megabytes of memory at 20M keys that share no prefix", peakMemory(b, in.Start(in.Scheduler, "", "analyze")), 150)
}

func worstError(b *testing.B, sampled, exact runner.View) (percent float64) {
	var estimate, truth analyze.Result
	kit.OK(b, json.Unmarshal(sampled.Result, &estimate))
	kit.OK(b, json.Unmarshal(exact.Result, &truth))
	estimated := map[string]int64{}
	for _, g := range estimate.Groups {
		estimated[string(g.Pattern)] = g.Bytes
	}
	for _, g := range truth.Groups {
		if 100*g.Bytes > truth.Bytes {
			percent = max(percent, 100*math.Abs(float64(estimated[string(g.Pattern)])/float64(g.Bytes)-1))
		}
	}
	return percent
}

func BenchmarkExpireAndTrim(b *testing.B) {
	r := kit.StartRedis(b)
	in := kit.Install(b, programs, "--target", r.URL)
	in.Job("analyze")
	cli := kit.Find(b, os.Getenv("REDIS_CLI")) + " -p " + r.Port()
	prepare, _ := stock(b, r, million, million, "tmp")

	say("Giving 1M of 2M keys an expiry")
	costs := race(r, 3, prepare, noStep, purging(in, "scheduler purge", "tmp:*"), job(in, "expire", "--yes", "tmp:*", "--ttl", "7d"),
		contestant{"redis-cli --scan | awk | redis-cli --pipe", func() {
			kit.OK(b, kit.Command("sh", "-c", cli+` --scan --count 1000 --pattern 'tmp:*' | awk '{print "EXPIRE", $0, 604800, "NX"}' | `+cli+" --pipe").Run())
		}})
	judge := func(ours cost) {
		atMost("wall time over the server's CPU time", ratio(ours.wall, ours.server), 1.25)
		atMost("another client's p99 over that under a purge", ratio(ours.p99, costs[0].p99), 1)
	}
	judge(costs[1])

	for _, shape := range []struct {
		what, add string
		keys      int
	}{
		{"200,000 lists of 10", "'RPUSH', key, i", 200_000},
		{"a sorted set of 2M", "'ZADD', key, i, i", 1},
		{"20 streams of 100,000", "'XADD', key, '*', 'n', i", 20},
	} {
		say("Keeping the newest 5 in %s, among 2M keys", shape.what)
		judge(race(r, 3, func() {
			fill, _ := stock(b, r, 2*million-shape.keys, 0)
			fill()
			r.Run("EVAL", fmt.Sprintf("for i = 1, 2000000 do local key = 'log:' .. i %% %d redis.call(%s) end return 0", shape.keys, shape.add), 0)
		}, noStep, job(in, "trim", "--yes", "log:*", "--keep", "5", "--newest", "right"))[0])
	}
}

func BenchmarkPurgeOnReplica(b *testing.B) {
	r := kit.StartRedis(b)
	in := kit.Install(b, programs, "--target", r.URL)
	r.Populate("keep", 2*million-20_000)
	awaitRehash(r)
	r.StartReplica()
	say("Deleting 1%% of 2M keys from a master with a replica")
	costs := race(r, 3, func() { kit.Fill(b, r, "tmp", 20_000) }, func() { kit.Equal(b, "keys left", r.Run("DBSIZE"), "1980000") },
		purging(in, "scheduler purge --scan-replicas", "tmp:*", "--scan-replicas"), rails(b, r.Client, "tmp:*"), insight(b, r.Client, "tmp:*"))
	atMost("the master's CPU time over the least that a peer needs", ratio(costs[0].server, min(costs[1].server, costs[2].server)), 0.1)
}
