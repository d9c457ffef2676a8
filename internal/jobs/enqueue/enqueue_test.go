package enqueue_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/enqueue"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// serve runs an application's asynq server, and returns how many tasks it has been given.
func serve(t *testing.T, client redis.UniversalClient, handle func(*asynq.Task) error) *atomic.Int64 {
	var handled atomic.Int64
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues: map[string]int{"mail": 1}, TaskCheckInterval: 10 * time.Millisecond, LogLevel: asynq.FatalLevel,
	})
	kit.OK(t, server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handled.Add(1)
		return handle(task)
	})))
	t.Cleanup(server.Shutdown)
	return &handled
}

func echo(task *asynq.Task) error {
	_, err := task.ResultWriter().Write(fmt.Appendf(nil, "%s %s", task.Type(), task.Payload()))
	return err
}

func digest() enqueue.Params {
	return enqueue.Params{Type: "digest", Payload: "today", Queue: "mail", Wait: true}
}

func TestARunEndsAsItsTaskDoes(t *testing.T) {
	t.Parallel()
	c := kit.StartCluster(t)
	s := kit.New(t, c.URL)
	var broken atomic.Bool
	handled := serve(t, c.Client, func(task *asynq.Task) error {
		if broken.Load() {
			return fmt.Errorf("no mail server: %w", asynq.SkipRetry)
		}
		return echo(task)
	})
	run := s.Do(enqueue.Name, digest())
	kit.Equal(t, "the result", kit.Result[enqueue.Result](t, run), enqueue.Result{TaskID: run.ID, State: "completed", Result: "digest today"})
	kit.Equal(t, "attempts", run.Attempt, 1)

	broken.Store(true)
	run = s.Try(enqueue.Name, digest())
	kit.Contains(t, fmt.Sprint(run.State, run.Error, run.Result), "failed", "no mail server", "archived")
	broken.Store(false)
	kit.Equal(t, "tried again", s.Resume(run.ID, nil).State, store.Succeeded)
	kit.Equal(t, "tasks handled", handled.Load(), 3)
}

func TestATaskIsQueuedOnceThroughACrashOrALostReply(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	proxy := kit.StartProxy(t, r.Addr)
	s := kit.New(t, proxy.URL)
	handled := serve(t, r.Client, echo)
	s.Do(enqueue.Name, digest())
	proxy.LoseReply("mail}:pending") // the task is done before the next attempt begins
	kit.Equal(t, "attempts after a lost reply", s.Do(enqueue.Name, digest()).Attempt, 2)
	for checkpoint := range 2 {
		s.AtCheckpoint(checkpoint+1, func(store.Run) error { return errors.New("the process died") })
		s.Do(enqueue.Name, digest())
	}
	kit.Equal(t, "tasks handled", handled.Load(), 4)
}

func TestWithoutWaitingItEndsAtOnceAndAWaitHoldsNoWorker(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, r.URL)
	s.Work()
	s.Apply(`jobs: [{name: welcome, kind: enqueue, params: {type: welcome, payload: '{"to": "${who}"}'}}]`)
	run := s.Await(s.RunJob("welcome", runner.Args{"who": `a"b`}).ID, store.Succeeded)
	task := kit.Must(asynq.NewInspectorFromRedisClient(r.Client).GetTaskInfo("default", run.ID))(t)
	kit.Equal(t, "the payload", string(task.Payload), `{"to": "a\"b"}`)

	var waiting []store.Run
	for range 30 { // more than a worker has places
		waiting = append(waiting, s.Submit(enqueue.Name, digest()))
	}
	kit.Eventually(t, "all are queued", func() bool { return r.Run("LLEN", "asynq:{mail}:pending") == "30" })
	kit.OK(t, asynq.NewInspectorFromRedisClient(r.Client).DeleteTask("mail", waiting[0].ID))
	kit.Says(t, s.Await(waiting[0].ID, store.Failed).Error, "enqueue.lost")
	serve(t, r.Client, echo)
	for _, run := range waiting[1:] {
		s.Await(run.ID, store.Succeeded)
	}
}
