// Package workflow runs saved jobs one after another.
//
// Each step is a run of its own, made in the transaction that records it, so it is started once. Between steps the workflow is parked.
package workflow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Name is the kind's name.
const Name = "workflow"

// Params are the steps.
type Params struct {
	Steps []Step      `json:"steps"`
	Args  runner.Args `json:"args,omitempty" doc:"Values for the steps' placeholders. The others are the workflow's own."`
}

// A Step is a saved job, as it is when its turn comes.
type Step struct {
	Job    string `json:"job" doc:"Its name or id."`
	Always bool   `json:"always,omitempty" doc:"It runs even if an earlier step has failed."`
}

// StepJobs implements runner.Composite.
func (p *Params) StepJobs() (refs []*string) {
	for i := range p.Steps {
		refs = append(refs, &p.Steps[i].Job)
	}
	return refs
}

// Result is how each step stands.
type Result struct {
	Steps []Outcome `json:"steps"`
}

// Outcome is how one step stands.
type Outcome struct {
	Job   string      `json:"job" doc:"Its name."`
	Run   string      `json:"run" doc:"Empty until it starts."`
	State store.State `json:"state" enum:"pending,skipped,queued,running,paused,succeeded,failed,cancelled" doc:"As the workflow last saw it. For a step in progress, read its run."`
}

// The states of a step that has no run.
const (
	pending store.State = "pending"
	skipped store.State = "skipped"
)

// broke reports whether the step has ended without doing its work.
func (o Outcome) broke() bool { return o.State == store.Failed || o.State == store.Cancelled }

// MaxSteps is how many one workflow may list.
const MaxSteps = 100

// Kind is the workflow.
type Kind struct {
	Store *store.Store
	Runs  *runner.Client
}

// Traits implements runner.Kind.
func (Kind) Traits() runner.Traits {
	return runner.Traits{Name: Name, Noun: "workflow.kind", Right: access.Manage}
}

// Plan implements runner.Kind.
func (k Kind) Plan(ctx context.Context, _ access.Actor, p *Params) (runner.Plan, error) {
	if len(p.Steps) == 0 || len(p.Steps) > MaxSteps {
		return runner.Plan{}, problem.Field("steps", "workflow.step_count", MaxSteps)
	}
	p.Steps = slices.Clone(p.Steps)
	for i, step := range p.Steps {
		job, err := k.Store.Job(ctx, strings.TrimSpace(step.Job))
		if problem.Is(err, problem.NotFound) {
			err = problem.Field("steps", "workflow.no_job", i+1, step.Job)
		}
		if err != nil {
			return runner.Plan{}, err
		}
		p.Steps[i].Job = job.ID
	}
	return runner.Plan{Title: "workflow.run_title", Detail: message.New("count.steps", len(p.Steps))}, nil
}

// Placeholders implements runner.Template. They are those of the steps that have no value yet.
func (k Kind) Placeholders(ctx context.Context, p Params) (names []string, _ error) {
	for _, step := range p.Steps {
		job, err := k.Store.Job(ctx, step.Job)
		if err != nil {
			return nil, err
		}
		theirs, err := k.Runs.Kinds.Placeholders(ctx, job)
		if err != nil {
			return nil, err
		}
		names = append(names, theirs...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return p.Args[name] != "" }), nil
}

// Fill implements runner.Template. Each step escapes the values for itself.
func (Kind) Fill(p Params, args runner.Args) (Params, error) {
	all := runner.Args{}
	maps.Copy(all, p.Args)
	maps.Copy(all, args)
	p.Args = all
	return p, nil
}
