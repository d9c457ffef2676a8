package server_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/sweep"
	kit "steward/internal/testkit"
)

func TestRunsThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	admin := s.client(access.Admin)
	kit.Contains(t, admin.Want("GET /", nil), "No worker is running")
	s.redis.Populate("tmp\xff", 30)

	refusal := admin.Send("POST /api/v1/runs", `{"kind": "purge", "params": {"patterns": ["*"]}}`)
	kit.Equal(t, "a refusal: status", refusal.Status, http.StatusUnprocessableEntity)
	kit.Equal(t, "a refusal: content-type", refusal.Header.Get("Content-Type"), "application/problem+json")
	kit.Contains(t, refusal, `"location":"all_keys"`)
	kit.Equal(t, "status", admin.Send("POST /api/v1/runs", strings.Repeat(" ", api.MaxBody+1)).Status, http.StatusRequestEntityTooLarge)
	kit.Equal(t, "the preview", kit.Call[sweep.Preview](admin, "POST /purges/preview", `{"patterns": ["tmp*"]}`).Count, 30)

	admin.Header.Set("Idempotency-Key", "once")
	const body = `{"kind": "purge", "params": {"prefixes": [{"base64": "dG1w/w=="}], "max": 10, "backup": true}}`
	run := kit.Call[runner.View](admin, "POST /runs", body)
	kit.Equal(t, "the repeat", kit.Call[runner.View](admin, "POST /runs", body).ID, run.ID)
	kit.Equal(t, "paused", kit.Call[runner.View](admin, "POST /runs/"+run.ID+"/pause", nil).State, store.Paused)
	kit.Equal(t, "resumed", kit.Call[runner.View](admin, "POST /runs/"+run.ID+"/resume", nil).State, store.Queued)
	s.Work()
	s.Await(run.ID, store.Paused)
	kit.Call[runner.View](admin, "POST /runs/"+run.ID+"/resume", `{"max": 30}`)
	s.Await(run.ID, store.Succeeded)
	kit.Contains(t, admin.Want("GET /api/v1/runs/"+run.ID, nil), `"result":{"matched":30,"deleted":30`)
	kit.Contains(t, admin.Want("GET /api/v1/runs/"+run.ID+"/report", nil), `"tmp\xff:7"`+"\n")
	kit.Equal(t, "status", admin.Send("POST /api/v1/runs/"+run.ID+"/cancel", nil).Status, http.StatusConflict)
	s.Await(kit.Call[runner.View](admin, "POST /runs/"+run.ID+"/undo", nil).ID, store.Succeeded)

	kit.Call[api.Job](admin, "POST /jobs", `{"name": "forget", "kind": "purge", "params": {"patterns": ["*:${id}"]}, "events": true}`)
	s.Await(kit.Call[runner.View](admin, "POST /jobs/forget/run", `{"args": {"id": 7}}`).ID, store.Succeeded)
	kit.Equal(t, "keys", s.redis.Run("DBSIZE"), "29")
	kit.Contains(t, admin.Want("GET /metrics", nil), `steward_run_changes_total{kind="undo",state="succeeded"} 1`, "steward_workers 1")
	kit.Contains(t, admin.Want("GET /readyz", nil), "ok")
}

func TestLotteriesAndIndexesThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Work()
	marketing, admin := s.client(access.Marketing), s.client(access.Admin)
	kit.Call[api.Lottery](marketing, "POST /lotteries", `{"name": "spring", "prizes": [{"name": "Mug", "quantity": 1}], "reserves": 1}`)
	marketing.Want("POST /api/v1/lotteries/spring/entrants", `{"entrant": "A@example.com"}`)
	for _, wrong := range []string{`{}`, `{"entrant": ["a"]}`, `{"entrant": "a`} {
		kit.Equal(t, "refusal of "+wrong, marketing.Send("POST /api/v1/lotteries/spring/entrants", wrong).Status/100, 4)
	}
	imported := s.Await(kit.Call[runner.View](marketing, "POST /lotteries/spring/lists?column=email", strings.NewReader("email\na@example.com\nb@example.com\n")).ID, store.Succeeded)
	kit.Contains(t, marketing.Want("GET /api/v1/lotteries/spring/lists/"+kit.Result[lottery.ImportResult](t, imported).List+"/receipt", nil), "2,Repeated,a@example.com,already entered")
	s.Await(kit.Call[runner.View](marketing, "POST /lotteries/spring/draw", nil).ID, store.Succeeded)
	kit.Equal(t, "a late join", marketing.Send("POST /api/v1/lotteries/spring/entrants", `{"entrant": "c"}`).Status, http.StatusConflict)
	l := kit.Call[api.Lottery](marketing, "POST /lotteries/spring/forfeits", `{"position": 1, "reason": "Away"}`)
	_, hash, err := fair.Verify(strings.NewReader(marketing.Want("GET /api/v1/lotteries/spring/record", nil).Body))
	kit.OK(t, err)
	kit.Equal(t, "the lottery: record hash", l.RecordHash, hash)
	kit.Equal(t, "the lottery: prize", l.Places[1].Prize, "Mug")
	kit.Equal(t, "the lottery: public path", l.PublicPath, "")
	kit.Contains(t, marketing.Want("GET /lotteries/spring/winners.csv", nil), "\uFEFFPrize,Entrant", "Forfeited")
	kit.Equal(t, "an unpublished page", marketing.Send("GET /p/"+kit.Must(s.Store.Lottery(t.Context(), l.ID))(t).PublicToken, nil).Status, http.StatusNotFound)

	s.redis.Run("HSET", "product:p1", "tags", `["a,b"]`)
	kit.Call[api.Index](admin, "POST /indexes", `{"name": "products", "hashes": "product:*", "field": "tags", "cron": "@daily"}`)
	s.Await(kit.Call[runner.View](admin, "POST /indexes/products/rebuild", nil).ID, store.Succeeded)
	admin.Want("POST /api/v1/indexes/products/items/p1/tags", `{"add": ["c"]}`)
	kit.Equal(t, "found", kit.Call[tagindex.Found](admin, "GET /indexes/products/search?all=a,b&all=c", nil), tagindex.Found{Items: []keyname.Name{"p1"}, Count: "1"})
	for query, cause := range map[string]string{"all=c,d": "all=", "all=c&sort=price": "sort"} {
		refusal := admin.Send("GET /api/v1/indexes/products/search?"+query, nil)
		kit.Equal(t, "the status of "+query, refusal.Status, http.StatusUnprocessableEntity)
		kit.Contains(t, refusal, cause)
	}
	kit.Call[api.Index](admin, "POST /indexes", `{"name": "export", "type": "file", "prefix": "shop:"}`)
	s.Await(kit.Call[runner.View](admin, "POST /indexes/export/rebuild", strings.NewReader("Handle,Tags\nmug,red\n")).ID, store.Succeeded)
	kit.Equal(t, "the sets", kit.Sets(t, s.redis, "shop:"), map[string][]string{"red": {"mug"}})
	stopped := s.Await(kit.Call[runner.View](admin, "POST /indexes/export/rebuild", strings.NewReader("Code,Labels\nmug,red\n")).ID, store.Paused)
	kit.Contains(t, admin.Want("GET /runs/"+stopped.ID, nil), `href="/indexes/`+stopped.Subject.ID()+`">Send the file again`)
}

func TestAJobsFormKeepsWhatWasTypedAndLosesNothingOnEditing(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	admin := s.client(access.Admin)
	typed := url.Values{"name": {"nightly"}, "patterns": {"a:*\r\n\"b\\xff:*\""}, "quoted": {"on"}, "rate": {"many"}, "repeat": {"weekly"}, "at": {"02:30"}, "weekday": {"0"}, "zone": {"Asia/Taipei"}}
	kit.Contains(t, admin.Send("POST /jobs/new", typed), `aria-invalid="true" value="many"`, "Write a whole number", `value="nightly"`)
	typed.Set("rate", "5,000")
	typed.Set("preview", "on")
	kit.Contains(t, admin.Want("POST /jobs/new", typed), `name="max" aria-describedby="max-help" value="1000"`, "02:30 Asia/Taipei")
	typed.Del("preview")
	admin.Want("POST /jobs/new", typed)
	job := kit.Must(s.Store.Job(t.Context(), "nightly"))(t)
	kit.Equal(t, "the job: cron", job.Cron, "30 2 * * 0")
	kit.Equal(t, "the job: params", string(job.Params), `{"patterns":["a:*",{"base64":"Yv86Kg=="}],"rate":5000}`)
	page := admin.Want("GET /jobs/nightly/edit", nil).Body
	kit.Equal(t, "the patterns", html.UnescapeString(regexp.MustCompile(`(?s)id="patterns".*?>\n(.*?)<`).FindStringSubmatch(page)[1]), "a:*\n\"b\\xff:*\"")
	kit.Contains(t, page, `"quoted-help" checked`)
}

func TestAnUnreachableTargetStopsNoPage(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.redis.Server.Kill()
	admin := s.client(access.Admin)
	kit.Contains(t, admin.Want("GET /status", nil), "Unreachable")
	kit.Contains(t, admin.Send("POST /purge", url.Values{"patterns": {"a:*"}}), "Cannot reach Redis", "a:*</textarea>")
}

func TestAPreviewSaysWhenItTookARowForTheHeadings(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	admin := s.client(access.Admin)
	l := kit.Call[api.Lottery](admin, "POST /lotteries", `{"name": "x", "prizes": [{"name": "Mug", "quantity": 1}]}`)
	page := "GET /lotteries/x/uploads/" + kit.Must(s.Lotteries.Upload(t.Context(), l.ID, "names.txt", strings.NewReader("Ida\n\nTom\nUma\n")))(t).ID
	kit.Contains(t, admin.Want(page, nil), "Row 1 is taken for the headings", "Add the entrants")
	kit.Contains(t, admin.Want(page+"?header_row=-1", nil), `<td class="wrap">Ida</td>`)
}

func TestRunsAreListedByTheirJobsNameOrID(t *testing.T) {
	t.Parallel()
	admin := startSite(t).client(access.Admin)
	const purging = `"kind": "purge", "params": {"patterns": ["tmp:*"]}}`
	job := kit.Call[api.Job](admin, "POST /jobs", `{"name": "tidy", `+purging)
	admin.Want("POST /api/v1/jobs/tidy/run", nil)
	admin.Want("POST /api/v1/runs", "{"+purging)
	for ref, want := range map[string]int{"tidy": 1, job.ID: 1, "": 2} {
		kit.Equal(t, "runs for job="+ref, len(kit.Call[[]runner.View](admin, "GET /runs?job="+ref, nil)), want)
	}
}
