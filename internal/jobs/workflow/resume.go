package workflow

import (
	"errors"
	"slices"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Resume implements runner.Resumer. A paused workflow resumes its paused step. A failed one goes back to the step that failed.
func (k Kind) Resume(tx store.Tx, by access.Actor, run store.Run, r runner.Resumption, c *checkpoint, result *Result) error {
	if run.State == store.Failed {
		return k.goBack(tx, by, run, c, result)
	}
	ids, err := k.Store.UnfinishedSteps(tx, run.ID)
	if len(ids) == 0 {
		return err
	}
	step, err := k.Store.LockRun(tx, ids[0])
	switch {
	case err != nil:
		return err
	case step.Request != "":
		return problem.New(problem.Conflict, "workflow.step_stopping")
	case step.State != store.Paused:
		return nil
	}
	_, err = k.Runs.Resume(tx, by, step.ID, runner.Resumption{Allow: r.Allow})
	return err
}

// goBack has every step after the first that did not succeed run again. That one goes on
// from its checkpoint if it can, and is started afresh if its job has been changed.
func (k Kind) goBack(tx store.Tx, by access.Actor, run store.Run, c *checkpoint, result *Result) error {
	at := slices.IndexFunc(result.Steps, func(o Outcome) bool { return o.State != store.Succeeded })
	if at < 0 {
		return nil
	}
	if err := k.checkStillSteps(tx, run, result, at); err != nil {
		return err
	}
	earlier := result.Steps[at].Run
	for i := at; i < len(result.Steps); i++ {
		result.Steps[i] = Outcome{Job: result.Steps[i].Job, State: pending}
	}
	clear(c.Refusals)
	step, err := k.Store.Run(tx, earlier)
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	job, err := k.Store.Job(tx, step.JobID)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err
	}
	switch {
	case !(Outcome{State: step.State}).broke(): // somebody has resumed it already
	case job.ID == "" || job.Revision != c.Revisions[at] || step.Attempt == 0:
		return nil
	default:
		err = k.Runs.ResumeStep(tx, by, step.ID)
	}
	result.Steps[at].Run, result.Steps[at].State = step.ID, store.Queued
	return err
}

// checkStillSteps refuses a run whose steps, from one position on, include one that its saved workflow no longer has.
func (k Kind) checkStillSteps(tx store.Tx, run store.Run, result *Result, from int) error {
	if run.JobID == "" {
		return nil
	}
	job, err := k.Store.Job(tx, run.JobID)
	if problem.Is(err, problem.NotFound) {
		return problem.New(problem.Conflict, "job.was_deleted")
	}
	if err != nil {
		return err
	}
	started, err := k.Store.Params(tx, run.ID)
	if err != nil {
		return err
	}
	var then, now Params
	if err := errors.Join(started.Decode(&then), job.Params.Decode(&now)); err != nil {
		return err
	}
	for i := from; i < len(then.Steps); i++ {
		if !slices.ContainsFunc(now.Steps, func(s Step) bool { return s.Job == then.Steps[i].Job }) {
			return problem.New(problem.Conflict, "workflow.step_removed", result.Steps[i].Job)
		}
	}
	return nil
}
