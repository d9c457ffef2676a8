package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/runner"
	"steward/internal/server"
	kit "steward/internal/testkit"
)

// allowed says who may use each route, apart from the code that decides it. The first match counts; the rest are for admins alone.
var allowed = []struct{ routes, who string }{
	{` /api/v1/indexes/./(search|tags)$`, "search: admin"},
	{`^POST /api/v1/indexes/./items/./tags$`, "tag: admin"},
	{`^POST /api/v1/lotteries/./entrants$`, "join: marketing admin"},
	{`^POST /api/v1/jobs/./run$`, "run: admin"},
	{`^GET /api/v1/runs(/.)?$`, "run: viewer marketing admin"},
	{`^GET /(signin|sso|sso/callback|setup/.|enter/.|p/.*|healthz|readyz|metrics|static/.*)$|^POST /(signin|setup/.|language|p/.*)$`, "nobody expired search: tag: join: run: viewer marketing admin"},
	{`^GET (/api/v1)?/(runs|runs/.|lotteries)$|^GET /$| /(account|signout)$`, "viewer marketing admin"},
	{`^GET (/api/v1)?/(jobs|freezes)$`, "viewer admin"},
	{`/erase$`, "admin"},
	{` (/api/v1)?/lotteries| (/api/v1)?/runs/./(pause|resume|cancel)$|^POST /api/v1/runs$`, "marketing admin"},
	{``, "admin"},
}

func (s *site) allRoutes() []string {
	var routes []string
	for _, r := range s.server.Routes() {
		if !strings.HasPrefix(r.Path, "/api/") {
			routes = append(routes, r.Method+" "+r.Path)
		}
	}
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	kit.OK(s.t, json.Unmarshal([]byte(kit.NewClient(s.t, s.url, "").Want("GET /api/v1/openapi.json", nil).Body), &document))
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	for i, route := range routes {
		routes[i] = regexp.MustCompile(`:\w+|\{\w+\}`).ReplaceAllString(route, "x")
	}
	slices.Sort(routes)
	return append(slices.DeleteFunc(routes, func(route string) bool { return route == "POST /signout" }), "POST /signout")
}

func TestEveryRouteAsEveryRoleAndAsNobody(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	clients := map[string]*kit.Client{"nobody": kit.NewClient(t, s.url, "")}
	for _, role := range access.Anyone {
		clients[string(role)] = s.client(role)
	}
	for _, scope := range []string{"search:", "tag:", "join:", "run:"} {
		clients[scope] = s.token(scope, account.Grant{Scopes: []string{scope + "*"}})
	}
	clients["expired"] = s.token("expired", account.Grant{Role: access.Admin, Expires: "1s"})
	kit.Eventually(t, "it has expired", func() bool { return clients["expired"].Send("GET /api/v1/jobs", nil).Status == http.StatusUnauthorized })
	routes := s.allRoutes()
	if len(routes) < 120 {
		t.Fatalf("found only %d routes", len(routes))
	}
	for _, route := range routes {
		rule := allowed[slices.IndexFunc(allowed, func(a struct{ routes, who string }) bool { return regexp.MustCompile(a.routes).MatchString(route) })]
		for who, client := range clients {
			reply := client.Send(route, nil)
			refused := reply.Status == http.StatusForbidden || reply.Status == http.StatusUnauthorized && strings.Contains(route, "/api/") ||
				strings.HasPrefix(reply.Header.Get("Location"), "/signin") && (!slices.Contains(access.Anyone, access.Role(who)) || route != "POST /signout")
			if refused == strings.Contains(rule.who, who) || reply.Status >= http.StatusInternalServerError {
				t.Errorf("%s as %s answered %d; it is for: %s", route, who, reply.Status, rule.who)
			}
		}
	}
}

func TestWhatEachRoleSees(t *testing.T) {
	t.Parallel()
	s := startShop(t, "<script>Spring</script>")
	admin, viewer, marketing := s.client(access.Admin), s.client(access.Viewer), s.client(access.Marketing)
	undrawn := kit.Must(s.Store.UndrawnLotteries(t.Context()))(t)[0]

	paths := []string{"/api/v1/runs", "/api/v1/jobs", "/api/v1/lotteries", "/api/v1/lotteries/" + undrawn.ID, "/api/v1/indexes", "/api/v1/inboxes", "/metrics"}
	delete(s.pages, "private-receipt") // it is for whoever has its link
	for _, path := range s.pages {
		paths = append(paths, path)
		if strings.HasPrefix(path, "/runs/") {
			paths = append(paths, "/api/v1"+path)
		}
	}
	for _, path := range paths {
		page := admin.Want("GET "+path, nil)
		if strings.Contains(page.Body, "<script>Spring") && strings.Contains(page.Header.Get("Content-Type"), "html") || strings.Contains(page.Body, undrawn.Seed) || strings.Contains(page.Body, "hook-password") {
			t.Errorf("%s holds markup from a user, the seed or a hook's address", path)
		}
		if seen := viewer.Send("GET "+path, nil); strings.Contains(strings.ReplaceAll(seen.Body, "secret random seed", ""), "secret") || seen.Status >= http.StatusInternalServerError {
			t.Errorf("a viewer gets %d, or a key or entrant, at %s", seen.Status, path)
		}
		if seen := marketing.Send("GET "+path, nil).Body; strings.Contains(seen, "secret:") || strings.Contains(seen, "clean-up") {
			t.Errorf("marketing sees more than lotteries at %s", path)
		}
	}
	kit.Contains(t, viewer.Want("GET /api/v1"+s.pages["run-purge"], nil), `"deleted":1500`)

	for route, body := range map[string]any{
		"POST /api/v1/runs": `{"kind": "purge", "params": {"patterns": ["a:*"]}}`,
		"POST /api/v1" + s.pages["run-capped"] + "/resume": nil,
		"POST " + s.pages["run-capped"] + "/cancel":        nil,
		"GET /api/v1" + s.pages["run-purge"]:               nil,
		"POST /api/v1/lotteries":                           `{"name": "x", "prizes": [{"name": "y", "quantity": 1}], "set": "tag:secret-sale"}`,
		"POST /api/v1/runs?":                               `{"kind": "draw", "params": {"set": "tag:secret-sale", "winners": 1}}`,
	} {
		kit.Equal(t, "the status for marketing of "+route, marketing.Send(route, body).Status, http.StatusForbidden)
	}
}

func TestFormsFromOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	admin := s.client(access.Admin)
	page := admin.Want("GET /", nil)
	kit.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	admin.Header.Set("Sec-Fetch-Site", "cross-site")
	kit.Equal(t, "status", admin.Send("POST /purge/start", url.Values{"patterns": {"a:*"}}).Status, http.StatusForbidden)
	admin.Token = "" // the API takes no cookie
	kit.Equal(t, "status", admin.Send("GET /api/v1/runs", nil).Status, http.StatusUnauthorized)
}

func TestSignInIsLimited(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	name, client := s.user(access.Admin), kit.NewClient(t, s.url, "")
	for _, next := range []string{"//example.com", "https://example.com", `/\example.com`} {
		reply := client.Want("POST /signin", url.Values{"name": {name}, "password": {password}, "next": {next}})
		kit.Equal(t, "where "+next+" leads", reply.Header.Get("Location"), "/")
	}
	kit.Equal(t, "status", client.Send("POST /signin", url.Values{"name": {strings.Repeat("x", 1<<15)}}).Status, http.StatusRequestEntityTooLarge)
	for i := range 5 {
		client.Header.Set("X-Forwarded-For", fmt.Sprint("203.0.113.", i)) // not believed
		kit.Equal(t, "status", client.Send("POST /signin", url.Values{"name": {name}, "password": {"wrong"}}).Status, http.StatusUnauthorized)
	}
	kit.Equal(t, "status", client.Send("POST /signin", url.Values{"name": {name}, "password": {password}}).Status, http.StatusTooManyRequests)

	proxied := serve(t, s.Steward, s.redis, server.Options{URL: "https://steward.example", TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	client = kit.NewClient(t, proxied.url, "")
	client.Header.Set("X-Forwarded-For", "203.0.113.9")
	reply := client.Want("POST /signin", url.Values{"name": {name}, "password": {password}})
	kit.Contains(t, reply.Header.Get("Set-Cookie"), "HttpOnly", "Secure", "SameSite=Lax")
}

func TestAccountsAreManagedInTheBrowser(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	link := "/setup/" + kit.Must(s.Accounts.SetupLink(t.Context()))(t)
	admin := kit.NewClient(t, s.url, "")
	kit.Contains(t, admin.Send("POST "+link, url.Values{"name": {"root"}, "password": {"short"}}), "at least 8 characters", `value="root"`)
	admin.Want("POST "+link, url.Values{"name": {"root"}, "password": {password}})
	kit.Contains(t, kit.NewClient(t, s.url, "").Send("POST "+link, url.Values{"name": {"second"}, "password": {password}}), "has been used")
	kit.Contains(t, admin.Send("POST /people/users/role", url.Values{"user": {"root"}, "role": {"viewer"}}), "no admin")

	admin.Want("POST /people/users", url.Values{"name": {"Helper"}, "role": {"admin"}, "password": {password}})
	helper := kit.NewClient(t, s.url, "").SignIn("helper", password)
	admin.Want("POST /people/users/role", url.Values{"user": {"helper"}, "role": {"viewer"}})
	kit.Equal(t, "the status of an ended session", helper.Send("GET /people", nil).Status, http.StatusSeeOther)

	admin.Want("POST /people/tokens", url.Values{"token": {"ci"}, "token_role": {"viewer"}})
	helper.Token = regexp.MustCompile(`stw_\w+`).FindString(admin.Want("GET /people", nil).Body)
	lacks(t, admin.Want("GET /people", nil), helper.Token)
	kit.Equal(t, "runs", kit.Call[[]runner.View](helper, "GET /runs", nil), nil)
	admin.Want("POST /people/tokens/delete", url.Values{"token": {"ci"}})
	kit.Equal(t, "the status of a revoked token", helper.Send("GET /api/v1/runs", nil).Status, http.StatusUnauthorized)
	kit.Contains(t, admin.Want("GET /audit", nil), "Revoked token", "Made user", "Added user", "Signed in")
}
