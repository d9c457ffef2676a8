package call_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"steward/internal/jobs/call"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func start(t *testing.T, answer http.HandlerFunc) (*kit.Steward, *kit.Application) {
	t.Parallel()
	shop := kit.StartApplication(t, answer)
	settings := kit.Settings(t)
	settings.Endpoint = []string{"shop=" + shop.URL + "/hooks/"}
	return kit.Open(t, settings), shop
}

func TestACallIsSignedAndKeepsTheStartOfTheAnswer(t *testing.T) {
	s, shop := start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, strings.Repeat("warm ", 1000))
	})
	run := s.Do(call.Name, call.Params{Endpoint: "shop", Path: "/warm?all=1", Method: "put", Body: `{"a": 1}`})
	kit.Equal(t, "the result", kit.Result[call.Result](t, run), call.Result{Status: 202, Answer: strings.Repeat("warm ", 400)})
	got := shop.Requests()[0]
	kit.Equal(t, "the request", []string{got.Method, got.URI, got.Body, got.Header.Get("Content-Type"), got.Header.Get("Idempotency-Key")},
		[]string{"PUT", "/hooks/warm?all=1", `{"a": 1}`, "application/json", run.ID})
	verifier := kit.Must(webhooks.NewWebhook(kit.Must(s.Call.Secret(t.Context(), "shop"))(t)))(t)
	kit.OK(t, verifier.Verify([]byte(got.Body), got.Header))
}

func TestAPathCannotLeaveItsEndpoint(t *testing.T) {
	s, shop := start(t, nil)
	for _, path := range []string{"/../admin", "/a/../../admin", "/%2e%2e/admin", "/%252E%252e%252fadmin", "/..;/admin", `/..\admin`, "/a%2f..%2f..", "//other", "other", "http://other/", "@other/", "/a#b", "/a\nb"} {
		_, err := s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: call.Name, Params: kit.Doc(call.Params{Path: path})})
		kit.Says(t, err, "call.bad_path")
	}
	s.Apply(`jobs: [{name: warm, kind: call, params: {path: "/items/${id}/warm"}}]`)
	for _, id := range []string{"..", "../../admin"} {
		_, err := s.Schedule.Run(t.Context(), kit.Admin, "warm", runner.Args{"id": id})
		kit.Says(t, err, "call.bad_path")
	}
	kit.Equal(t, "requests", shop.URIs(), nil)
}

func TestARedirectIsFollowedOnlyInsideTheEndpoint(t *testing.T) {
	other := kit.StartApplication(t, nil)
	s, shop := start(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.FormValue("status")); err == nil {
			w.Header().Set("Location", r.FormValue("to"))
			w.WriteHeader(status)
		}
	})
	redirected := func(status int, to string) store.Run {
		return s.Try(call.Name, call.Params{Path: fmt.Sprintf("/go?status=%d&to=%s", status, url.QueryEscape(to)), Body: "x"})
	}
	for _, run := range []store.Run{redirected(307, other.URL+"/hooks/a"), redirected(307, "/admin"), redirected(308, "/hooksmith"), redirected(307, "../admin"), redirected(302, "/hooks/a")} {
		kit.Equal(t, "the state", run.State, store.Failed)
		kit.Says(t, run.Error, "call.redirect")
	}
	kit.Equal(t, "requests here and elsewhere", []int{len(shop.URIs()), len(other.URIs())}, []int{5, 0})
	kit.Equal(t, "inside it", redirected(308, "/hooks/a").State, store.Succeeded)
	kit.Equal(t, "the body that followed", shop.Requests()[6].Body, "x")
}

func TestWhatMayPassIsRetriedAndWhatWillNotFailsAtOnce(t *testing.T) {
	var asked atomic.Int64
	s, shop := start(t, func(w http.ResponseWriter, r *http.Request) {
		switch n := asked.Add(1); {
		case r.URL.Path == "/hooks/missing":
			http.Error(w, "no such page", http.StatusNotFound)
		case r.URL.Path == "/hooks/down" || n == 2:
			w.WriteHeader(http.StatusBadGateway)
		case n == 1:
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	run := s.Do(call.Name, call.Params{Path: "/warm"})
	tries := shop.Requests()
	kit.Equal(t, "tries", len(tries), 3)
	kit.Equal(t, "it waited as asked", tries[1].At.Sub(tries[0].At) >= 1990*time.Millisecond, true)
	kit.Equal(t, "the last one's key", tries[2].Header.Get("Idempotency-Key"), run.ID)

	run = s.Try(call.Name, call.Params{Path: "/missing"})
	kit.Equal(t, "a 404", fmt.Sprint(run.State, " ", run.Attempt, " ", kit.Result[call.Result](t, run)), "failed 1 {404 no such page\n}")

	s.Work()
	s.Apply(`jobs: [{name: down, kind: call, retries: 1, params: {path: /down}}]`)
	kit.Equal(t, "attempts with one retry", s.Await(s.RunJob("down", nil).ID, store.Failed).Attempt, 2)
}

func TestAJobsTimeoutEndsACallThatHangs(t *testing.T) {
	s, _ := start(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.Work()
	s.Apply(`jobs: [{name: hangs, kind: call, timeout: 1s, params: {path: /}}]`)
	kit.Says(t, s.Await(s.RunJob("hangs", nil).ID, store.Failed).Error, "runner.timed_out")
}

func TestPlaceholdersAreEscapedForWhereTheyStand(t *testing.T) {
	s, shop := start(t, nil)
	s.Work()
	s.Apply(`jobs:
	- {name: json, kind: call, params: {path: "/items/${id}?q=${id}", body: '{"id": "${id}"}'}}
	- {name: form, kind: call, params: {path: /, body: "id=${id}", content_type: application/x-www-form-urlencoded}}`)
	for _, job := range []string{"json", "form"} {
		s.Await(s.RunJob(job, runner.Args{"id": `a/b?c&d="e f"`}).ID, store.Succeeded)
	}
	got := shop.Requests()
	kit.Equal(t, "the address", got[0].URI, "/hooks/items/a%2Fb%3Fc&d=%22e%20f%22?q=a%2Fb%3Fc%26d%3D%22e+f%22")
	kit.Equal(t, "the bodies", []string{got[0].Body, got[1].Body}, []string{`{"id": "a/b?c\u0026d=\"e f\""}`, "id=a%2Fb%3Fc%26d%3D%22e+f%22"})
}

func TestAnAnswerThatWasSavedIsNotAskedForAgain(t *testing.T) {
	s, shop := start(t, nil)
	s.AtCheckpoint(1, func(store.Run) error { return errors.New("the process died") })
	kit.Equal(t, "attempts", s.Do(call.Name, call.Params{}).Attempt, 2)
	kit.Equal(t, "requests", shop.URIs(), []string{"/hooks/"})
}
