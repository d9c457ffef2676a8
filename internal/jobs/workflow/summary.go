package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

func says(state store.State) message.Message {
	switch state {
	case pending:
		return "workflow.pending"
	case skipped:
		return "workflow.skipped"
	}
	return state.Says()
}

// Summarize implements runner.Summarizer. It shows each step's run as it stands now.
func (k Kind) Summarize(ctx context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, _ error) {
	if o.Result == nil {
		return s, nil
	}
	var c checkpoint
	if err := o.Checkpoint.Decode(&c); err != nil {
		return s, err
	}
	for i, outcome := range o.Result.Steps {
		step := summary.Step{Name: outcome.Job, Always: o.Params.Steps[i].Always, Outcome: message.Message(c.Refusals[i])}
		run, err := k.Runs.Get(ctx, runner.System(access.Schedule), outcome.Run)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return s, err
		}
		if run.ID != "" {
			outcome.State, step.Path, step.Outcome = run.State, "/runs/"+run.ID, cmp.Or(run.Error, run.Status)
		}
		if !run.StartedAt.IsZero() && !run.FinishedAt.IsZero() {
			step.Took = message.Roughly(run.FinishedAt.Sub(run.StartedAt.Time))
		}
		step.State, step.Says = string(outcome.State), says(outcome.State)
		s.Steps = append(s.Steps, step)
	}
	return s, nil
}

// Facts implements runner.Describer.
func (Kind) Facts(p Params) (facts []summary.Fact) {
	for _, name := range slices.Sorted(maps.Keys(p.Args)) {
		facts = append(facts, summary.Fact{Label: message.Text(name), Names: []keyname.Name{keyname.Name(p.Args[name])}})
	}
	return facts
}
