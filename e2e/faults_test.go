package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/app"
	"steward/internal/fair"
	"steward/internal/jobs/purge"
	"steward/internal/runner"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

var (
	faultCount = flag.Int("faults", 11, "how many faults TestFaults injects; each eleven are one of each kind")
	faultSeed  = flag.Uint64("seed", 1, "the seed of their order and timing")
)

const lease = 2 * time.Second

// A world is three workers and an admin on PostgreSQL, three targets, and a model of what has been asked of them.
type world struct {
	t      *testing.T
	random *rand.Rand

	postgres     *kit.Postgres
	queue, plain *kit.Redis
	proxy        *kit.Proxy
	sentinel     *kit.Sentinel
	cluster      *kit.Cluster
	spare        *kit.Redis // the replica of the cluster's first master
	targets      map[string]redis.UniversalClient

	shop         *kit.Application
	mail         *kit.MailServer
	installation *kit.Installation
	workers      [3]*kit.Process
	admin        *kit.Client

	campaign  api.Lottery
	signedUp  int
	rounds    int
	purges    []runner.View
	rebuilds  []runner.View
	inTime    [][]string                // for each round's lottery, those whose join was accepted or pushed before its time
	late      int                       // joins that were pushed too late, and so may be dead letters
	disturbed map[string][][2]time.Time // when each target restarted or failed over, after which a count need not be exact
}

const (
	doomedKeys = 1000
	keptKeys   = 10
	entrants   = 20
	joins      = 30
	products   = 1500
)

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(*faultSeed, 0)), disturbed: map[string][][2]time.Time{},
		postgres: kit.StartPostgres(t), queue: kit.StartRedis(t), plain: kit.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always"),
		sentinel: kit.StartSentinel(t), cluster: kit.StartCluster(t), shop: kit.StartApplication(t, nil),
	}
	w.proxy, w.spare = kit.StartProxy(t, w.plain.Addr), w.cluster.StartReplica(0)
	w.targets = map[string]redis.UniversalClient{"plain": w.plain.Client, "sentinel": w.sentinel.Client, "cluster": w.cluster.Client}
	var outside app.Settings
	w.mail = kit.StartMail(t, &outside)
	w.installation = kit.Install(t, programs, "--smtp", outside.SMTP, "--mail-from", outside.MailFrom, "--beacon", kit.StartBeacon(t).URL, "--db", w.postgres.URL, "--queue", w.queue.URL, "--lease", lease.String(), "--endpoint", "shop="+w.shop.URL,
		"--target", "plain="+w.proxy.URL, "--target", "sentinel="+w.sentinel.URL, "--target", "cluster="+w.cluster.URL)
	for i := range w.workers {
		w.workers[i] = w.installation.Worker()
	}
	_, w.admin = w.installation.Serve("--no-worker")
	w.insist("POST /lotteries", `{"name": "open", "prizes": [{"name": "Mug", "quantity": 1}]}`)
	w.insist("POST /jobs", `{"name": "ticker", "kind": "purge", "params": {"target": "plain", "patterns": ["none:*"]}, "cron": "@every 1s"}`)
	w.insist("POST /jobs", `{"name": "forget", "kind": "purge", "params": {"target": "plain", "patterns": ["user:${id}:*"]}, "events": true}`)
	w.insist("POST /inboxes", `{"name": "events", "target": "plain", "lists": ["queue:urgent", "queue:normal"], "batch": 5}`)
	w.insist("POST /indexes", `{"name": "products", "target": "cluster", "hashes": "product:*", "field": "tags"}`)
	w.startCampaign()
	w.insist("POST /apply", `jobs:
- {name: night, kind: workflow, params: {steps: [{job: clear}, {job: age}, {job: shorten}, {job: survey}, {job: warm}, {job: digest}]}}
- {name: clear, kind: purge, params: {target: plain, patterns: ["page:${round}:*"], rate: 500}}
- {name: age, kind: expire, params: {target: plain, patterns: ["cart:*"], ttl: 1d}}
- {name: shorten, kind: trim, params: {target: plain, patterns: [feed], keep: 1, newest: right}}
- {name: survey, kind: analyze, params: {target: sentinel}}
- {name: warm, kind: call, params: {path: "/warm/${round}"}}
- {name: digest, kind: enqueue, params: {target: plain, type: digest, payload: "${round}"}}`)
	return w
}

// insist repeats a call until Steward has accepted it, as a client would while the database comes back.
func (w *world) insist(route string, body any) (reply kit.Reply) {
	w.t.Helper()
	kit.Eventually(w.t, route+" is answered", func() bool {
		reply = w.admin.Send(strings.Replace(route, " ", " /api/v1", 1), body)
		return reply.Status < http.StatusInternalServerError
	})
	if reply.Status >= http.StatusBadRequest {
		w.t.Fatalf("%s: %s", route, reply)
	}
	return reply
}

func (w *world) start(route string, body any) runner.View {
	return decode[runner.View](w.t, []byte(w.insist(route, body).Body))
}

// tagOf is the model of the index: what each product is tagged in a round.
func tagOf(product, round int) string { return fmt.Sprint((product + round*(product%10/9)) % 7) }

// work asks for a little of everything.
func (w *world) work() {
	t, ctx, round := w.t, w.t.Context(), w.rounds
	w.rounds++
	for name, client := range w.targets {
		kit.Fill(t, client, fmt.Sprint("doomed", round), doomedKeys)
		kit.Fill(t, client, fmt.Sprint("kept", round), keptKeys)
		if name == "sentinel" { // a failover may lose what has not reached the replica, which is not Steward's doing
			kit.Must(client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
				pipe.Set(ctx, fmt.Sprintf("kept%d:0", round), 0, 0)
				return pipe.Do(ctx, "WAIT", 1, 0).Err()
			}))(t)
		}
		w.purges = append(w.purges, w.start("POST /runs",
			fmt.Sprintf(`{"kind": "purge", "params": {"target": %q, "patterns": ["doomed%d:*"], "rate": 1500, "backup": %t}}`, name, round, round%2 == 0)))
	}
	kit.Pipelined(t, w.cluster.Client, products, func(pipe redis.Pipeliner, i int) { pipe.HSet(ctx, fmt.Sprint("product:", i), "tags", tagOf(i, round)) })
	w.rebuilds = append(w.rebuilds, w.start("POST /indexes/products/rebuild", nil))

	kit.Fill(t, w.plain, fmt.Sprint("page:", round), 100)
	kit.Fill(t, w.plain, fmt.Sprint("cart:", round), 100)
	w.plain.Run("RPUSH", "feed", "old", round)
	w.insist("POST /jobs/night/run", fmt.Sprintf(`{"args": {"round": %d}}`, round))

	kit.Pipelined(t, w.plain, entrants, func(pipe redis.Pipeliner, i int) { pipe.SAdd(ctx, fmt.Sprint("lottery:", round), i) })
	drawAt := time.Now().Add(2 * lease)
	w.insist("POST /lotteries", fmt.Sprintf(`{"name": "draw%d", "prizes": [{"name": "Mug", "quantity": 3}], "target": "plain", "set": "lottery:%[1]d", "draw_at": %q}`,
		round, drawAt.Format(time.RFC3339Nano)))
	w.enter(round, drawAt)
	w.signUp(round)
	if round%2 == 0 { // by hand as well as by the clock
		w.admin.Send(fmt.Sprintf("POST /api/v1/lotteries/draw%d/draw", round), nil)
	}
	kit.Pipelined(t, w.plain, joins, func(pipe redis.Pipeliner, i int) {
		pipe.Set(ctx, fmt.Sprintf("user:%d-%d:name", round, i), 1, 0)
		pipe.LPush(ctx, "queue:urgent", fmt.Sprintf(`{"type": "lottery.join", "lottery": "open", "entrant": "%d-%d"}`, round, i))
		pipe.LPush(ctx, "queue:normal", fmt.Sprintf(`{"type": "run", "job": "forget", "args": {"id": "%d-%d"}}`, round, i))
	})
}

// enter joins a round's lottery through the API, through a list that the consumer has yet to reach, and with a file.
func (w *world) enter(round int, drawAt time.Time) {
	var inTime []string
	path := fmt.Sprint("POST /api/v1/lotteries/draw", round)
	for i := range joins {
		called, pushed := fmt.Sprint("called", i), fmt.Sprint("pushed", i)
		if w.admin.Send(path+"/entrants", fmt.Sprintf(`{"entrant": %q}`, called)).Status == http.StatusNoContent {
			inTime = append(inTime, called)
		}
		w.plain.Run("LPUSH", "queue:normal", fmt.Sprintf(`{"type": "lottery.join", "lottery": "draw%d", "entrant": %q}`, round, pushed))
		if time.Now().Before(drawAt) {
			inTime = append(inTime, pushed)
		} else {
			w.late++
		}
	}
	if w.admin.Send(path+"/lists", strings.NewReader("id\nfiled\n")).Status == http.StatusCreated {
		inTime = append(inTime, "filed")
	}
	w.inTime = append(w.inTime, inTime)
}

// fillDisk has PostgreSQL refuse, as it does on a full disk, every row for the tables that grow most.
func (w *world) fillDisk() {
	exec := func(statement string) { kit.Must(w.postgres.Exec(statement))(w.t) }
	tables := []string{"blobs", "joins", "run_log", "inbox_seen"}
	exec("CREATE OR REPLACE FUNCTION disk_full() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
	for _, table := range tables {
		exec("CREATE TRIGGER disk_full BEFORE INSERT ON " + table + " EXECUTE FUNCTION disk_full()")
	}
	kit.Eventually(w.t, "the admin says why it is not ready", func() bool { return strings.Contains(w.admin.Send("GET /readyz", nil).Body, "is full") })
	time.Sleep(time.Duration(w.random.Int64N(int64(lease))))
	for _, table := range tables {
		exec("DROP TRIGGER disk_full ON " + table)
	}
}

func (w *world) disturbing(target string, fault func()) func() {
	return func() {
		start := time.Now()
		fault()
		w.disturbed[target] = append(w.disturbed[target], [2]time.Time{start, time.Now()})
	}
}

func (w *world) readOnly(setting string) {
	kit.Must(w.postgres.Exec("ALTER SYSTEM SET default_transaction_read_only = " + setting))(w.t)
	kit.Must(w.postgres.Exec("SELECT pg_reload_conf()"))(w.t)
}

func (w *world) faults() map[string]func() {
	return map[string]func(){
		"kill -9 a worker": func() {
			i := w.random.IntN(len(w.workers))
			w.workers[i].Kill()
			w.workers[i] = w.installation.Worker()
		},
		"freeze a worker past its lease": func() {
			frozen := w.workers[w.random.IntN(len(w.workers))]
			frozen.Signal(syscall.SIGSTOP)
			time.Sleep(lease * 3 / 2)
			frozen.Signal(syscall.SIGCONT)
		},
		"flush the queue":            func() { w.queue.Run("FLUSHALL") },
		"kill the queue":             w.queue.Restart,
		"restart a target":           w.disturbing("plain", w.plain.Restart),
		"fail over a Sentinel":       w.disturbing("sentinel", w.sentinel.FailOver),
		"fail over a cluster master": w.disturbing("cluster", func() { w.spare = w.cluster.FailOver(0, w.spare) }),
		"restart PostgreSQL":         w.postgres.Restart,
		"fill the disk":              w.fillDisk,
		"drop replies": func() {
			for _, command := range []string{"UNLINK", "LMPOP", "srem", "SCAN"} {
				w.proxy.LoseReply(command)
				time.Sleep(200 * time.Millisecond)
			}
		},
		"make the database read-only": func() {
			w.readOnly("on")
			time.Sleep(time.Duration(w.random.Int64N(int64(2 * lease))))
			w.readOnly("off")
		},
	}
}

func TestFaults(t *testing.T) {
	w := newWorld(t)
	faults := w.faults()
	names := slices.Sorted(maps.Keys(faults))
	for i := range *faultCount {
		if i == *faultCount-min(*faultCount, 6) { // so that the last faults fall on its commitment, its beacon and its mail
			w.insist("POST /lotteries/campaign/draw", nil)
		}
		if i%len(names) == 0 {
			w.random.Shuffle(len(names), func(a, b int) { names[a], names[b] = names[b], names[a] })
		}
		w.work()
		time.Sleep(time.Duration(w.random.Int64N(int64(500 * time.Millisecond))))
		faults[names[i%len(names)]]()
	}
	w.insist("GET /jobs/ticker", nil)
	kit.Must(w.postgres.Exec("UPDATE jobs SET next_at = 0"))(t)
	w.finishCampaign()
	kit.Eventually(t, "all is done", func() bool {
		return len(kit.Keys(t, w.plain, "[qs][ut]e*")) == 0 && w.count("lotteries WHERE state = 'drawn'") == w.rounds+1 && w.count("runs WHERE state IN ('queued', 'running')") == 0
	})
	exact := w.checkPurges()
	w.checkDraws()
	w.checkWorkflows()
	w.checkTheRest()
	t.Logf("%d faults; %d runs in %d attempts; %d purges, %d of them promised and found exact; %d draws; %d rebuilds; %d events; %d ticks; %d replies dropped",
		*faultCount, w.count("runs"), w.count("run_log WHERE text LIKE 'Attempt %'"), len(w.purges), exact, w.rounds, len(w.rebuilds), 3*joins*w.rounds, w.count("ticks"), w.proxy.Lost())
}

func (w *world) count(rows string) (n int) {
	kit.OK(w.t, w.postgres.QueryRow("SELECT count(*) FROM "+rows).Scan(&n))
	return n
}

func (w *world) checkPurges() (exact int) {
	for name, client := range w.targets {
		kit.Equal(w.t, "doomed and kept keys on "+name+": number of keys", len(kit.Keys(w.t, client, "doomed*")), 0)
		kit.Equal(w.t, "doomed and kept keys on "+name+": number of keys", len(kit.Keys(w.t, client, "kept*")), keptKeys*w.rounds)
	}
	for _, run := range w.purges {
		run = w.admin.Await(run)
		if !slices.ContainsFunc(w.disturbed[run.Target], func(span [2]time.Time) bool { return span[0].Before(run.FinishedAt) && span[1].After(run.CreatedAt) }) {
			exact++
			kit.Equal(w.t, "the count and the report of "+run.ID+": decode[purge.Result](w.t, run.Result)", decode[purge.Result](w.t, run.Result), purge.Result{Matched: doomedKeys, Deleted: doomedKeys})
			kit.Equal(w.t, "lines in the report of "+run.ID, strings.Count(w.insist("GET /runs/"+run.ID+"/report", nil).Body, "\n"), doomedKeys)
		}
	}
	return exact
}

func (w *world) checkDraws() {
	for round := range w.rounds {
		l := kit.Call[api.Lottery](w.admin, fmt.Sprint("GET /lotteries/draw", round), nil)
		record, hash, err := fair.Verify(strings.NewReader(w.insist("GET /lotteries/"+l.ID+"/record", nil).Body))
		kit.OK(w.t, err)
		everyone := kit.Must(w.plain.SMembers(w.t.Context(), fmt.Sprint("lottery:", round)).Result())(w.t)
		fromSet := 0
		for i, place := range l.Places {
			kit.Equal(w.t, "a winner", place.Entrant, record.Places[i].Entrant)
			kit.Equal(w.t, "a winner is still in the set", slices.Contains(everyone, string(place.Entrant)), false)
			if _, err := strconv.Atoi(string(place.Entrant)); err == nil {
				fromSet++
			}
		}
		for _, entrant := range w.inTime[round] {
			entered := slices.ContainsFunc(record.Entrants, func(e fair.Entrant) bool { return string(e.ID) == entrant })
			kit.Equal(w.t, entrant+" is in the record of "+l.Name, entered, true)
		}
		kit.Equal(w.t, "the record's hash", hash, l.RecordHash)
		kit.Equal(w.t, "places", len(l.Places), 3)
		kit.Equal(w.t, "left in the set", len(everyone), entrants-fromSet)
		kit.Equal(w.t, "draws of "+l.Name, w.count("runs WHERE kind = 'draw' AND subject = '"+l.ID+"'"), 1)
	}
}

// checkWorkflows goes by the number of workflows, since a call to start one is repeated if its answer is lost.
func (w *world) checkWorkflows() {
	t, nights := w.t, w.count("runs WHERE kind = 'workflow'")
	kit.Equal(t, "every round had one", nights >= w.rounds, true)
	kit.Equal(t, "steps", w.count("runs WHERE parent_id <> ''"), 6*nights)
	kit.Equal(t, "steps that began before the last had ended", w.count(
		"runs AS a JOIN runs AS b ON a.parent_id = b.parent_id AND a.id < b.id WHERE a.parent_id <> '' AND b.started_at < a.finished_at"), 0)
	keys := map[string]bool{}
	for _, request := range w.shop.Requests() {
		keys[request.Header.Get("Idempotency-Key")] = true
	}
	kit.Equal(t, "different calls", len(keys), nights)
	kit.Equal(t, "tasks", w.plain.Run("LLEN", "asynq:{default}:pending"), fmt.Sprint(nights))
	kit.Equal(t, "pages left", kit.Keys(t, w.plain, "page:*"), nil)
	kit.Contains(t, w.plain.Run("INFO", "keyspace"), fmt.Sprintf("expires=%d,", 100*w.rounds))
	kit.Equal(t, "the feed", w.plain.Run("LRANGE", "feed", 0, -1), fmt.Sprint([]int{w.rounds - 1}))
}

func (w *world) checkTheRest() {
	t := w.t
	kit.Equal(t, "runs that did not succeed", w.count("runs WHERE state <> 'succeeded'"), 0)
	kit.Equal(t, "runs of the schedule", w.count("runs WHERE job_id IN (SELECT id FROM jobs WHERE name = 'ticker')"), w.count("ticks WHERE skipped = ''"))
	kit.Equal(t, "joins", w.count("joins JOIN lotteries ON id = lottery_id WHERE lotteries.name = 'open'"), joins*w.rounds)
	kit.Equal(t, "dead letters beyond the late joins", max(w.count("dead_letters")-w.late, 0), 0)
	kit.Equal(t, "users left", kit.Keys(t, w.plain, "user:*"), nil)
	// Each forget event adds its one pattern to a run, so the patterns count how often they acted.
	kit.Equal(t, "forget events that acted", w.count("run_params, json_array_elements(CAST(params AS json) -> 'patterns') AS p WHERE CAST(p AS TEXT) LIKE '\"user:%'"), joins*w.rounds)

	want := map[string][]string{}
	for product := range products {
		tag := tagOf(product, w.rounds-1)
		want[tag] = append(want[tag], fmt.Sprint(product))
	}
	for _, members := range want {
		slices.Sort(members)
	}
	kit.Equal(t, "the index", kit.Sets(t, w.cluster.Client, "tag:"), want)
}
