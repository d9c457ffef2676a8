package runner

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/summary"
)

// Registry is the kinds that this process knows. It is filled before any run is started or taken.
type Registry struct{ kinds []Definition }

// Add registers kinds.
func (r *Registry) Add(kinds ...Definition) { r.kinds = append(r.kinds, kinds...) }

// All returns the kinds in the order in which they were added.
func (r *Registry) All() []Definition { return r.kinds }

// find returns the named kind, if the actor may use it.
func (r *Registry) find(by access.Actor, name string) (Definition, error) {
	i := slices.IndexFunc(r.kinds, func(d Definition) bool { return d.Traits().Name == name })
	if i < 0 {
		return nil, problem.Field("kind", "runner.unknown_kind", name)
	}
	return r.kinds[i], by.Need(r.kinds[i].Traits().Right)
}

// Named returns one kind.
func (r *Registry) Named(name string) (Definition, error) { return r.find(system, name) }

// Traits returns the zero Traits for a kind that this process lacks.
func (r *Registry) Traits(name string) Traits {
	kind, err := r.Named(name)
	if err != nil {
		return Traits{}
	}
	return kind.Traits()
}

// Noun returns what a kind is called.
func (r *Registry) Noun(name string) message.Message {
	return cmp.Or(r.Traits(name).Noun, message.Text(name))
}

// Owns reports whether the actor may steer a run and see all of it.
func (r *Registry) Owns(by access.Actor, run store.Run) bool {
	_, err := r.find(by, run.Kind)
	return err == nil
}

// Visible returns the names of the kinds whose runs the actor may see.
func (r *Registry) Visible(by access.Actor) []string {
	var names []string
	for _, kind := range r.kinds {
		if traits := kind.Traits(); by.Can(access.Watch) || by.Can(traits.Right) {
			names = append(names, traits.Name)
		}
	}
	return names
}

// Uses returns what the kinds do on a target.
func (r *Registry) Uses() (uses []redisops.Use) {
	for _, kind := range r.kinds {
		uses = append(uses, kind.Traits().Uses...)
	}
	return uses
}

// Placeholders returns the arguments that a job needs before it can run.
func (r *Registry) Placeholders(ctx context.Context, job store.Job) ([]string, error) {
	kind, err := r.Named(job.Kind)
	if err != nil {
		return nil, err
	}
	return kind.placeholders(ctx, job.Params)
}

// HasSteps reports whether a kind's runs start saved jobs.
func (r *Registry) HasSteps(kindName string) bool { return r.composite(kindName) != nil }

// composite returns new parameters of a kind that has steps, or else nil.
func (r *Registry) composite(kindName string) Composite {
	kind, err := r.Named(kindName)
	if err != nil {
		return nil
	}
	params, _ := reflect.New(kind.ParamsType()).Interface().(Composite)
	return params
}

// EachStep calls visit with each job that some parameters have as a step, and returns them with whatever it has put in their place.
func (r *Registry) EachStep(kindName string, doc store.Doc, visit func(ref *string) error) (store.Doc, error) {
	params := r.composite(kindName)
	if params == nil || doc == "" {
		return doc, nil
	}
	if err := doc.Decode(params); err != nil {
		return "", err
	}
	for _, ref := range params.StepJobs() {
		if err := visit(ref); err != nil {
			return "", err
		}
	}
	return store.NewDoc(params)
}

// WithTarget returns stored parameters as people give them, with the name of their target.
func (r *Registry) WithTarget(kindName string, params store.Doc, target string) (store.Doc, error) {
	kind, err := r.Named(kindName)
	if err != nil || params == "" {
		return "", err
	}
	return kind.withTarget(params, target)
}

// Facts says what a saved job does.
func (r *Registry) Facts(job store.Job) ([]summary.Fact, error) {
	kind, err := r.Named(job.Kind)
	if err != nil {
		return nil, err
	}
	return kind.facts(job.Params)
}
