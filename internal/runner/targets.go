package runner

import (
	"context"
	"strings"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Targets are the Redis servers that this process was told about.
type Targets []*redisops.Target

// Bind returns the binding for a target's name. No name means the only target, or the one called "default".
func (targets Targets) Bind(name string) (store.Binding, error) {
	var names []string
	for _, t := range targets {
		if t.Name == name || name == "" && (len(targets) == 1 || t.Name == "default") {
			return store.Binding{Target: t.Name, Address: t.Address}, nil
		}
		names = append(names, t.Name)
	}
	switch {
	case len(targets) == 0:
		return store.Binding{}, problem.Field("target", "runner.no_target")
	case name == "":
		return store.Binding{}, problem.Field("target", "runner.choose_target", strings.Join(names, ", "))
	}
	return store.Binding{}, problem.Field("target", "runner.unknown_target", name, strings.Join(names, ", "))
}

// Bindings returns the binding of each target.
func (targets Targets) Bindings() []store.Binding {
	bindings := make([]store.Binding, len(targets))
	for i, t := range targets {
		bindings[i] = store.Binding{Target: t.Name, Address: t.Address}
	}
	return bindings
}

// Find returns the target that work is bound to. It refuses one of the same name that
// points elsewhere, so that work set up on staging never lands on production.
func (targets Targets) Find(b store.Binding) (*redisops.Target, error) {
	here := message.New("runner.target_unset")
	for _, t := range targets {
		if t.Name != b.Target {
			continue
		}
		if t.Address == b.Address {
			return t, nil
		}
		here = message.New("runner.target_is", t.Address)
	}
	return nil, problem.New(problem.Conflict,
		"runner.other_target", b.Target, b.Address, here)
}

// CheckBinding fails if work is bound to a target that this process lacks. Work that needs no Redis passes.
func (targets Targets) CheckBinding(b store.Binding) error {
	if b.Target == "" {
		return nil
	}
	_, err := targets.Find(b)
	return err
}

// Client connects to the target that work is bound to.
func (targets Targets) Client(ctx context.Context, b store.Binding) (*redisops.Client, error) {
	t, err := targets.Find(b)
	if err != nil {
		return nil, err
	}
	return t.Client(ctx)
}

// QuietClient is Client for work that looks at many keys, and should leave them as idle as they were.
func (targets Targets) QuietClient(ctx context.Context, b store.Binding) (*redisops.Client, error) {
	client, err := targets.Client(ctx, b)
	if err != nil {
		return nil, err
	}
	return client.Quiet(ctx)
}
