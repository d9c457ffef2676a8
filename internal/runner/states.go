package runner

import (
	"cmp"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// Action is something that happens to a run.
type Action string

// People's actions.
const (
	Pause  Action = "pause"
	Resume Action = "resume"
	Cancel Action = "cancel"
)

// The runner's actions.
const (
	claim   Action = "claim"
	release Action = "release"
	succeed Action = "succeed"
	fail    Action = "fail"
)

var actionNames = map[Action]message.Message{Pause: "runner.to_pause", Resume: "runner.to_resume", Cancel: "runner.to_cancel"}

// Says implements message.Speaker.
func (a Action) Says() message.Message { return cmp.Or(actionNames[a], message.Text(string(a))) }

// transitions is every legal change of state. It guards each update and decides which buttons a page shows.
// When a person pauses or cancels a run that a live attempt holds, the change is first
// only recorded as a request; the attempt saves its work and then makes it.
var transitions = map[store.State]map[Action]store.State{
	store.Queued: {claim: store.Running, Pause: store.Paused, Cancel: store.Cancelled},
	store.Running: {
		succeed: store.Succeeded,
		fail:    store.Failed,
		release: store.Queued, // to be tried again, or handed to another worker
		Pause:   store.Paused, // also by a cap or a guard
		Cancel:  store.Cancelled,
	},
	store.Paused: {Resume: store.Queued, Cancel: store.Cancelled},
	store.Failed: {Resume: store.Queued}, // from its checkpoint
	// Succeeded and Cancelled are final, except that a workflow can take up its cancelled step: see ResumeStep.
}

// Allows reports whether a person may take the action on the run now.
func Allows(run store.Run, action Action) bool { return check(run, action) == nil }

func check(run store.Run, action Action) error {
	_, legal := transitions[run.State][action]
	switch {
	case !legal:
		return problem.New(problem.Conflict, "runner.illegal_action", action, run.State)
	case run.State == store.Failed && run.Attempt == 0:
		return problem.New(problem.Conflict, "runner.never_started")
	case run.Committed && action != Resume:
		return problem.New(problem.Conflict, "runner.final", action)
	case run.Request == store.Cancelled || run.Request == store.Paused && action == Pause:
		return problem.New(problem.Conflict, "runner.already_stopping")
	}
	return nil
}

// Finished reports whether a run in this state will do nothing more by itself or by being resumed from a pause.
func Finished(state store.State) bool {
	return state == store.Succeeded || state == store.Failed || state == store.Cancelled
}

// Active reports whether a run in this state will go on without anyone's help.
func Active(state store.State) bool { return state == store.Queued || state == store.Running }
