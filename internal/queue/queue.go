// Package queue carries run ids to workers with asynq. It is only a doorbell:
// SQL decides what runs, and whatever the queue loses is delivered again.
package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
)

const (
	taskType = "steward:run"
	// pollInterval is the delay between a run being queued and starting; asynq's own default is a second.
	pollInterval = 50 * time.Millisecond
	// noTimeout stands in for none, since asynq reads 0 as thirty minutes.
	noTimeout = 365 * 24 * time.Hour
)

// Queue is one installation's queue on some Redis. It connects on first use.
type Queue struct {
	name    string
	redis   *redis.Client
	private *privateServer
}

// Shared returns a queue on the Redis at a URL.
func Shared(installation, address string) (*Queue, error) {
	target, err := redisops.NewTarget("--queue", address)
	if err != nil {
		return nil, err
	}
	return &Queue{name: "steward-" + installation, redis: target.Direct()}, nil
}

// Private returns a queue on a Redis that the processes with this data folder start when they need it.
func Private(installation, dataDir string) (*Queue, error) {
	q := &Queue{name: "steward-" + installation, private: newPrivateServer(dataDir)}
	target, err := redisops.NewTarget("the private queue", PrivateURL(dataDir))
	if err != nil {
		return nil, err
	}
	target.DialWith(q.private.dial)
	q.redis = target.Direct()
	return q, nil
}

// Check reports whether the queue can be used, and starts a private one.
func (q *Queue) Check(ctx context.Context) error {
	err := q.redis.Ping(ctx).Err()
	if err == nil || problem.As(err) != nil {
		return err
	}
	return problem.New(problem.Unavailable, "runner.no_queue", err)
}

// Scratch is a Redis for short-lived keys.
func (q *Queue) Scratch() redis.UniversalClient { return q.redis }

func (q *Queue) nameOf(lane runner.Lane) string {
	if lane == runner.Ordinary {
		return q.name
	}
	return q.name + "-" + string(lane)
}

// Enqueue implements runner.Queue.
func (q *Queue) Enqueue(ctx context.Context, lane runner.Lane, runID string) error {
	_, err := asynq.NewClientFromRedisClient(q.redis).EnqueueContext(ctx, asynq.NewTask(taskType, []byte(runID)),
		asynq.Queue(q.nameOf(lane)), asynq.MaxRetry(0), asynq.Timeout(noTimeout))
	return err
}

// Backlogged implements runner.Queue.
func (q *Queue) Backlogged(_ context.Context, lane runner.Lane) (bool, error) {
	pending, err := asynq.NewInspectorFromRedisClient(q.redis).ListPendingTasks(q.nameOf(lane), asynq.PageSize(1))
	if errors.Is(err, asynq.ErrQueueNotFound) {
		return false, nil
	}
	return len(pending) > 0, err
}

// Serve passes a lane's run ids to handle, so many at once, until ctx ends and every call has returned.
// The calls get ctx itself, because asynq ends its own contexts both too early and too late.
func (q *Queue) Serve(ctx context.Context, lane runner.Lane, places int, handle func(ctx context.Context, lane runner.Lane, runID string)) error {
	server := asynq.NewServerFromRedisClient(q.redis, asynq.Config{
		Concurrency:       places,
		Queues:            map[string]int{q.nameOf(lane): 1},
		TaskCheckInterval: pollInterval,
		ShutdownTimeout:   20 * time.Second,
		Logger:            logger{},
		LogLevel:          asynq.ErrorLevel,
	})
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handle(ctx, lane, string(task.Payload()))
		return nil
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}

// Close disconnects, and stops the private Redis if this process started it.
func (q *Queue) Close() error {
	err := q.redis.Close()
	if q.private != nil {
		err = errors.Join(err, q.private.stop())
	}
	return err
}

// logger passes asynq's complaints on.
type logger struct{}

func (logger) Debug(...any) {}
func (logger) Info(...any)  {}
func (logger) Warn(...any)  {}
func (logger) Error(args ...any) {
	slog.Warn("the queue reports a fault", "error", fmt.Sprint(args...))
}
func (l logger) Fatal(args ...any) { l.Error(args...) }
