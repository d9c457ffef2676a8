// Package runner says what a kind of job is, which states a run passes through,
// and how a run is carried out. The runner alone owns leases, checkpoints,
// pause, cancel, retry and progress; a kind brings parameters and work.
package runner

import (
	"cmp"
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Kind is a sort of job. Its parameters are a P, its checkpoint a C and its result an R, all stored as JSON.
// A viewer sees only the fields of R that are tagged `public:"true"`.
type Kind[P, C, R any] interface {
	Planner[P]
	// Work does the job from the attempt's checkpoint. It may be stopped and called again at any
	// point, so it must be safe to repeat whatever it did after the last Save.
	Work(ctx context.Context, attempt *Attempt[C, R], params P) error
}

// Planner is the part of a Kind that is used before there is a run.
type Planner[P any] interface {
	Traits() Traits
	// Plan checks the parameters, fills in their defaults, and says what a run of them would be.
	Plan(ctx context.Context, by access.Actor, params *P) (Plan, error)
}

// Previewer is a Kind that can tell what a run would do, quickly and without changing anything.
type Previewer[P, V any] interface {
	Planner[P]
	Preview(ctx context.Context, params P) (V, error)
}

// Template is a Kind whose saved parameters may hold placeholders for an event to fill.
type Template[P any] interface {
	// Placeholders returns the names in the parameters, and refuses any that stands where a value would be unsafe.
	Placeholders(ctx context.Context, params P) ([]string, error)
	// Fill puts in the values, as literal text.
	Fill(params P, args Args) (P, error)
}

// Args are the values for a job's placeholders.
type Args map[string]string

// Merger is a Kind of which one run can do the work of several. Runs with equal parameters merge whatever their kind.
type Merger[P any] interface {
	// Merge adds the work of more to that of into, if one run can do both.
	Merge(into *P, more P) bool
}

// Composite is parameters that name saved jobs, which a run starts as its steps. They are stored with the jobs' ids.
type Composite interface{ StepJobs() []*string }

// Resumer is a Kind that prepares a run's checkpoint and result when a person resumes it. The run is locked, and as it was before.
type Resumer[C, R any] interface {
	Resume(tx store.Tx, by access.Actor, run store.Run, r Resumption, checkpoint *C, result *R) error
}

// Targeted is parameters in which people name a target. The name is stored once, in the
// binding of the job or the run, and is put back whenever the parameters are read.
type Targeted interface{ TargetName() *string }

// OnTarget makes the parameters that embed it Targeted. A form shows it as the picker, and a command as --on.
type OnTarget struct {
	Target string `json:"target,omitempty" name:"on" placeholder:"NAME" doc:"The target to use, if there are several."`
}

// TargetName implements Targeted.
func (o *OnTarget) TargetName() *string { return &o.Target }

// Traits are the facts about a kind that do not depend on parameters.
type Traits struct {
	Name string
	// Noun is what pages call the kind. Without one they use its name.
	Noun  message.Message
	Right access.Right // who may start, stop and fully see its runs
	Heavy bool         // its runs are limited in number on each target
	// Writes is set if its runs change their target's data, unless they are dry runs, and so must wait out a freeze.
	Writes bool
	// Guarded is set if they then also need a second admin, on a target that asks for one.
	Guarded bool
	Lane    Lane
	Retry   Retry
	// Help says in a sentence what it does. A kind that has one is given a command and a form, made from its parameters.
	Help message.Message
	// Harmless is set if a run too many does no harm, so that a page need not ask before it starts one.
	Harmless bool
	// StartsOver is set if every attempt does all the work afresh, so that more can join a run between its attempts.
	StartsOver bool
	// Undo, if set, is the kind that takes one of its runs back. That one's parameters are UndoParams.
	Undo string
	// Sequel, if set, is the word that marks the run that is its subject, once it has succeeded.
	Sequel message.Message
	// Uses are all the commands that it sends to a target. The Status page checks them.
	Uses []redisops.Use
}

// Retry says how a kind's runs are tried again after a failure that may pass. The zero Retry tries for about five minutes.
type Retry struct {
	// Tries is how many attempts in a row may fail without progress.
	Tries int
	// LongestWait bounds the pause between attempts, which doubles each time.
	LongestWait time.Duration
}

// tries is how many attempts in a row may fail, given the retries that a job has of its own.
func (r Retry) tries(own *int) int {
	if own != nil {
		return *own + 1
	}
	return cmp.Or(r.Tries, 15)
}

// Later is a failure that may pass, though not before a time.
type Later struct {
	Err   error
	After time.Duration
}

func (l Later) Error() string { return l.Err.Error() }
func (l Later) Unwrap() error { return l.Err }

func (r Retry) wait(failures int) time.Duration {
	return loop.Backoff(failures, cmp.Or(r.LongestWait, 30*time.Second))
}

// Plan describes a run before it exists. The fields are those of store.Run.
type Plan struct {
	Title, Detail message.Message
	store.Binding
	Subject store.Subject
	Scope   string
	DryRun  bool
	// Goal is any text that is the same for the runs that do the same work, so that one which succeeds resolves
	// an earlier stop. Without it, those are the runs with the same parameters.
	Goal string
	// Once is set when the parameters make sense a single time, and so cannot be saved as a job.
	Once message.Message // the reason
	// Guard, if set, checks again what the plan rests on, in the transaction that stores the run.
	Guard func(tx store.Tx) error
}

// Preview checks the parameters as Submit would, and returns the kind's preview of them.
func Preview[P, V any](ctx context.Context, kind Previewer[P, V], by access.Actor, params P) (preview V, err error) {
	if err := by.Need(kind.Traits().Right); err != nil {
		return preview, err
	}
	if _, err := kind.Plan(ctx, by, &params); err != nil {
		return preview, err
	}
	return kind.Preview(ctx, params)
}
