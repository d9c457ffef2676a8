package schedule_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/app"
	"steward/internal/notify"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A watch is a Steward with no worker, whose clock a test moves, and the hooks ops and team.
type watch struct {
	*kit.Steward
	t     *testing.T
	hooks *kit.Application
}

func startWatch(t *testing.T, settings app.Settings, job string) watch {
	hooks := kit.StartApplication(t, nil)
	settings.Hook, settings.Endpoint = []string{"ops=" + hooks.URL + "/ops", "team=" + hooks.URL + "/team"}, []string{"shop=" + kit.StartApplication(t, nil).URL}
	w := watch{kit.Open(t, settings), t, hooks}
	w.Apply(`jobs: [{name: nightly, kind: call, params: {path: /}, ` + job + `}]`)
	return w
}

func (w watch) job() store.Job { return kit.Must(w.Schedule.Get(w.t.Context(), "nightly"))(w.t) }

// tick moves the clock to so long after the job's next time.
func (w watch) tick(late time.Duration) {
	kit.Must(w.Clock.Tick(w.t.Context(), w.job().NextAt.Add(late)))(w.t)
}

func (w watch) finishRuns() {
	for _, run := range kit.Must(w.Schedule.Unfinished(w.t.Context(), w.job()))(w.t) {
		w.Worker.Execute(w.t.Context(), run.ID)
	}
}

// told returns the hook and the event of each notification so far.
func (w watch) told() (events []string) {
	for _, hook := range w.Hooks.Names() {
		kit.OK(w.t, w.Hooks.Deliver(w.t.Context(), hook))
	}
	for _, r := range w.hooks.Requests() {
		var m notify.Message
		kit.OK(w.t, json.Unmarshal([]byte(r.Body), &m))
		kit.Equal(w.t, "the job", m.Job+" "+m.JobName, w.job().ID+" nightly")
		events = append(events, r.URI+" "+m.Event)
	}
	return events
}

func TestSkippedAndMissedTicksAreToldOfOnceEach(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		w := startWatch(t, settings, `cron: "0 * * * *", hooks: [team]`)
		for range 3 { // it takes longer than its period, and so skips every other tick
			w.tick(0)
			w.tick(0)
			w.finishRuns()
		}
		kit.Equal(t, "told", w.told(), []string{"/team job.skipped"})
		kit.Says(t, kit.Must(w.Schedule.Unhealthy(t.Context(), 5))(t)[0].Trouble, "job.skipped_busy")
		kit.OK(t, w.Schedule.Dismiss(t.Context(), kit.Admin, "nightly"))
		kit.Equal(t, "on Home once dismissed", len(kit.Must(w.Schedule.Unhealthy(t.Context(), 5))(t)), 0)

		w.tick(5 * time.Hour)
		for range 3 {
			w.finishRuns()
			w.tick(time.Second)
		}
		w.tick(0)
		kit.Equal(t, "told after downtime, a calm spell and another skip", w.told(), []string{"/team job.skipped", "/team job.missed", "/team job.skipped"})
	})
}

func TestATickSkippedUnderAFreezeNamesIt(t *testing.T) {
	t.Parallel()
	w := startWatch(t, kit.Settings(t, kit.StartRedis(t).URL), `cron: "0 * * * *"`)
	kit.OK(t, w.Schedule.Delete(t.Context(), kit.Admin, "nightly", schedule.StopRunning))
	w.Apply(`jobs: [{name: nightly, kind: purge, cron: "0 * * * *", params: {patterns: ["tmp:*"]}}]`)
	kit.Must(w.Runs.Freeze(t.Context(), kit.Admin, runner.FreezeSpec{Until: time.Now().Add(time.Hour), Reason: "Sale"}))(t)
	w.tick(0)
	w.tick(0)
	kit.Says(t, kit.Must(w.Schedule.Health(t.Context(), w.job()))(t).Trouble, "job.skipped_frozen")
}

func TestAnOverdueSuccessIsToldOfOnceUntilThereIsOne(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		w := startWatch(t, settings, `expect_every: 25h`)
		after := func(hours time.Duration) []string {
			kit.Must(w.Clock.Tick(t.Context(), time.Now().Add(hours*time.Hour)))(t)
			return w.told()
		}
		once := []string{"/ops job.overdue", "/team job.overdue"}
		kit.Equal(t, "in time", after(24), nil)
		kit.Equal(t, "overdue", after(26), once)
		kit.Equal(t, "still overdue", after(80), once)
		kit.Equal(t, "on Home", kit.Must(w.Schedule.Unhealthy(t.Context(), 5))(t)[0].Overdue, true)

		w.RunJob("nightly", nil)
		w.finishRuns()
		kit.Equal(t, "on Home after a success", len(kit.Must(w.Schedule.Unhealthy(t.Context(), 5))(t)), 0)
		kit.Equal(t, "overdue again", after(26), slices.Repeat(once, 2))

		kit.Must(w.Schedule.Disable(t.Context(), kit.Admin, "nightly", schedule.StopRunning))(t)
		kit.Equal(t, "on Home while it is disabled", len(kit.Must(w.Schedule.Unhealthy(t.Context(), 5))(t)), 0)
	})
}

func TestMetricsNameJobsOnlyToACallerWithAToken(t *testing.T) {
	t.Parallel()
	w := startWatch(t, kit.Settings(t), "")
	w.RunJob("nightly", nil)
	w.finishRuns()
	metrics := func(token string) string {
		request, answer := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		w.Monitor.ServeHTTP(answer, request)
		return answer.Body.String()
	}
	series := `steward_job_last_success_timestamp_seconds{job_id="` + w.job().ID
	kit.Contains(t, metrics("wrong"), series+`"} 1.`)
	kit.Contains(t, metrics(kit.Must(w.Accounts.AddToken(t.Context(), kit.Admin, "prometheus", account.Grant{Role: access.Viewer}))(t)), series+`",job_name="nightly"} 1.`)
}
