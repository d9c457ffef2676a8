package server_test

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/server"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func lacks(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(fmt.Sprint(text), part) {
			t.Fatalf("%q is in: %s", part, text)
		}
	}
}

func matching(pattern string) purge.Params {
	return purge.Params{Patterns: []keyname.Name{keyname.Name(pattern)}}
}

func TestHomeHidesNoStopAndKeepsNoneThatIsResolved(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		redis := kit.StartRedis(t)
		settings.Target = []string{redis.URL}
		s := serve(t, kit.Open(t, settings), redis, server.Options{})
		admin := s.client(access.Admin)
		attention := func() string {
			_, after, _ := strings.Cut(admin.Want("GET /", nil).Body, "Needs attention")
			before, _, _ := strings.Cut(after, "Running now")
			return before
		}
		s.redis.Populate("tmp", 100)
		capped := matching("tmp:*")
		capped.Max = new(int64(1))
		for range 13 {
			s.Try(purge.Name, capped)
		}
		s.Do(purge.Name, purge.Params{Patterns: capped.Patterns, DryRun: true})
		s.Do(purge.Name, matching("other:*"))
		kit.Contains(t, attention(), "3 more: paused")
		s.Do(purge.Name, matching("tmp:*"))
		kit.Contains(t, attention(), "Nothing.")

		cancelled := s.Submit(purge.Name, matching("cancelled:*"))
		kit.Must(s.Runs.Stop(t.Context(), kit.Admin, cancelled.ID, runner.Cancel))(t)
		kit.Contains(t, admin.Want("GET /", nil), "cancelled:*")

		redis.Server.Kill()
		s.Work()
		s.Submit(purge.Name, matching("far:*"))
		kit.Eventually(t, "Home shows the run that cannot reach its Redis", func() bool { return strings.Contains(attention(), "far:*") })
		lacks(t, attention(), "dial tcp", "EOF")
	})
}

func TestPagesClaimOnlyWhatIsSo(t *testing.T) {
	t.Parallel()
	s, ctx := startShop(t, "Spring"), t.Context()
	admin, viewer := s.client(access.Admin), s.client(access.Viewer)
	page := func(name string) kit.Reply { return admin.Want("GET "+s.pages[name], nil) }

	s.redis.Run("HSET", "secret:product:new", "tags", "dry-only")
	dry := s.Do(tagindex.Kind, tagindex.Params{Index: "Spring products", DryRun: true})
	kit.Contains(t, page("index"), "The last run stopped")
	lacks(t, page("index"), "dry-only")
	for _, path := range []string{"/runs/" + dry.ID, s.pages["run-guarded"]} {
		kit.Contains(t, viewer.Want("GET "+path, nil), "Would remove")
	}
	kit.Contains(t, admin.Send("POST "+s.pages["index"]+"/refresh", url.Values{"item": {"secret:product:p1"}}), "Nothing was changed")
	s.redis.Run("SET", "secret:product:text", "no hash")
	kit.Contains(t, admin.Send("POST "+s.pages["index"]+"/refresh", url.Values{"item": {"text"}}), "Nothing was changed")

	kit.Contains(t, page("runs"), "Undone", "Restored 1,499 keys")
	kit.Contains(t, page("run-purge"), "kept until")
	admin.Want("POST "+s.pages["run-purge"]+"/backup/drop", url.Values{})
	lacks(t, strings.ToLower(page("run-purge").Body), "kept")
	paused := s.Try(purge.Name, purge.Params{Patterns: []keyname.Name{"secret:session:*"}, Max: new(int64(5)), Backup: true})
	kit.Contains(t, admin.Want("GET /runs/"+paused.ID, nil), "also cancels the paused run")

	job := kit.Must(s.Schedule.Get(ctx, "Spring clean-up"))(t)
	job.Address = "127.0.0.1:1/0"
	kit.OK(t, s.Store.SaveJob(ctx, job))
	kit.Contains(t, page("jobs"), "Stranded")
	lacks(t, admin.Want("GET /api/v1/jobs/"+job.ID, nil), "next_at")

	run := kit.Must(s.Runs.List(ctx, kit.Admin, store.RunFilter{JobID: job.ID}, store.Page{Limit: 1}))(t)[0]
	kit.Contains(t, admin.Want("GET /runs/"+run.ID, nil), "/jobs/"+job.ID)
	kit.OK(t, s.Schedule.Delete(ctx, kit.Admin, job.ID, schedule.StopRunning))
	kit.OK(t, s.Indexes.Delete(ctx, kit.Admin, "Spring products"))
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "Gone", Prizes: lottery.Prizes(1)}))(t)
	imported := s.Do(lottery.ImportKind, lottery.ImportParams{Lottery: l.ID, Upload: kit.Must(s.Lotteries.Paste(ctx, l.ID, "ana"))(t).ID})
	kit.OK(t, s.Lotteries.Delete(ctx, kit.Admin, l.ID))
	for _, path := range []string{"/runs/" + run.ID, "/runs/" + imported.ID, s.pages["run-reindex"]} {
		body := admin.Want("GET "+path, nil).Body
		kit.Contains(t, body, "has been deleted")
		for _, link := range regexp.MustCompile(`<a [^>]*href="(/[^"]*)"`).FindAllStringSubmatch(body, -1) {
			admin.Want("GET "+link[1], nil)
		}
	}

	refused := admin.Send("POST /api/v1/runs", `{"kind": "purge", "params": {"regex": []}}`)
	kit.Contains(t, refused, `\"regex\" must be text`)
	kit.Contains(t, page("run-failed"), "not a set")
}

func TestHistoryFindsRuns(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		redis, ctx := kit.StartRedis(t), t.Context()
		settings.Target = []string{redis.URL, "staging=" + redis.URL + "/1"}
		s := serve(t, kit.Open(t, settings), redis, server.Options{})
		admin, viewer := s.client(access.Admin), s.client(access.Viewer)
		odd := s.Submit(purge.Name, matching(`Café<100%>_"x":*`))
		dry := s.Submit(purge.Name, purge.Params{Target: "staging", Patterns: []keyname.Name{"dry:*"}, DryRun: true})
		kit.Must(s.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: "Nightly", Kind: purge.Name, Params: kit.Doc(matching("night:*"))}))(t)
		nightly := kit.Must(s.Schedule.Run(ctx, access.Actor{Name: "ida", Role: access.Admin}, "Nightly", nil))(t)
		listed := func(client *kit.Client, query string) (ids []string) {
			for _, link := range regexp.MustCompile(`href="/runs/(\w+)"`).FindAllStringSubmatch(client.Want("GET /runs?"+query, nil).Body, -1) {
				ids = append(ids, link[1])
			}
			return ids
		}
		day := func(later int) string { return odd.CreatedAt.AddDate(0, 0, later).Format(time.DateOnly) }
		for query, want := range map[string][]string{
			"q=" + url.QueryEscape(`café<100%>_"X`): {odd.ID},
			"q=%25%25":                              nil,
			"q=nightly":                             {nightly.ID},
			"target=staging&state=queued":           {dry.ID},
			"job=Nightly":                           {nightly.ID},
			"person=ida&kind=purge":                 {nightly.ID},
			"dry_run=only":                          {dry.ID},
			"dry_run=none&person=tester":            {odd.ID},
			"from=" + day(0) + "&to=" + day(1):      {nightly.ID, dry.ID, odd.ID},
			"to=" + day(-1):                         nil,
			"from=" + day(2):                        nil,
		} {
			kit.Equal(t, query, listed(admin, query), want)
		}
		kit.Equal(t, "what a viewer finds by a pattern", listed(viewer, "q=dry:"), nil)
		kit.Equal(t, "what the API finds", len(kit.Call[[]runner.View](admin, "GET /runs?dry_run=false&started_by=tester&q=caf", nil)), 1)
		kit.Contains(t, admin.Send("GET /runs?job=none", nil), "No saved job has that name")

		kit.OK(t, s.Store.Tx(ctx, func(tx store.Tx) error {
			for range 2001 {
				kit.Must(s.Store.CreateRun(tx, store.Run{ID: store.NewID(), Kind: purge.Name, State: store.Succeeded}, ""))(t)
			}
			return nil
		}))
		follow := func(query, text string) string {
			link := regexp.MustCompile(`href="[^"?]*\?([^"]*)">` + text).FindStringSubmatch(admin.Want("GET /runs?"+query, nil).Body)
			return html.UnescapeString(link[1])
		}
		kit.Equal(t, "an old run, by its text", listed(admin, follow("q=nightly", "Search the whole history")), []string{nightly.ID})
		second := follow("state=succeeded", "Next page")
		kit.Equal(t, "the page before the third", listed(admin, follow(follow(second, "Next page"), "Previous page")), listed(admin, second))
		kit.Equal(t, "the page before the second", follow(second, "Previous page"), "state=succeeded")
	})
}
