package server_test

import (
	"fmt"
	"net/http"
	"testing"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/runner"
	kit "steward/internal/testkit"
)

func (s *site) token(name string, grant account.Grant) *kit.Client {
	return kit.NewClient(s.t, s.url, kit.Must(s.Accounts.AddToken(s.t.Context(), kit.Admin, name, grant))(s.t))
}

func TestAScopeIsForOneThing(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	admin := s.client(access.Admin)
	const index = `{"name": "%s", "prefix": "%s:", "hashes": "p:*", "field": "tags"}`
	admin.Want("POST /api/v1/indexes", fmt.Sprintf(index, "first", "a")) // its job keeps that name
	admin.Want("PUT /api/v1/indexes/first", fmt.Sprintf(index, "shop", "a"))
	storefront := s.token("storefront", account.Grant{Scopes: []string{"search:shop, search:later"}})
	status := func(name string) int {
		return storefront.Send("GET /api/v1/indexes/"+name+"/search?all=red", nil).Status
	}
	kit.Equal(t, "its index, and ones that there are not", []int{status("shop"), status("later"), status("other")}, []int{200, 403, 403})

	admin.Want("PUT /api/v1/indexes/shop", fmt.Sprintf(index, "renamed", "a"))
	admin.Want("POST /api/v1/indexes", fmt.Sprintf(index, "shop", "b"))
	admin.Want("POST /api/v1/indexes", fmt.Sprintf(index, "later", "c"))
	kit.Equal(t, "once it is renamed, its namesake, and one made later", []int{status("renamed"), status("shop"), status("later")}, []int{200, 403, 200})
	kit.Contains(t, admin.Want("GET /people", nil), "search:shop", "Last used")
}

func TestATokenThatRunsAJobSeesOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Apply(`jobs: [{name: forget, kind: purge, params: {patterns: ["user:${id}:*"]}}, {name: other, kind: purge, params: {patterns: ["a:*"]}}]`)
	before := s.RunJob("forget", runner.Args{"id": "before"})
	ci := s.token("ci", account.Grant{Scopes: []string{"run:forget"}, Expires: "90d"})
	own := kit.Call[runner.View](ci, "POST /jobs/forget/run", `{"args": {"id": 7}}`)
	after := s.RunJob("forget", runner.Args{"id": "after"})
	kit.Equal(t, "its run, into which no other has merged", kit.Call[runner.View](ci, "GET /runs/"+own.ID, nil).Detail, "user:7:*")
	kit.Equal(t, "runs that it lists", len(kit.Call[[]runner.View](ci, "GET /runs", nil)), 1)
	kit.Equal(t, "runs of others that it lists", len(kit.Call[[]runner.View](ci, "GET /runs?started_by=tester", nil)), 0)
	for _, route := range []string{"GET /api/v1/runs/" + before.ID, "GET /api/v1/runs/" + after.ID, "POST /api/v1/jobs/other/run", "POST /api/v1/runs/" + own.ID + "/cancel"} {
		kit.Equal(t, route, ci.Send(route, nil).Status, http.StatusForbidden)
	}
}

func TestAFilterOnlyNarrows(t *testing.T) {
	t.Parallel()
	s := startShop(t, "Spring")
	marketing := s.client(access.Marketing)
	for kinds, want := range map[string]int{"purge": 0, "purge,draw": 1, "draw,import": 2} {
		kit.Equal(t, "runs of "+kinds, len(kit.Call[[]runner.View](marketing, "GET /runs?kind="+kinds, nil)), want)
	}
}
