// Package enqueue puts a task on an application's own asynq queue, and can follow it to its end.
//
// The task has the run's id, and asynq refuses a second with the same for as long as it keeps the first.
package enqueue

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/placeholder"
	"steward/internal/problem"
	"steward/internal/queue"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

// Name is the kind's name.
const Name = "enqueue"

// Params are the task.
type Params struct {
	runner.OnTarget
	Type    string `json:"type" placeholder:"TYPE" label:"enqueue.type" hint:"enqueue.type_hint" doc:"The task's type, such as email:digest."`
	Payload string `json:"payload,omitempty" multiline:"true" label:"enqueue.payload" hint:"enqueue.payload_hint" doc:"Text, such as JSON."`
	Queue   string `json:"queue,omitempty" name:"in" placeholder:"QUEUE" label:"enqueue.queue" hint:"enqueue.queue_hint" doc:"The queue's name, which is default by default."`
	Wait    bool   `json:"wait,omitempty" label:"enqueue.wait" hint:"enqueue.wait_hint" doc:"Follow the task, and end as it does."`
}

// Result is how the task stood when it was last seen.
type Result struct {
	TaskID string `json:"task_id" public:"true" label:"enqueue.task"`
	State  string `json:"state" public:"true" label:"enqueue.state" doc:"As asynq names it."`
	Result string `json:"result,omitempty" label:"enqueue.result" doc:"The first 4,000 bytes of what its handler wrote."`
	Error  string `json:"error,omitempty" label:"enqueue.error"`
}

type checkpoint struct {
	// Sending is from just before the task was first put on the queue, and Sent is set once it is known to be there.
	Sending time.Time `json:"sending,omitzero"`
	Sent    bool      `json:"sent,omitempty"`
}

type (
	attempt = runner.Attempt[checkpoint, Result]
	step    = runner.Step[checkpoint, Result]
)

const (
	// MaxPayload is in bytes.
	MaxPayload = 1 << 20
	// retention is how long asynq keeps a completed task, and so how long it can be told that it was sent.
	retention = 24 * time.Hour
)

// Kind is the enqueue.
type Kind struct{ Runs *runner.Client }

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{
		Name: Name, Noun: "enqueue.kind", Right: access.Manage, Writes: true, Uses: []redisops.Use{queue.TaskUse},
		Help: "enqueue.help",
	}
}

// Plan implements runner.Kind.
func (k Kind) Plan(_ context.Context, _ access.Actor, p *Params) (plan runner.Plan, err error) {
	if err := words.Line("type", "enqueue.the_type", &p.Type); err != nil {
		return plan, err
	}
	p.Queue = cmp.Or(strings.TrimSpace(p.Queue), "default")
	if err := words.Line("queue", "enqueue.the_queue", &p.Queue); err != nil {
		return plan, err
	}
	if len(p.Payload) > MaxPayload {
		return plan, problem.Field("payload", "enqueue.too_large", MaxPayload)
	}
	plan = runner.Plan{Title: "enqueue.run_title", Detail: message.New("enqueue.detail", p.Type, p.Queue)}
	plan.Binding, err = k.Runs.Targets.Bind(p.Target)
	return plan, err
}

// Placeholders implements runner.Template.
func (Kind) Placeholders(_ context.Context, p Params) ([]string, error) {
	if strings.Contains(p.Type+p.Queue, "${") {
		return nil, problem.Field("type", "enqueue.misplaced_placeholder")
	}
	return placeholder.Names(map[string]string{"payload": p.Payload})
}

// Fill implements runner.Template.
func (Kind) Fill(p Params, args runner.Args) (Params, error) {
	if placeholder.LooksLikeJSON(p.Payload) {
		p.Payload = placeholder.FillJSON(p.Payload, args)
	} else {
		p.Payload = placeholder.Fill(p.Payload, args, placeholder.Literal)
	}
	return p, nil
}

// Resume implements runner.Resumer. To try a failed run again is to have its task run again.
func (Kind) Resume(_ store.Tx, _ access.Actor, run store.Run, _ runner.Resumption, c *checkpoint, _ *Result) error {
	if run.State == store.Failed {
		*c = checkpoint{}
	}
	return nil
}

// Work implements runner.Kind.
func (Kind) Work(ctx context.Context, a *attempt, p Params) error {
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	tasks := queue.TasksOn(client, p.Queue)
	if !a.Checkpoint.Sent {
		if err := send(ctx, a, tasks, p); err != nil {
			return err
		}
	}
	if !p.Wait {
		a.Report(1, "enqueue.queued")
		return nil
	}
	return follow(ctx, a, tasks)
}

func send(ctx context.Context, a *attempt, tasks queue.Tasks, p Params) error {
	task, err := tasks.Get(a.Run.ID)
	if err != nil {
		return err
	}
	fresh := a.Checkpoint.Sending.IsZero()
	if !fresh && task.State == "" && time.Since(a.Checkpoint.Sending) > retention {
		return problem.New(problem.Conflict, "enqueue.in_doubt")
	}
	a.Result = Result{TaskID: a.Run.ID, State: "pending"}
	if fresh {
		a.Checkpoint.Sending = time.Now()
		if err := a.Save(ctx, step{Checkpoint: &a.Checkpoint, Result: &Result{TaskID: a.Run.ID}}); err != nil {
			return err
		}
	}
	if err := a.Proceed(ctx); err != nil {
		return err
	}
	if fresh && task.State == queue.Archived {
		err = tasks.Revive(a.Run.ID)
	} else {
		err = tasks.Put(context.WithoutCancel(ctx), a.Run.ID, p.Type, p.Payload, retention)
	}
	if err != nil {
		return fmt.Errorf("queue the task: %w", err)
	}
	a.Checkpoint.Sent = true
	return a.Save(ctx, step{Checkpoint: &a.Checkpoint, Result: &a.Result})
}

// follow looks at the task once, and has the run wait if it has not ended.
func follow(ctx context.Context, a *attempt, tasks queue.Tasks) error {
	task, err := tasks.Get(a.Run.ID)
	if err != nil {
		return fmt.Errorf("look at the task: %w", err)
	}
	if task.State == "" {
		return problem.New(problem.Conflict, "enqueue.lost")
	}
	a.Report(0, "enqueue.stands", task.State)
	if seen := (Result{TaskID: a.Run.ID, State: task.State, Result: store.Text(task.Result), Error: store.Text(task.Error)}); seen != a.Result {
		if err := a.SaveResult(ctx, seen); err != nil {
			return err
		}
	}
	switch task.State {
	case queue.Completed:
		return nil
	case queue.Archived:
		return problem.New(problem.Conflict, "enqueue.failed", store.Text(task.Error))
	}
	// The longer that it has taken, the less often it is looked at.
	return runner.Wait{For: min(time.Since(a.Checkpoint.Sending)/10, 5*time.Second) + 100*time.Millisecond}
}
