package server

import (
	"errors"

	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

type runPages struct{ Runs *runner.Client }

type runsPage struct {
	listing[store.Run]
	States []stateCount
	Kinds  []string
	Noun   func(kind string) message.Message
}

type stateCount struct {
	State store.State
	Count int
}

func runID(run store.Run) string { return run.ID }

func (p runPages) runs(r *request) error {
	filter := store.RunFilter{State: store.State(r.form.Get("state"))}
	if kind := r.form.Get("kind"); kind != "" {
		filter.Kinds = []string{store.Text(kind)}
	}
	runs, err := p.Runs.List(r.ctx, r.by, filter, r.page())
	page := runsPage{listing: paged(r, runs, runID), Kinds: p.Runs.Kinds.Visible(r.by), Noun: p.Runs.Kinds.Noun}
	for _, filter.State = range store.States {
		count, countErr := p.Runs.Count(r.ctx, r.by, filter, mostCounted)
		page.States = append(page.States, stateCount{filter.State, count})
		err = errors.Join(err, countErr)
	}
	return r.show("runs", page, err)
}

type runPage struct {
	store.Run
	Summary   summary.Summary
	Owned     bool
	Timeline  []store.LogLine
	NoWorker  bool
	Elsewhere error // its target is not this process's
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
	if run.State == store.Queued && !run.Foreground {
		page.NoWorker, err = p.Runs.NoWorker(r.ctx)
	}
	return r.show("run", page, err)
}

// toRun ends an action that yields a run.
func (r *request) toRun(run store.Run, err error) error { return r.done(err, "/runs/"+run.ID, "") }

func (p runPages) pauseRun(r *request) error {
	return r.toRun(p.Runs.Stop(r.ctx, r.by, r.ref(), runner.Pause))
}

func (p runPages) cancelRun(r *request) error {
	return r.toRun(p.Runs.Stop(r.ctx, r.by, r.ref(), runner.Cancel))
}

func (p runPages) resumeRun(r *request) error {
	allow := r.form.optional("max")
	if r.form.unreadable != nil {
		return r.retry(r.form.unreadable, p.run)
	}
	run, err := p.Runs.Resume(r.ctx, r.by, r.ref(), runner.Resumption{Allow: allow})
	return r.submit(err, p.run, "/runs/"+run.ID, "")
}
