package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

const nothing = `"kind": "purge", "params": {"patterns": ["none:*"]}`

func BenchmarkStart(b *testing.B) {
	const samples = 30
	r, pause := kit.StartRedis(b), func() { time.Sleep(rand.N(300 * time.Millisecond)) }
	started := make(chan struct{})
	server := asynq.NewServerFromRedisClient(r.Client, asynq.Config{LogLevel: asynq.ErrorLevel})
	kit.OK(b, server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		started <- struct{}{}
		return nil
	})))
	var defaults, queued, ticks, draws []time.Duration
	for range samples {
		pause()
		defaults = append(defaults, timed(func() {
			kit.Must(asynq.NewClientFromRedisClient(r.Client).Enqueue(asynq.NewTask("t", nil)))(b)
			<-started
		}))
	}
	server.Shutdown()

	_, admin := kit.Install(b, programs, "--target", r.URL).Serve()
	job := kit.Call[api.Job](admin, "POST /jobs", `{"name": "j", "cron": "@every 1s", `+nothing+`}`)
	r.Run("SADD", "lottery:1", "a")
	for i := range samples {
		pause()
		sent := time.Now()
		queued = append(queued, admin.Await(kit.Call[runner.View](admin, "POST /runs", "{"+nothing+"}")).StartedAt.Sub(sent))
		admin.Want("POST /api/v1/lotteries", fmt.Sprintf(`{"name": "%d", "prizes": [{"name": "p", "quantity": 1}], "draw_at": %q}`, i, time.Now().Add(20*time.Second).Format(time.RFC3339Nano)))
		admin.Want(fmt.Sprintf("POST /api/v1/lotteries/%d/entrants", i), `{"entrant": "a"}`)
	}
	time.Sleep(21 * time.Second)
	for _, run := range kit.Call[[]runner.View](admin, "GET /runs?state=succeeded&job="+job.ID, nil) {
		ticks = append(ticks, run.StartedAt.Sub(run.CreatedAt.Truncate(time.Second)))
	}
	for _, run := range kit.Call[[]runner.View](admin, "GET /runs?kind=draw", nil) {
		draws = append(draws, run.StartedAt.Sub(kit.Call[api.Lottery](admin, "GET /lotteries/"+strings.TrimPrefix(run.Title, "Draw: "), nil).DrawAt))
	}
	peer := percentile(defaults, 95)
	say("p95 until the start: asynq's defaults %s", peer.Round(time.Millisecond))
	for what, delays := range map[string][]time.Duration{"a run from the API": queued, "a cron tick": ticks, "a timed draw": draws} {
		atLeast(fmt.Sprintf("times sooner for %s (%s)", what, percentile(delays, 95).Round(time.Millisecond)), ratio(peer, percentile(delays, 95)), 10)
	}
}

func BenchmarkInbox(b *testing.B) {
	const joins, forgets = 200_000, 1000
	r, lists := kit.StartRedis(b), []string{"queue:urgent", "queue:normal", "queue:slow"}
	fill := func() {
		kit.Pipelined(b, r, joins, func(pipe redis.Pipeliner, i int) {
			pipe.LPush(ctx, lists[i%3], fmt.Sprintf(`{"type": "lottery.join", "lottery": "open", "entrant": "user%d@example.com"}`, i*7919%joins))
		})
	}
	fill()
	loop := timed(func() { // it only pops, and stores nothing
		for range joins {
			for _, list := range lists {
				if r.LLen(ctx, list).Val() > 0 {
					r.RPop(ctx, list)
					break
				}
			}
		}
	})
	_, admin := kit.Install(b, programs, "--target", r.URL).Serve()
	newLottery(admin, "open")
	admin.Want("POST /api/v1/jobs", `{"name": "forget-user", "kind": "purge", "params": {"patterns": ["user:${id}:*"]}, "events": true}`)
	fill()
	admin.Want("POST /api/v1/inboxes", `{"name": "events", "lists": ["queue:urgent", "queue:normal", "queue:slow"]}`)
	size := func(want int) {
		kit.Eventually(b, "the work is done", func() bool { return r.DBSize(ctx).Val() == int64(want) })
	}
	kit.Eventually(b, "the worker has begun", func() bool { return r.Stat("cmdstat_lmpop") > 0 })
	var ours time.Duration
	longest, _ := slowest(b, r, func() { ours = timed(func() { size(0) }) })
	say("%d join events: a loop of LLEN and single pops %.2f s, Steward %.2f s, its longest call %.1f ms", joins, loop.Seconds(), ours.Seconds(), longest)
	atLeast("rate against the loop", ratio(loop, ours), 5)

	kit.Pipelined(b, r, million, func(pipe redis.Pipeliner, i int) { pipe.Set(ctx, fmt.Sprintf("user:%d:%d", i/5, i%5), 1, 0) })
	const sample = 5
	each := timed(func() { rails(b, r.Client, "user:1:*", "user:2:*", "user:3:*", "user:4:*", "user:5:*").work() }) / sample
	ours = timed(func() {
		for id := range forgets {
			r.Run("LPUSH", lists[1], fmt.Sprintf(`{"type": "run", "job": "forget-user", "args": {"id": "%d"}}`, 100+id*7))
		}
		size(million - 5*(sample+forgets))
	})
	say("%d forget events on 1M keys: a scan for each %.2f s (mean of %d), Steward %.2f s in all", forgets, each.Seconds(), sample, ours.Seconds())
	atLeast("speed against a scan for each", ratio(each*forgets, ours), 100)
}

func BenchmarkIdle(b *testing.B) {
	process, admin := kit.Install(b, programs, "--target", kit.StartRedis(b).URL).Serve()
	idle := func() float64 {
		ticks := func() (total float64) { // Linux counts user and system time in hundredths of a second
			for _, field := range strings.Fields(string(kit.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.Process.Pid)))(b)))[13:15] {
				total += kit.Must(strconv.ParseFloat(field, 64))(b)
			}
			return total
		}
		time.Sleep(2 * time.Second)
		before := ticks()
		time.Sleep(10 * time.Second)
		return (ticks() - before) / 10
	}
	none := idle()
	for i := range 10_000 {
		admin.Want("POST /api/v1/jobs", fmt.Sprintf(`{"name": "%d", "cron": "%d %d * * *", "expect_every": "25h", "timeout": "30m", %s}`, i, i%60, (time.Now().UTC().Hour()+2+i%20)%24, nothing))
	}
	atMost(fmt.Sprintf("percent of a core when idle with 10,000 jobs with alerts (none: %.1f)", none), idle(), 1.25)
}

func BenchmarkWorkflow(b *testing.B) {
	r := kit.StartRedis(b)
	for _, engine := range []string{"SQLite", "PostgreSQL"} {
		in := kit.Install(b, programs, "--target", r.URL)
		if engine != "SQLite" {
			in.Flags = append(in.Flags, "--db", kit.StartPostgres(b).URL)
		}
		_, admin := in.Serve()
		file := "jobs:\n- {name: chain, kind: workflow, params: {steps: [" + strings.Repeat("{job: job0}, ", 99) + "{job: job0}]}}\n"
		for i := range 1000 {
			file += fmt.Sprintf(`- {"name": "job%d", %s}`+"\n", i, nothing)
		}
		apply := func() { admin.Want("POST /api/v1/apply", file) }
		say("On %s, a file of 1,000 jobs: applied in %s, again in %s, exported in %s", engine, timed(apply).Round(time.Millisecond), timed(apply).Round(time.Millisecond),
			timed(func() { admin.Want("GET /api/v1/export", nil) }).Round(time.Millisecond))

		admin.Await(kit.Call[runner.View](admin, "POST /jobs/chain/run", nil))
		steps := kit.Call[[]runner.View](admin, "GET /runs?job=job0&limit=100", nil)
		var gaps []time.Duration
		for i, earlier := range steps[1:] {
			gaps = append(gaps, steps[i].StartedAt.Sub(earlier.FinishedAt))
		}
		atMost("milliseconds from one step's end to the next one's start, at p95", percentile(gaps, 95).Seconds()*1000, 100)
	}
}

func BenchmarkRecovery(b *testing.B) {
	const asynqsOwn = 95 * time.Second // the least that was seen; its intervals cannot be set
	r := kit.StartRedis(b)
	r.Populate("tmp", 100_000)
	in := kit.Install(b, programs, "--target", r.URL)
	_, admin := in.Serve("--no-worker")
	doomed := in.Worker()
	run := kit.Call[runner.View](admin, "POST /runs", `{"kind": "purge", "params": {"patterns": ["tmp:*"], "rate": 1000}}`)
	attempt := func(n int) {
		kit.Eventually(b, "the attempt runs", func() bool {
			run = kit.Call[runner.View](admin, "GET /runs/"+run.ID, nil)
			return run.Attempt == n && run.State == store.Running && run.Progress > 0
		})
	}
	attempt(1)
	in.Worker()
	doomed.Kill()
	gap := timed(func() { attempt(2) })
	atLeast(fmt.Sprintf("times sooner than asynq that a killed worker's run goes on (%.1f s)", gap.Seconds()), ratio(asynqsOwn, gap), 6)
}
