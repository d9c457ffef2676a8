package sweep

import (
	"context"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

// Stopped returns a run that is to be undone, unless it is still at work.
func (e Engine) Stopped(ctx context.Context, id string) (store.Run, error) {
	run, err := e.Store.Run(ctx, id)
	if err == nil && runner.Active(run.State) {
		err = problem.New(problem.Conflict, "sweep.stop_first", run.State)
	}
	return run, err
}

// EndUndone runs in the transaction of an undo's first checkpoint, from which on
// its run cannot be resumed: that one's cursor is past the keys that are being put back.
func (e Engine) EndUndone(tx store.Tx, by access.Actor, id string) error {
	if _, err := e.Store.LockRun(tx, id); err != nil {
		return err
	}
	run, err := e.Stopped(tx, id)
	if err != nil || run.State != store.Paused {
		return err
	}
	_, err = e.Runs.Stop(tx, by, id, runner.Cancel)
	return err
}

// CheckNotUndone refuses to go on with a run whose undo has begun.
func (e Engine) CheckNotUndone(ctx context.Context, run store.Run) error {
	undone, err := e.Store.HasBegun(ctx, e.Runs.Kinds.Traits(run.Kind).Undo, run.AsSubject())
	if undone {
		return problem.New(problem.Conflict, "sweep.resume_undone")
	}
	return err
}

// UndoAction adds to a summary how a run's latest undo stands, and returns the button for another, or nothing while one is at work.
func (e Engine) UndoAction(ctx context.Context, run store.Run, question message.Message, s *summary.Summary) ([]summary.Action, error) {
	undos, err := e.Store.Runs(ctx, store.RunFilter{Subject: run.AsSubject(), Kinds: []string{e.Runs.Kinds.Traits(run.Kind).Undo}}, store.Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	undo := summary.Action{Text: "sweep.undo", Path: "/runs/" + run.ID + "/undo", Command: "To undo it: scheduler undo " + run.ID, Question: question}
	if run.State == store.Paused {
		undo.Question = message.Sentences(question, "sweep.undo_cancels")
	}
	for _, latest := range undos {
		s.Notes = append(s.Notes, noteOfUndo(latest))
		if runner.Active(latest.State) {
			return nil, nil
		}
		undo.Text, undo.Path = "sweep.undo_again", undo.Path+"?after="+latest.ID
	}
	return []summary.Action{undo}, nil
}

func noteOfUndo(undo store.Run) summary.Note {
	state := message.New("sweep.undo_is", undo.Actor, undo.State)
	switch undo.State {
	case store.Succeeded:
		state = message.New("sweep.undo_finished", undo.Actor)
	case store.Failed:
		state = message.New("sweep.undo_failed", undo.Actor)
	}
	return summary.Note{Text: message.Sentences(state, undo.Status), Path: "/runs/" + undo.ID, Warn: undo.State != store.Succeeded}
}
