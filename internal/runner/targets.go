package runner

import (
	"context"
	"strings"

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
		return store.Binding{}, problem.Field("target", "No Redis is set. Start Steward with --target redis://host:6379, or set STEWARD_TARGET.")
	case name == "":
		return store.Binding{}, problem.Field("target", "Choose a target (--on in a terminal): %s.", strings.Join(names, ", "))
	}
	return store.Binding{}, problem.Field("target", "There is no target %q. There is: %s.", name, strings.Join(names, ", "))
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
	here := "is not set"
	for _, t := range targets {
		if t.Name == b.Target && t.Address == b.Address {
			return t, nil
		} else if t.Name == b.Target {
			here = "is " + t.Address
		}
	}
	return nil, problem.New(problem.Conflict,
		"This was set up for target %q at %s, but here that target %s. Use the same --target, or re-point the work on the Status page.", b.Target, b.Address, here)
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
