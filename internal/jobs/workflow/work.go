package workflow

import (
	"cmp"
	"context"
	"time"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// checkpoint has, by position, what the result does not show of each step.
type checkpoint struct {
	// Revisions are those that the steps' jobs had when they were started.
	Revisions map[int]int `json:"revisions"`
	// Refusals are why steps could not be started. Each is a Message as a plain string, since JSON would put it into English.
	Refusals map[int]string `json:"refusals"`
}

type attempt = runner.Attempt[checkpoint, Result]

// lookAgain is how soon a workflow notices a step's end if the process that ended it died before it could say so.
const lookAgain = 5 * time.Second

// Work implements runner.Kind. It goes as far as it can without waiting.
func (k Kind) Work(ctx context.Context, a *attempt, p Params) error {
	if !a.HasCheckpoint() {
		if err := k.begin(ctx, a, p); err != nil {
			return err
		}
	}
	var failure error
	for i, step := range p.Steps {
		outcome := &a.Result.Steps[i]
		if outcome.State == pending && failure != nil && !step.Always {
			outcome.State = skipped
		}
		if outcome.State == pending {
			if err := k.start(ctx, a, p, i); err != nil {
				return err
			}
		}
		run, err := k.update(ctx, outcome)
		switch {
		case err != nil:
			return err
		case run.ID != "" && !runner.Finished(run.State):
			return k.await(ctx, a, i, run)
		case outcome.broke() && failure == nil:
			reason := cmp.Or(message.Message(a.Checkpoint.Refusals[i]), run.Error)
			failure = problem.New(problem.Conflict, message.Sentences(a.Result.describe(i), reason))
		}
	}
	if failure == nil {
		a.Report(1, "workflow.done")
	} else {
		a.Report(0, "workflow.broke")
	}
	return cmp.Or(save(ctx, a, nil), failure)
}

func save(ctx context.Context, a *attempt, write func(store.Tx) error) error {
	return a.Save(ctx, runner.Step[checkpoint, Result]{Checkpoint: &a.Checkpoint, Result: &a.Result, Write: write})
}

// describe says which step it is, and how it stands.
func (r Result) describe(i int) message.Message {
	return message.New("workflow.step_is", i+1, len(r.Steps), r.Steps[i].Job, says(r.Steps[i].State))
}

func (k Kind) begin(ctx context.Context, a *attempt, p Params) error {
	a.Checkpoint = checkpoint{Revisions: map[int]int{}, Refusals: map[int]string{}}
	for _, step := range p.Steps {
		job, err := k.Store.Job(ctx, step.Job)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return err
		}
		a.Result.Steps = append(a.Result.Steps, Outcome{Job: cmp.Or(job.Name, step.Job), State: pending})
	}
	return nil
}

// start makes a step's run, or marks the step as failed if its job cannot run.
func (k Kind) start(ctx context.Context, a *attempt, p Params, i int) error {
	outcome := &a.Result.Steps[i]
	job, draft, err := k.prepare(ctx, a, p.Steps[i], p.Args)
	if problem.Lasting(err) {
		outcome.State = store.Failed
		a.Checkpoint.Refusals[i] = string(message.Of(err))
		return nil
	}
	if err != nil {
		return err
	}
	*outcome = Outcome{Job: job.Name, Run: draft.ID(), State: store.Queued}
	a.Checkpoint.Revisions[i] = job.Revision
	return save(ctx, a, func(tx store.Tx) error {
		if err := a.Proceed(ctx); err != nil { // it may just have been asked to stop
			return err
		}
		_, err := k.Runs.Create(tx, draft)
		return err
	})
}

func (k Kind) prepare(ctx context.Context, a *attempt, step Step, args runner.Args) (store.Job, runner.Draft, error) {
	job, err := k.Store.Job(ctx, step.Job)
	if err != nil {
		return job, runner.Draft{}, err
	}
	if !job.Enabled {
		return job, runner.Draft{}, problem.New(problem.Conflict, "inbox.job_disabled", job.Name)
	}
	draft, err := k.Runs.PrepareStep(ctx, a.Lease, job, args)
	return job, draft, err
}

// update gives a step that had not ended the state of its run, and returns that if the history still has it.
func (k Kind) update(ctx context.Context, outcome *Outcome) (run store.Run, err error) {
	if outcome.Run == "" || outcome.State == store.Succeeded {
		return run, nil
	}
	run, err = k.Store.Run(ctx, outcome.Run)
	switch {
	case problem.Is(err, problem.NotFound):
		outcome.State = store.Failed
		return run, nil
	case outcome.broke(): // it stays so until the workflow is resumed, since later steps have gone by that
		run.State = outcome.State
	default:
		outcome.State = run.State
	}
	return run, err
}

// await parks the workflow while a step is under way, and holds it while one is paused.
func (k Kind) await(ctx context.Context, a *attempt, i int, run store.Run) error {
	steps := a.Result.Steps
	frozen, err := k.frozen(ctx, run)
	if err != nil {
		return err
	}
	status := message.New("workflow.at_step", i+1, len(steps), steps[i].Job)
	if frozen {
		status = message.Sentences(status, "workflow.step_frozen")
	} else if run.Failures > 0 && run.State != store.Paused {
		status = message.Sentences(status, "workflow.step_retrying")
	}
	a.Report((float64(i)+run.Fraction)/float64(len(steps)), status)
	if err := save(ctx, a, nil); err != nil {
		return err
	}
	if run.State == store.Paused && run.Halt != store.ByFreeze {
		halt := &runner.Halt{By: store.ByStep, Reason: message.Sentences(a.Result.describe(i), run.Error)}
		if run.Halt == store.ByCap || run.Halt == store.ByGuard { // so that an admin can decide on the workflow's page
			halt.By, halt.Needs = run.Halt, run.Needs
		}
		return halt
	}
	return cmp.Or(context.Cause(ctx), error(runner.Wait{For: lookAgain, Frozen: frozen}))
}

// frozen reports whether a freeze holds a step or, if that is a workflow, one of its steps.
func (k Kind) frozen(ctx context.Context, run store.Run) (bool, error) {
	if run.Kind != Name {
		freeze, err := k.Runs.FreezeOn(ctx, run)
		return freeze != nil, err
	}
	ids, err := k.Store.UnfinishedSteps(ctx, run.ID)
	if len(ids) == 0 {
		return false, err
	}
	step, err := k.Store.Run(ctx, ids[0])
	if err != nil {
		return false, err
	}
	return k.frozen(ctx, step)
}
