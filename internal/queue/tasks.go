package queue

import (
	"context"
	"errors"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"steward/internal/redisops"
)

// Tasks are those of an application's own asynq queue, on a target.
type Tasks struct {
	redis redis.UniversalClient
	queue string
}

// TaskUse are the commands that asynq sends for Tasks.
var TaskUse = redisops.Use{For: "enqueue.use", Commands: []string{
	"EVAL", "EVALSHA", "SADD", "SISMEMBER", "EXISTS", "HSET", "HGET", "HMGET", "LPUSH", "ZSCORE", "ZREM",
}}

// TasksOn returns a named queue on a target.
func TasksOn(target *redisops.Client, queue string) Tasks { return Tasks{target.Commands(), queue} }

// A Task is how one of them stands.
type Task struct {
	// State is asynq's: pending, active, scheduled, retry, completed or archived.
	State         string
	Error, Result string
}

// The states in which a task has ended.
const (
	Completed = "completed"
	Archived  = "archived"
)

// Put adds a task, unless the queue has one with that id. It stays for so long after it has been completed.
func (t Tasks) Put(ctx context.Context, id, kind, payload string, retention time.Duration) error {
	_, err := asynq.NewClientFromRedisClient(t.redis).EnqueueContext(ctx, asynq.NewTask(kind, []byte(payload)),
		asynq.Queue(t.queue), asynq.TaskID(id), asynq.Retention(retention))
	if errors.Is(err, asynq.ErrTaskIDConflict) {
		return nil
	}
	return err
}

// Get returns a task, or the zero Task if the queue has none with that id.
func (t Tasks) Get(id string) (Task, error) {
	info, err := asynq.NewInspectorFromRedisClient(t.redis).GetTaskInfo(t.queue, id)
	if errors.Is(err, asynq.ErrTaskNotFound) || errors.Is(err, asynq.ErrQueueNotFound) {
		return Task{}, nil
	}
	if err != nil {
		return Task{}, err
	}
	return Task{State: info.State.String(), Error: info.LastErr, Result: string(info.Result)}, nil
}

// Revive makes an archived task pending again.
func (t Tasks) Revive(id string) error {
	return asynq.NewInspectorFromRedisClient(t.redis).RunTask(t.queue, id)
}
