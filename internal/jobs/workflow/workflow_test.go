package workflow_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/jobs/workflow"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A night is a Steward with a workflow of four steps: /first, a purge of tmp:*, /third and, always, /last.
type night struct {
	*kit.Steward
	t     *testing.T
	redis *kit.Redis
	shop  *kit.Application
	// broken is the path that the shop refuses.
	broken atomic.Value
}

func startNight(t *testing.T, settings app.Settings, purgeOptions string) *night {
	n := &night{t: t, redis: kit.StartRedis(t)}
	n.shop = kit.StartApplication(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == n.broken.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	settings.Target, settings.Endpoint = []string{n.redis.URL}, []string{"shop=" + n.shop.URL}
	n.Steward = kit.Open(t, settings)
	n.redis.Populate("tmp", 500)
	n.Apply(`jobs:
	- {name: night, kind: workflow, params: {steps: [{job: first}, {job: clear}, {job: third}, {job: last, always: true}]}}
	- {name: first, kind: call, params: {path: /first}}
	- {name: clear, kind: purge, params: {patterns: ["tmp:*"], ` + purgeOptions + `}}
	- {name: third, kind: call, params: {path: /third}}
	- {name: last, kind: call, params: {path: /last}}`)
	return n
}

func start(t *testing.T, purgeOptions string) *night {
	t.Parallel()
	n := startNight(t, kit.Settings(t), purgeOptions)
	n.Work()
	return n
}

func (n *night) steps(id string) []workflow.Outcome {
	var result workflow.Result
	kit.OK(n.t, kit.Must(n.Store.Run(n.t.Context(), id))(n.t).Result.Decode(&result))
	return result.Steps
}

func (n *night) states(run store.Run) (states string) {
	for _, step := range n.steps(run.ID) {
		states += " " + string(step.State)
	}
	return states[1:]
}

// purging waits until the purge is at work, and returns its run's id.
func (n *night) purging(run store.Run) string {
	kit.Eventually(n.t, "the purge has begun", func() bool { return n.redis.Run("DBSIZE") != "500" })
	return n.steps(run.ID)[1].Run
}

func (n *night) resume(id string, allow *int64) {
	kit.Must(n.Runs.Resume(n.t.Context(), kit.Admin, id, runner.Resumption{Allow: allow}))(n.t)
}

const allWell = "succeeded succeeded succeeded succeeded"

func TestAFailedStepStopsAllButThoseThatAlwaysRunAndResumeGoesOnFromIt(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		n := startNight(t, settings, "")
		n.Work()
		n.broken.Store("/first")
		run := n.Await(n.RunJob("night", nil).ID, store.Failed)
		kit.Equal(t, "the steps", n.states(run), "failed skipped skipped succeeded")
		kit.Contains(t, run.Error, "Step 1 of 4", "first", "400")
		kit.Equal(t, "keys", n.redis.Run("DBSIZE"), "500")

		n.broken.Store("/third")
		n.resume(run.ID, nil)
		kit.Equal(t, "the steps after one resume", n.states(n.Await(run.ID, store.Failed)), "succeeded succeeded failed succeeded")

		n.Apply(`jobs: [{name: third, kind: call, params: {path: /mended}}]`)
		n.resume(run.ID, nil)
		kit.Equal(t, "the steps after its job was mended", n.states(n.Await(run.ID, store.Succeeded)), allWell)
		kit.Equal(t, "requests", n.shop.URIs(), []string{"/first", "/last", "/first", "/third", "/last", "/mended", "/last"})
	})
}

func TestAStepThatACapStopsHoldsTheWorkflow(t *testing.T) {
	n := start(t, "max: 100")
	run := n.Await(n.RunJob("night", nil).ID, store.Paused)
	kit.Equal(t, "what holds it", fmt.Sprint(run.Halt, " ", *run.Needs, " ", n.shop.URIs()), "cap 200 [/first]")
	n.resume(run.ID, new(int64(300)))
	kit.Equal(t, "its needs once that cap is reached", *n.Await(run.ID, store.Paused).Needs, 600)

	n.resume(n.steps(run.ID)[1].Run, new(int64(1000))) // on the step's own page
	kit.Equal(t, "the steps", n.states(n.Await(run.ID, store.Succeeded)), allWell)
}

func TestPauseAndCancelReachTheStepInProgress(t *testing.T) {
	n := start(t, "rate: 10")
	run := n.RunJob("night", nil)
	step := n.purging(run)
	kit.Equal(t, "a waiting workflow is running", n.Await(run.ID, store.Running).State, store.Running)
	kit.Must(n.Runs.Stop(t.Context(), kit.Admin, run.ID, runner.Pause))(t)
	n.Await(step, store.Paused)
	n.Await(run.ID, store.Paused)
	n.resume(run.ID, nil)
	n.Await(step, store.Running)
	kit.Must(n.Runs.Stop(t.Context(), kit.Admin, run.ID, runner.Cancel))(t)
	n.Await(step, store.Cancelled)
	n.Await(run.ID, store.Cancelled)
	kit.Equal(t, "requests", n.shop.URIs(), []string{"/first"})
}

func TestAStepWhoseJobIsDisabledFails(t *testing.T) {
	n := start(t, "rate: 10")
	run := n.RunJob("night", nil)
	n.purging(run)
	for _, job := range []string{"last", "clear"} {
		kit.Must(n.Schedule.Disable(t.Context(), kit.Admin, job, schedule.StopRunning))(t)
	}
	run = n.Await(run.ID, store.Failed)
	kit.Equal(t, "the steps", n.states(run), "succeeded cancelled skipped failed")
	kit.Says(t, kit.Must(n.Runs.Summarize(t.Context(), kit.Admin, run))(t).Steps[3].Outcome, "inbox.job_disabled")
}

func TestATimeoutCancelsTheStepAndRunsOfOneWorkflowTakeTurns(t *testing.T) {
	n := start(t, "rate: 10")
	n.Apply(`jobs: [{name: night, kind: workflow, timeout: 2s, params: {steps: [{job: first}, {job: clear}]}}]`)
	run := n.RunJob("night", nil)
	step := n.purging(run)
	next := n.RunJob("night", nil)
	run = n.Await(run.ID, store.Failed)
	kit.Says(t, run.Error, "runner.timed_out")
	n.Await(step, store.Cancelled)
	kit.Equal(t, "the next began afterwards", n.Await(next.ID, store.Failed).StartedAt.Before(run.FinishedAt.Time), false)
}

func TestResumingAfterATimeoutDoesNotQueueATaskAgain(t *testing.T) {
	n := start(t, "")
	n.Apply(`jobs:
	- {name: digest, kind: enqueue, params: {type: digest, queue: mail, wait: true}}
	- {name: night, kind: workflow, timeout: 5s, params: {steps: [{job: digest}, {job: last}]}}`)
	run := n.Await(n.RunJob("night", nil).ID, store.Failed)
	step := n.Await(n.steps(run.ID)[0].Run, store.Cancelled)
	n.resume(run.ID, nil)
	n.Await(run.ID, store.Failed)
	kit.Equal(t, "the step's run", n.steps(run.ID)[0].Run, step.ID)
	kit.Equal(t, "tasks", n.redis.Run("LLEN", "asynq:{mail}:pending"), "1")
}

func TestAFailedRunCannotGoOnWithAStepThatWasRemoved(t *testing.T) {
	n := start(t, "")
	n.broken.Store("/first")
	run := n.Await(n.RunJob("night", nil).ID, store.Failed)
	n.Apply(`jobs: [{name: night, kind: workflow, params: {steps: [{job: first}, {job: third}, {job: last}]}}]`)
	_, err := n.Runs.Resume(t.Context(), kit.Admin, run.ID, runner.Resumption{})
	kit.Says(t, err, "workflow.step_removed")
	kit.OK(t, n.Schedule.Delete(t.Context(), kit.Admin, "night", schedule.StopRunning))
	_, err = n.Runs.Resume(t.Context(), kit.Admin, run.ID, runner.Resumption{})
	kit.Says(t, err, "job.was_deleted")
}

func TestLettingAWorkflowThroughAFreezeFreesItsStep(t *testing.T) {
	n := start(t, "")
	kit.Must(n.Runs.Freeze(t.Context(), kit.Admin, runner.FreezeSpec{Until: time.Now().Add(time.Hour), Reason: "Sale"}))(t)
	run := n.RunJob("night", nil)
	kit.Eventually(t, "the purge is let through", func() bool {
		_, err := n.Runs.LetThrough(t.Context(), kit.Admin, run.ID, "Full")
		return err == nil
	})
	kit.Equal(t, "the steps", n.states(n.Await(run.ID, store.Succeeded)), allWell)
}

func TestAStepsFailureIsToldOnceAndOnlyToTheWorkflowsHooks(t *testing.T) {
	t.Parallel()
	hooks, settings := kit.StartApplication(t, nil), kit.Settings(t)
	settings.Hook = []string{"ops=" + hooks.URL + "/ops", "team=" + hooks.URL + "/team"}
	n := startNight(t, settings, "")
	n.broken.Store("/first")
	n.Apply(`jobs: [{name: night, kind: workflow, hooks: [team], params: {steps: [{job: first}]}}]`)
	id := n.RunJob("night", nil).ID
	kit.Eventually(t, "it fails", func() bool {
		kit.OK(t, n.Worker.Help(t.Context(), id))
		return kit.Must(n.Store.Run(t.Context(), id))(t).State == store.Failed
	})
	for _, hook := range n.Hooks.Names() {
		kit.OK(t, n.Hooks.Deliver(t.Context(), hook))
	}
	kit.Equal(t, "notifications", hooks.URIs(), []string{"/team"})
}

func TestArgumentsPassToTheStepsThatTakeThem(t *testing.T) {
	n := start(t, "")
	n.Apply(`jobs:
	- {name: forget, kind: workflow, params: {steps: [{job: keys}, {job: inner}]}}
	- {name: inner, kind: workflow, params: {steps: [{job: tell}, {job: first}]}}
	- {name: keys, kind: purge, params: {patterns: ["tmp:${id}"]}}
	- {name: tell, kind: call, params: {path: "/forgot/${id}?by=${who}"}}`)
	_, err := n.Schedule.Run(t.Context(), kit.Admin, "forget", runner.Args{"id": "7"})
	kit.Says(t, err, "runner.missing_argument")
	n.Await(n.RunJob("forget", runner.Args{"id": "7", "who": "a&b"}).ID, store.Succeeded)
	kit.Equal(t, "keys", n.redis.Run("DBSIZE"), "499")
	kit.Equal(t, "requests", n.shop.URIs(), []string{"/forgot/7?by=a%26b", "/first"})
}

func TestStepsFollowARenameAndCannotBeDeletedOrMakeACycle(t *testing.T) {
	n, ctx := start(t, ""), t.Context()
	kit.Says(t, n.Schedule.Delete(ctx, kit.Admin, "third", schedule.StopRunning), "job.is_a_step")
	for steps, refusal := range map[store.Doc]message.Message{`[{"job": "night"}]`: "job.cycle", `[{"job": "third"}]`: "job.cycle", `[{"job": "none"}]`: "workflow.no_job", `[]`: "workflow.step_count"} {
		_, err := n.Schedule.Save(ctx, kit.Admin, "third", schedule.Spec{Name: "third", Kind: workflow.Name, Params: `{"steps": ` + steps + `}`})
		kit.Says(t, err, refusal)
	}
	kit.Must(n.Schedule.Save(ctx, kit.Admin, "third", schedule.Spec{Name: "warm", Kind: "call", Params: `{"path": "/third"}`}))(t)
	kit.Contains(t, kit.Must(n.Schedule.SpecOf(ctx, kit.Must(n.Schedule.Get(ctx, "night"))(t)))(t).Params, `{"job":"warm"}`)
	kit.Equal(t, "the steps", n.states(n.Await(n.RunJob("night", nil).ID, store.Succeeded)), allWell)
}

func TestEachStepRunsOnceWhereverTheWorkflowIsCutOff(t *testing.T) {
	t.Parallel()
	n := startNight(t, kit.Settings(t), "")
	params := workflow.Params{Steps: []workflow.Step{{Job: "first"}, {Job: "third"}}}
	for checkpoint, more := 1, true; more; checkpoint++ {
		reached := n.AtCheckpoint(checkpoint, func(store.Run) error { return errors.New("the process died") })
		n.Do(workflow.Name, params) // with no worker, as in a terminal
		more = reached()
		kit.Equal(t, "requests", n.shop.URIs(), slices.Repeat([]string{"/first", "/third"}, checkpoint))
	}
}

func TestAFreezeHoldsAStepWithoutUsingUpTheWorkflowsTimeout(t *testing.T) {
	n := start(t, "")
	n.Apply(`jobs: [{name: night, kind: workflow, timeout: 5s, params: {steps: [{job: clear}, {job: last}]}}]`)
	kit.Must(n.Runs.Freeze(t.Context(), kit.Admin, runner.FreezeSpec{Until: time.Now().Add(7 * time.Second), Reason: "Sale"}))(t)
	kit.Equal(t, "the steps", n.states(n.Await(n.RunJob("night", nil).ID, store.Succeeded)), "succeeded succeeded")
}
