package testkit

import (
	"context"
	"fmt"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/words"
)

// Census is a whole kind, which counts how many of some keys exist. Nothing outside the tests
// knows it, so it shows what a kind gets from its types alone.
type Census struct{ Targets runner.Targets }

// CensusParams name the keys.
type CensusParams struct {
	runner.OnTarget
	Keys    []keyname.Name `json:"keys" doc:"The names to look for."`
	AtLeast int            `json:"at_least,omitempty" doc:"Fail if fewer exist."`
	List    bool           `json:"list,omitempty" label:"List the missing ones"`
}

// CensusResult is what was found.
type CensusResult struct {
	Present int            `json:"present" public:"true"`
	Looked  int            `json:"looked"`
	Missing []keyname.Name `json:"missing,omitempty"`
}

// Traits implements runner.Kind.
func (Census) Traits() runner.Traits {
	return runner.Traits{
		Name: "census", Help: message.Text("Count how many of some keys exist."), Right: access.Manage, Harmless: true,
		Uses: []redisops.Use{{For: message.Text("a census"), Commands: []string{"EXISTS"}}},
	}
}

// Plan implements runner.Kind.
func (c Census) Plan(_ context.Context, _ access.Actor, p *CensusParams) (runner.Plan, error) {
	if len(p.Keys) == 0 {
		return runner.Plan{}, problem.Field("keys", message.Text("Name at least one key."))
	}
	binding, err := c.Targets.Bind(p.Target)
	return runner.Plan{Title: message.Text("Census"), Detail: message.New("count.keys", len(p.Keys)), Binding: binding}, err
}

// Work implements runner.Kind.
func (Census) Work(ctx context.Context, a *runner.Attempt[runner.None, CensusResult], p CensusParams) error {
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	exist, err := client.Exist(ctx, keyname.Convert[string](p.Keys))
	if err != nil {
		return err
	}
	result := CensusResult{Looked: len(p.Keys)}
	for i, exists := range exist {
		if exists {
			result.Present++
		} else if p.List {
			result.Missing = append(result.Missing, p.Keys[i])
		}
	}
	if result.Present < p.AtLeast {
		return problem.New(problem.Conflict, message.Text(fmt.Sprintf("Only %d exist.", result.Present)))
	}
	a.Report(1, message.Text("Found "+words.Count(result.Present, "key")+"."))
	return a.SaveResult(ctx, result)
}

// WithCensus adds that kind.
func (s *Steward) WithCensus() *Steward {
	s.Runs.Kinds.Add(runner.Define(Census{Targets: s.Runs.Targets}))
	return s
}
