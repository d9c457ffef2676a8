package bench

import (
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"steward/internal/jobs/lottery"
	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

type scale struct{ runs, jobs, entrants, items, keys int }

var (
	small = scale{runs: 100, jobs: 30, entrants: 200, items: 2000, keys: 5000}
	large = scale{runs: million, jobs: 1000, entrants: million, items: million, keys: 10 * million}
)

// growHistory copies a finished run, spread over the saved jobs and with ids that sort before all others.
func growHistory(b *testing.B, db *sql.DB, model string, size scale) {
	rows := kit.Must(db.Query("SELECT * FROM runs LIMIT 0"))(b)
	columns := kit.Must(rows.Columns())(b)
	kit.OK(b, cmp.Or(rows.Err(), rows.Close()))
	varied := map[string]string{
		"id": "'0' || CAST(1000000000 + n AS TEXT)", "job_id": "numbered.job", "state": "CASE WHEN n % 50 = 0 THEN 'failed' ELSE 'succeeded' END",
	}
	for i, column := range columns {
		columns[i] = cmp.Or(varied[column], "runs."+column)
	}
	kit.Must(db.Exec(fmt.Sprintf(`INSERT INTO runs WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d),
		numbered AS (SELECT id AS job, row_number() OVER () - 1 AS place FROM jobs)
		SELECT %s FROM numbers JOIN numbered ON place = n %% %d JOIN runs ON runs.id = '%s'`, size.runs, strings.Join(columns, ", "), size.jobs, model)))(b)
}

// timeEverything fills an installation, and returns the median time of each page, call and command by name.
func timeEverything(b *testing.B, r *kit.Redis, size scale, postgres bool) map[string]time.Duration {
	in := kit.Install(b, programs, "--target", r.URL)
	var db *sql.DB
	if postgres {
		server := kit.StartPostgres(b)
		db = server.DB
		in.Flags = append(in.Flags, "--db", server.URL)
	} else {
		db = kit.Must(sql.Open("sqlite", filepath.Join(in.Flags[1], "steward.db")+"?_pragma=busy_timeout(60000)&_pragma=cache_size(-500000)"))(b)
		defer db.Close()
	}
	kit.Equal(b, "status", in.Start(in.Admin, "bench-password", "user", "add", "bench", "--role", "admin").Status(), 0)
	process, admin := in.Serve()
	for i := range size.jobs {
		admin.Want("POST /api/v1/jobs", fmt.Sprintf(`{"name": "job%d", "cron": "0 0 1 %d *", %s}`, i, (int(time.Now().Month())+5)%12+1, nothing))
	}
	purged := in.Job("purge", "--yes", "none:*", "--members-of", "missing")
	admin.Want("POST /api/v1/inboxes", `{"name": "events", "lists": ["queue:normal"]}`)
	admin.Want("POST /api/v1/indexes", `{"name": "products", "hashes": "product:*", "field": "tags"}`)
	rebuilt := admin.Await(kit.Call[runner.View](admin, "POST /indexes/products/rebuild", nil))
	for _, name := range []string{"open", "drawn"} {
		newLottery(admin, name)
		admin.Await(kit.Call[runner.View](admin, "POST /lotteries/"+name+"/lists?column=email", entrantsCSV(addresses(size.entrants))))
	}
	drawn := admin.Await(kit.Call[runner.View](admin, "POST /lotteries/drawn/draw", nil))
	public := kit.Call[api.Lottery](admin, "POST /lotteries/drawn/publish", `{"public": true}`).PublicPath
	receipt := kit.Call[lottery.Found](admin, "GET /lotteries/drawn/entrants?q=customer7@", nil).Entrants[0].Receipt
	claim := kit.Call[[]api.Claim](admin, "GET /lotteries/drawn/claims", nil)[0].URL
	admin.Want("PUT /api/v1/lotteries/open", `{"name": "open", "prizes": [{"name": "Prize", "quantity": 100}], "sign_up": true}`)
	signUp := kit.Call[api.Lottery](admin, "POST /lotteries/open/publish", `{"public": true}`).PublicPath
	admin.Want("POST /api/v1/jobs", `{"name": "night", "kind": "workflow", "params": {"steps": [{"job": "job1"}, {"job": "job2"}]}}`)
	analyzed := in.Job("analyze")
	actual := strings.NewReplacer("PURGE", purged.ID, "DRAW", drawn.ID, "REBUILD", rebuilt.ID, "ANALYSIS", analyzed.ID, "/PUBLIC", public, "/SIGN-UP", signUp,
		"/RECEIPT", strings.TrimPrefix(receipt, admin.URL), "/CLAIM", strings.TrimPrefix(claim, admin.URL))
	process.Kill()
	growHistory(b, db, purged.ID, size)
	if postgres {
		kit.Must(db.Exec("VACUUM ANALYZE"))(b) // as autovacuum would have by then
	}
	process, admin = in.Serve()
	defer process.Kill()
	admin.SignIn("bench", "bench-password")

	times := map[string]time.Duration{}
	for path := range strings.FieldsSeq(`/ /runs /runs?state=failed /runs?kind=draw /runs?kind=purge&state=cancelled /runs?after=01000000060
		/runs?q=none /runs?q=absent /runs?target=default /runs?target=gone /runs?job=job1 /runs?job=job1&state=failed /runs?person=token+bench /runs?person=nobody
		/runs?dry_run=only /runs?dry_run=none /runs?from=2001-01-01&to=2001-01-31 /runs?from=2027-01-01 /runs?target=default&state=failed /runs/PURGE /runs/DRAW /runs/REBUILD
		/purge /expire /trim /memory /freezes /jobs /jobs/job1 /jobs/job1/edit /lotteries /lotteries/new /lotteries/open /lotteries/drawn /lotteries/drawn/reveal /lotteries/drawn/certificate
		/lotteries/drawn/winners.xlsx /PUBLIC /indexes /indexes/products /indexes/products/search?all=t0,t1 /inboxes /inboxes/events /hooks /people /audit /status
		/metrics /readyz /api/v1/runs /api/v1/runs/DRAW /api/v1/jobs?limit=25 /api/v1/jobs/job1 /api/v1/lotteries /api/v1/lotteries/open /api/v1/lotteries/drawn
		/api/v1/indexes /api/v1/indexes/products/search?any=t0&none=t1 /api/v1/inboxes/events
		/SIGN-UP /RECEIPT /CLAIM /lotteries/drawn/mail /lotteries/drawn/claims.csv /lotteries/open/sign-ups /lotteries/open/qr.png /lotteries/new?copy=drawn
		/runs/ANALYSIS /jobs/night /jobs/night/edit /indexes/products/tags /indexes/products/search /api/v1/indexes/products/tags?prefix=t10
		/api/v1/indexes/products/search?all=t0&facets=t100 /api/v1/lotteries/drawn/claims /api/v1/audit /api/v1/freezes`) {
		times[path] = median(41, func() { admin.Want("GET "+actual.Replace(path), nil) })
	}
	times["POST a join"] = median(41, func() { admin.Want("POST /api/v1/lotteries/open/entrants", `{"entrant": "x"}`) })
	times["POST a retag"] = median(41, func() { admin.Want("POST /api/v1/indexes/products/items/p1/tags", `{"add": ["t1"]}`) })
	times["POST a sign-up"] = median(41, func() {
		admin.Want("POST "+signUp+"/enter", url.Values{"name": {"Ana"}, "email": {store.NewID() + "@example.com"}, "consent": {"on"}})
	})
	times["scheduler runs"] = median(5, func() { in.Do(in.Scheduler, "runs") })
	times["scheduler tags"] = median(5, func() { in.Do(in.Scheduler, "tags", "--all", "t0,t1") })

	times["POST a refresh"] = median(41, func() { admin.Want("POST /api/v1/indexes/products/items/p1/refresh", nil) }) // last, since a scan follows it

	// These read all the data, so they must grow with it.
	say("%d keys, %d entrants: the preview %s, the jobs as YAML %s, a rehearsal %s, the record %s, the entrants as CSV %s", size.keys, size.entrants,
		timed(func() { admin.Want("POST /purge", url.Values{"patterns": {"filler:1*"}}) }).Round(time.Millisecond),
		timed(func() { admin.Want("GET /api/v1/export", nil) }).Round(time.Millisecond),
		timed(func() { admin.Want("GET /lotteries/open/rehearsal", nil) }).Round(time.Millisecond),
		timed(func() { admin.Want("GET /lotteries/drawn/record.json", nil) }).Round(time.Millisecond),
		timed(func() { admin.Want("GET /lotteries/open/entrants.csv", nil) }).Round(time.Millisecond))
	return times
}

func BenchmarkPages(b *testing.B) {
	servers := map[scale]*kit.Redis{}
	for _, size := range []scale{small, large} {
		servers[size] = kit.StartRedis(b)
		stockShop(b, servers[size], size.items)
		servers[size].Populate("filler", size.keys-size.items)
	}
	for _, engine := range []string{"SQLite", "PostgreSQL"} {
		say("On %s", engine)
		few, many := timeEverything(b, servers[small], small, engine != "SQLite"), timeEverything(b, servers[large], large, engine != "SQLite")
		names := slices.SortedFunc(maps.Keys(few), func(x, y string) int { return cmp.Compare(ratio(many[y], few[y]), ratio(many[x], few[x])) })
		for _, name := range names {
			say("%-52s small %6.2f ms, large %6.2f ms", name, few[name].Seconds()*1000, many[name].Seconds()*1000)
		}
		atMost(fmt.Sprintf("large over small, for the worst of %d", len(names)), ratio(many[names[0]], few[names[0]]), 3)
	}
}
