package server_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"steward/internal/access"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/server"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestNoFormFallsBackOnTheDefaultTarget(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	admin := serve(t, kit.New(t, r.URL, "staging="+r.URL+"/1"), r, server.Options{}).client(access.Admin)
	form := url.Values{
		"target": {""}, "name": {"x"}, "patterns": {"tmp:*"}, "repeat": {"never"}, "set": {"lottery:a"}, "prize": {"Mug"}, "quantity": {"1"},
		"lists": {"queue"}, "type": {"prune"}, "items": {"p:*"}, "prefix": {"tag:"},
	}
	for _, path := range []string{"/purge", "/purge/start", "/jobs/new", "/jobs/new?kind=draw", "/lotteries/new", "/inboxes/new", "/indexes/new"} {
		reply := admin.Send("POST "+path, form)
		kit.Equal(t, "the status of "+path, reply.Status, http.StatusUnprocessableEntity)
		kit.Contains(t, reply, "Choose which Redis")
	}
	form.Set("target", "default")
	form.Set("address", "elsewhere:6379/0")
	kit.Contains(t, admin.Send("POST /purge/start", form), "no longer the target")
}

func TestACapAndADryRunsListSurviveTheirPages(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.redis.Populate("tmp", 20)
	s.Work()
	b := openBrowser(t, s)
	b.signIn(s.user(access.Admin))
	typedCap := func() string { return b.eval(`document.querySelector("#max").value`) }

	b.open("/purge")
	b.fill("#patterns", "tmp:*")
	b.press("Preview")
	b.see("Exactly 20 keys")
	b.fill("#max", "25")
	s.redis.Run("SET", "tmp:20", 1)
	b.do(chromedp.Focus("#max"), chromedp.KeyEvent(kb.Enter))
	b.see("Exactly 21 keys")
	kit.Equal(t, "the cap after Enter", typedCap(), "25")
	b.press("Change it")
	b.see("Filters and pace")
	b.press("Preview")
	b.see("Exactly 21 keys")
	kit.Equal(t, "the cap after a change", typedCap(), "25")

	b.press("Dry run")
	b.see("Found 21 keys", "Purge these…")
	s.redis.Run("SET", "tmp:new", 1)
	b.press("Purge these…")
	b.see("Exactly 21 keys")
	b.press("Delete from default")
	b.see("Deleted 21 keys", "Succeeded")
	kit.Equal(t, "keys left", kit.Keys(t, s.redis, "*"), []string{"tmp:new"})
}

func TestStoppingAJobAsksAboutItsRunInProgress(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t), t.Context()
	admin := s.client(access.Admin)
	s.redis.Populate("tmp", 100_000)
	s.Work()
	job := kit.Must(s.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: "slow", Kind: purge.Name, Params: kit.Doc(purge.Params{Patterns: []keyname.Name{"tmp:*"}, Rate: 20})}))(t)
	running := s.Await(kit.Must(s.Schedule.Run(ctx, kit.Admin, job.ID, nil))(t).ID, store.Running)
	waiting := kit.Must(s.Schedule.Run(ctx, kit.Admin, job.ID, nil))(t)

	kit.Contains(t, admin.Send("POST /jobs/slow/delete", url.Values{}), "Nothing was changed", "Let it finish", "1 waiting run")
	admin.Want("POST /jobs/slow/enable", url.Values{"enabled": {"false"}, "running": {"finish"}})
	s.Await(waiting.ID, store.Cancelled)
	kit.Equal(t, "what the other is asked", s.Await(running.ID, store.Running).Request, "")
	admin.Want("DELETE /api/v1/jobs/slow", nil)
	kit.Says(t, s.Await(running.ID, store.Cancelled).Error, "job.was_deleted")
}

func TestAPageThatShowedAnotherJobActsOnNone(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	s := serve(t, kit.New(t, r.URL, "staging="+r.URL+"/1"), r, server.Options{})
	admin := s.client(access.Admin)
	spec := func(target string, excludes ...keyname.Name) schedule.Spec {
		return schedule.Spec{Name: "sweep", Kind: purge.Name, Params: kit.Doc(purge.Params{Target: target, Patterns: []keyname.Name{"tmp:*"}, Excludes: excludes})}
	}
	seen := string(schedule.RevisionOf(kit.Must(s.Schedule.Save(ctx, kit.Admin, "", spec("staging")))(t)))
	kit.Contains(t, admin.Want("GET /jobs/sweep", nil), seen)
	kit.Contains(t, admin.Want("GET /jobs/sweep/edit", nil), seen)
	changed := kit.Must(s.Schedule.Save(ctx, kit.Admin, "sweep", spec("staging", "tmp:keep")))(t)

	form := url.Values{"revision": {seen}, "name": {"sweep"}, "target": {"staging"}, "patterns": {"tmp:*"}, "repeat": {"never"}}
	kit.Equal(t, "the status of Save", admin.Send("POST /jobs/sweep/edit", form).Status, http.StatusPreconditionFailed)
	for _, action := range []string{"run", "enable", "delete"} {
		kit.Equal(t, "the status of "+action, admin.Send("POST /jobs/sweep/"+action+"?revision="+seen, url.Values{"enabled": {"true"}}).Status, http.StatusPreconditionFailed)
	}
	_, err := s.Schedule.Save(ctx, kit.Admin, "sweep", spec(""))
	kit.Equal(t, "what a change without a target is asked for", problem.As(err).Field, "target")
	kit.Equal(t, "the revision", kit.Must(s.Schedule.Get(ctx, "sweep"))(t).Revision, changed.Revision)
	kit.Equal(t, "runs", len(kit.Must(s.Schedule.Unfinished(ctx, changed))(t)), 0)

	form.Set("revision", string(schedule.RevisionOf(changed)))
	form.Set("preview", "on")
	kit.Contains(t, admin.Want("POST /jobs/sweep/edit", form), `name="max" aria-describedby="max-help" value=""`)
	form.Del("preview")
	form.Set("previewed", "something else")
	kit.Contains(t, admin.Send("POST /jobs/sweep/edit", form), "Not saved yet")
}

func TestStatusKnowsAReplica(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.redis.Run("REPLICAOF", "127.0.0.1", strings.TrimPrefix(kit.StartRedis(t).Addr, "127.0.0.1:"))
	page := s.client(access.Admin).Want("GET /status", nil)
	kit.Contains(t, page, "read-only replica")
	kit.Equal(t, "it is called unreachable", strings.Contains(page.Body, "Unreachable"), false)
}

func TestAProxyMayAddThePortToTheClientsAddress(t *testing.T) {
	t.Parallel()
	s := serve(t, kit.New(t), nil, server.Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	name, client := s.user(access.Admin), kit.NewClient(t, s.url, "")
	signIn := func(from, password string) int {
		client.Header.Set("X-Forwarded-For", from)
		return client.Send("POST /signin", url.Values{"name": {name}, "password": {password}}).Status
	}
	for port := range 5 {
		signIn(fmt.Sprint("203.0.113.7:", 5000+port), "wrong")
	}
	kit.Equal(t, "from that address", signIn("203.0.113.7:6000", password), http.StatusTooManyRequests)
	kit.Equal(t, "from another", signIn("[2001:db8::1]:6000", password), http.StatusSeeOther)
}
