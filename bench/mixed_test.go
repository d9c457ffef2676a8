package bench

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/runner"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

const (
	mixedJobs   = 1000
	mixedFlood  = 100_000 // events of each type
	mixedImport = 5 * million
	mixedDraws  = 10
)

// BenchmarkMixed times draws and joins while every other sort of work is at its heaviest.
func BenchmarkMixed(b *testing.B) {
	r, queue, shop := kit.StartRedis(b), kit.StartRedis(b), kit.StartPostgres(b)
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) }))
	defer slow.Close()
	kit.Must(shop.Exec("CREATE TABLE tags (id TEXT, tag TEXT)"))(b)
	kit.Must(kit.Must(shop.Begin())(b).Exec("LOCK TABLE tags"))(b)
	process, admin := kit.Install(b, programs, "--target", r.URL, "--queue", queue.URL, "--source", "shop="+shop.URL, "--hook", "slow="+slow.URL, "--hook", "ops="+slow.URL).Serve()
	var memory float64
	var watcher sync.WaitGroup
	watcher.Go(func() { memory = peakMemory(b, process) })

	var file bytes.Buffer
	file.WriteString("email\n")
	for i := range mixedImport {
		fmt.Fprintf(&file, "user%d@example.com\n", i*7919%mixedImport)
	}
	start := setUpMixed(admin)
	time.Sleep(time.Until(start) - 3*time.Second)
	flood(b, r)
	imported := kit.Call[runner.View](admin, "POST /lotteries/imported/lists", &file)
	var joins []time.Duration
	joining, stop := context.WithCancel(ctx)
	var joiner sync.WaitGroup
	joiner.Go(func() {
		for i := 0; joining.Err() == nil; i++ {
			joins = append(joins, timed(func() { admin.Want("POST /api/v1/lotteries/open/entrants", fmt.Sprintf(`{"entrant": "caller%d"}`, i)) }))
			time.Sleep(10 * time.Millisecond)
		}
	})
	var started, drawn []time.Duration
	for i := range mixedDraws {
		kit.Eventually(b, "it is drawn", func() bool {
			time.Sleep(200 * time.Millisecond)
			return kit.Call[api.Lottery](admin, fmt.Sprint("GET /lotteries/due", i), nil).State == "drawn"
		})
	}
	admin.Await(imported)
	kit.Eventually(b, "the events and the tick's runs are done", func() bool {
		time.Sleep(200 * time.Millisecond)
		return r.Exists(ctx, "queue:urgent", "queue:normal").Val() == 0 && len(kit.Call[[]runner.View](admin, "GET /runs?kind=purge&state=queued&limit=1", nil)) == 0
	})
	stop()
	joiner.Wait()
	for _, run := range kit.Call[[]runner.View](admin, "GET /runs?kind=draw", nil) {
		l := kit.Call[api.Lottery](admin, "GET /lotteries/"+strings.TrimPrefix(run.Title, "Draw: "), nil)
		started = append(started, run.StartedAt.Sub(l.DrawAt))
		drawn = append(drawn, l.DrawnAt.Sub(l.DrawAt))
	}
	say("all done %.1f s after the tick, with %.0f queue messages; the slowest draw had its result after %.2f s",
		time.Since(start).Seconds(), queue.Stat("cmdstat_lpush"), percentile(drawn, 99).Seconds())
	process.Signal(syscall.SIGTERM)
	watcher.Wait()
	atMost("seconds until the slowest of the due draws started", percentile(started, 99).Seconds(), 1)
	atMost(fmt.Sprintf("a join's p99 in ms (%d joins, median %.1f)", len(joins), percentile(joins, 50).Seconds()*1000), percentile(joins, 99).Seconds()*1000, 250)
	atMost("megabytes held, of which the import takes most", memory, 2000)
}

// setUpMixed returns the time of the tick, from which the draws are due a second apart.
func setUpMixed(admin *kit.Client) time.Time {
	start := time.Now().Add(20 * time.Second).Truncate(time.Minute).Add(time.Minute).UTC()
	for i := range mixedJobs {
		admin.Want("POST /api/v1/jobs", fmt.Sprintf(`{"name": "tick%d", "cron": "%d %d * * *", "notify_success": true, %s}`, i, start.Minute(), start.Hour(), nothing))
	}
	for i := range mixedDraws {
		drawAt := start.Add(time.Duration(i) * time.Second).Format(time.RFC3339)
		admin.Want("POST /api/v1/lotteries", fmt.Sprintf(`{"name": "due%d", "prizes": [{"name": "p", "quantity": 1}], "draw_at": %q}`, i, drawAt))
		admin.Want(fmt.Sprintf("POST /api/v1/lotteries/due%d/entrants", i), `{"entrant": "a"}`)
	}
	newLottery(admin, "open")
	newLottery(admin, "imported")
	excludes := strings.TrimSuffix(strings.Repeat(`"user:keep:*",`, 20_000), ",")
	admin.Want("POST /api/v1/jobs", `{"name": "forget", "kind": "purge", "events": true, "params": {"patterns": ["user:${id}:*"], "excludes": [`+excludes+`]}}`)
	admin.Want("POST /api/v1/indexes", `{"name": "products", "database": "shop", "query": "SELECT id, tag FROM tags"}`)
	admin.Want("POST /api/v1/inboxes", `{"name": "events", "lists": ["queue:urgent", "queue:normal"]}`)
	admin.Want("POST /api/v1/inboxes", `{"name": "hooked", "lists": ["hooked"], "hook": "slow"}`)
	return start
}

func flood(b *testing.B, r *kit.Redis) {
	kit.Pipelined(b, r, mixedFlood, func(pipe redis.Pipeliner, i int) {
		pipe.LPush(ctx, "queue:urgent", fmt.Sprintf(`{"type": "lottery.join", "lottery": "open", "entrant": "user%d@example.com"}`, i*7919%mixedFlood))
		pipe.LPush(ctx, "queue:normal", fmt.Sprintf(`{"type": "run", "job": "forget", "args": {"id": "%d"}}`, i),
			fmt.Sprintf(`{"type": "tags.refresh", "index": "products", "item": "p%d"}`, i))
		pipe.LPush(ctx, "hooked", i)
	})
}
