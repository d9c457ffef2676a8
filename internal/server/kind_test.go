package server_test

import (
	"net/http"
	"strings"
	"testing"

	kit "steward/internal/testkit"

	"github.com/chromedp/chromedp"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/server"
)

func TestAKindGetsItsFormAndItsResultViewFromItsTypes(t *testing.T) {
	t.Parallel()
	redis := kit.StartRedis(t)
	s := serve(t, kit.New(t, redis.URL).WithCensus(), redis, server.Options{})
	redis.Run("MSET", "a", 1, "b,c", 1)
	s.Work()
	b := openBrowser(t, s)
	b.signIn(s.user(access.Admin))
	b.open("/jobs")
	b.press("New census job")
	b.see("Count how many of some keys exist.", "The names to look for.", "List the missing ones")
	b.fill("#name", "roll call")
	b.fill("#param_at_least", "2")
	b.press("Save the job")
	b.see("Name at least one key.")
	b.fill("#param_keys", "a\nb,c\nsecret")
	b.do(chromedp.Click("#param_list"))
	b.press("Save the job")
	b.see("The job is saved.")
	b.press("Edit")
	b.see("Edit the job")
	b.press("Save the job")
	b.see("The job is saved.")

	job := kit.Must(s.Schedule.Get(t.Context(), "roll call"))(t)
	kit.Equal(t, "the parameters", job.Params, kit.Doc(kit.CensusParams{Keys: []keyname.Name{"a", "b,c", "secret"}, AtLeast: 2, List: true}))
	b.press("Run now")
	b.see("Found 2 keys.", "Present", "Looked", "Missing", "secret")

	viewer := s.client(access.Viewer)
	seen := kit.Call[[]runner.View](viewer, "GET /runs", nil)[0]
	kit.Equal(t, "what a viewer sees", string(seen.Result), `{"present":2}`)
	page := viewer.Want("GET /runs/"+seen.ID, nil).Body
	kit.Contains(t, page, "Present")
	kit.Equal(t, "a viewer's page has the rest", strings.Contains(page, "secret") || strings.Contains(page, "Looked"), false)
}

func TestAKindGetsItsSchemaFromItsTypes(t *testing.T) {
	t.Parallel()
	admin := serve(t, kit.New(t).WithCensus(), nil, server.Options{}).client(access.Admin)
	kit.Contains(t, admin.Want("GET /api/v1/openapi.json", nil),
		`"enum":["census"]`, `#/components/schemas/TestkitCensusParams`, `#/components/schemas/TestkitCensusResult`, "Fail if fewer exist.")
	kit.Equal(t, "the status of an unknown kind's form", admin.Send("GET /jobs/new?kind=other", nil).Status, http.StatusUnprocessableEntity)
}
