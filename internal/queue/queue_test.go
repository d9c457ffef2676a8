package queue_test

import (
	"context"
	"sync"
	"testing"

	"steward/internal/problem"
	"steward/internal/queue"
	"steward/internal/runner"
	kit "steward/internal/testkit"
)

func shared(t *testing.T, installation string, r *kit.Redis) *queue.Queue {
	q := kit.Must(queue.Shared(installation, r.URL))(t)
	t.Cleanup(func() { kit.OK(t, q.Close()) })
	return q
}

// take serves a lane until it has delivered one id.
func take(t *testing.T, q *queue.Queue, lane runner.Lane) string {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var first sync.Once
	var taken string
	kit.OK(t, q.Serve(ctx, lane, 1, func(_ context.Context, _ runner.Lane, runID string) {
		first.Do(func() { taken = runID })
		stop()
	}))
	return taken
}

func TestLanesAndInstallationsShareNothing(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	ours, theirs := shared(t, "ours", r), shared(t, "theirs", r)
	kit.Equal(t, "a backlog before anything", kit.Must(ours.Backlogged(ctx, runner.Prompt))(t), false)
	kit.OK(t, theirs.Enqueue(ctx, runner.Prompt, "their draw"))
	kit.OK(t, ours.Enqueue(ctx, runner.Ordinary, "our purge"))
	kit.OK(t, ours.Enqueue(ctx, runner.Prompt, "our draw"))

	kit.Equal(t, "the id delivered", take(t, ours, runner.Prompt), "our draw")
	kit.Equal(t, "a backlog in that lane", kit.Must(ours.Backlogged(ctx, runner.Prompt))(t), false)
	kit.Equal(t, "in the other lane", kit.Must(ours.Backlogged(ctx, runner.Ordinary))(t), true)
	kit.Equal(t, "in the other installation", kit.Must(theirs.Backlogged(ctx, runner.Prompt))(t), true)
}

func TestAQueueThatIsDownMayComeBack(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	q := shared(t, "ours", r)
	r.Server.Kill()
	kit.Equal(t, "the fault may pass", problem.Is(q.Check(t.Context()), problem.Unavailable), true)
	r.Restart()
	kit.Eventually(t, "it is back", func() bool { return q.Check(t.Context()) == nil })
}

func TestAPrivateQueueOutlivesTheProcessThatStartedIt(t *testing.T) {
	t.Parallel()
	dir, ctx := kit.ShortDir(t), t.Context()
	first, second := kit.Must(queue.Private("ours", dir))(t), kit.Must(queue.Private("ours", dir))(t)
	t.Cleanup(func() { kit.OK(t, second.Close()) })
	kit.OK(t, first.Enqueue(ctx, runner.Ordinary, "before"))
	kit.Equal(t, "what the second takes", take(t, second, runner.Ordinary), "before")

	kit.OK(t, first.Close())
	kit.Eventually(t, "the second has started its own", func() bool { return second.Check(ctx) == nil })
	kit.OK(t, second.Enqueue(ctx, runner.Ordinary, "after"))
	kit.Equal(t, "what it takes then", take(t, second, runner.Ordinary), "after")
}
