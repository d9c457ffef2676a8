package server

import (
	"fmt"

	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

type runPages struct{ Runs *runner.Client }

type runPage struct {
	store.Run
	Summary   summary.Summary
	Owned     bool
	Timeline  []store.LogLine
	NoWorker  bool
	Freeze    *store.Freeze // that holds it
	Elsewhere error         // its target is not this process's
}

// ResumeButton asks first where going on could repeat what happened after a copy of the database was made.
func (p runPage) ResumeButton() button {
	b := button{Text: "runs.resume", Action: "/runs/" + p.ID + "/resume", Class: "primary"}
	switch {
	case p.Halt == store.ByRestore:
		b.Question = "runs.resume_restored"
	case p.State == store.Failed || p.Halt == store.ByGuard || p.Halt == store.ByMemory:
		b.Text = "runs.try_again"
	}
	return b
}

// CancelButton warns where a job is held up only by this run.
func (p runPage) CancelButton() button {
	b := button{Text: "runs.cancel", Action: "/runs/" + p.ID + "/cancel", Class: "danger"}
	b.Question = "runs.cancel_question"
	if p.JobID != "" && p.Halt == store.ByCap {
		b.Question = message.Sentences(b.Question, "runs.cancel_capped")
	}
	return b
}

func (p runPages) run(r *request) error {
	run, err := p.Runs.Get(r.ctx, r.by, r.ref())
	if err != nil {
		return err
	}
	page := runPage{Run: run, Owned: p.Runs.Kinds.Owns(r.by, run)}
	if page.Summary, err = p.Runs.Summarize(r.ctx, r.by, run); err != nil {
		return err
	}
	if page.Timeline, err = p.Runs.Timeline(r.ctx, r.by, run); err != nil {
		return err
	}
	if page.Owned && !runner.Finished(run.State) {
		page.Elsewhere = p.Runs.Targets.CheckBinding(run.Binding)
	}
	if page.Freeze, err = p.Runs.FreezeOn(r.ctx, run); err != nil {
		return err
	}
	if run.State == store.Queued && !run.Foreground || run.Parked() {
		page.NoWorker, err = p.Runs.NoWorker(r.ctx)
	}
	return r.show("run", page, err)
}

// toRun ends an action on the run in the path, and goes to the run that it yields.
func (p runPages) toRun(r *request, run store.Run, err error) error {
	return r.submit(err, p.run, "/runs/"+run.ID, "")
}

func (p runPages) stopRun(action runner.Action) func(*request) error {
	return func(r *request) error {
		run, err := p.Runs.Stop(r.ctx, r.by, r.ref(), action)
		return p.toRun(r, run, err)
	}
}

func (p runPages) resumeRun(r *request) error {
	allow := r.form.optional("max")
	if r.form.unreadable != nil {
		return r.retry(r.form.unreadable, p.run)
	}
	run, err := p.Runs.Resume(r.ctx, r.by, r.ref(), runner.Resumption{Allow: allow})
	return p.toRun(r, run, err)
}

// undoRun gives the same run to everyone whose page showed the same earlier undo, or none.
func (p runPages) undoRun(r *request) error {
	run, err := p.Runs.Undo(r.ctx, r.by, r.ref(), fmt.Sprintf("undo %+q after %+q", r.ref(), r.form.Get("after")))
	return p.toRun(r, run, err)
}

func (p runPages) letThrough(r *request) error {
	run, err := p.Runs.LetThrough(r.ctx, r.by, r.ref(), r.form.Get("reason"))
	return p.toRun(r, run, err)
}
