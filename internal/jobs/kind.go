// Package jobs says what a kind of job is, which states a run passes through,
// and how a run is carried out. The runner alone owns leases, checkpoints,
// pause, cancel, retry and progress; a kind brings parameters and work.
package jobs

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/store"
)

// Kind is a sort of job whose parameters are a P.
type Kind[P any] interface {
	Traits() Traits
	// Plan checks the parameters, fills in their defaults, and says what a run of them would be.
	Plan(ctx context.Context, by access.Actor, params *P) (Plan, error)
	// Work does the job from the attempt's checkpoint. It may be stopped and called again at any
	// point, so it must be safe to repeat whatever it did after the last Save.
	Work(ctx context.Context, attempt *Attempt, params P) error
}

// Previewer is a Kind that can tell what a run would do, quickly and without changing anything.
type Previewer[P, V any] interface {
	Kind[P]
	Preview(ctx context.Context, params P) (V, error)
}

// Template is a Kind whose saved parameters may hold placeholders for an event to fill.
type Template[P any] interface {
	// Placeholders returns the names in the parameters, and refuses any that stands where a value would be unsafe.
	Placeholders(params P) ([]string, error)
	// Fill puts in the values, as literal text.
	Fill(params P, args map[string]string) (P, error)
	// Merge adds the work of more to that of into, if one run can do both.
	Merge(into *P, more P) bool
}

// Traits are the facts about a kind that do not depend on parameters.
type Traits struct {
	Name  string
	Right access.Right // who may start, stop and fully see its runs
	Heavy bool         // its runs are limited in number on each target
}

// Plan describes a run before it exists. The fields are those of store.Run.
type Plan struct {
	Title, Detail string
	store.Binding
	Subject, Scope string
	// Once is set when the parameters make sense a single time, and so cannot be saved as a job.
	Once string // the reason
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

// Definition is a Kind with its parameter type put away, so that kinds fit in one list.
type Definition interface {
	Traits() Traits
	plan(ctx context.Context, by access.Actor, params store.Doc) (Plan, store.Doc, error)
	work(ctx context.Context, attempt *Attempt, params store.Doc) error
	placeholders(params store.Doc) ([]string, error)
	fill(params store.Doc, args map[string]string) (store.Doc, error)
	merge(docs []store.Doc) (merged store.Doc, taken int, err error)
}

// Define makes a kind ready for Service.Register.
func Define[P any](kind Kind[P]) Definition { return definition[P]{kind} }

type definition[P any] struct{ Kind[P] }

// decode refuses unknown fields: a misspelt "excludes" must not be ignored.
func (definition[P]) decode(doc store.Doc) (params P, err error) {
	if doc == "" {
		return params, nil
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(doc)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&params); err != nil {
		return params, problem.Field("params", "The parameters are wrong: %s.", strings.TrimPrefix(err.Error(), "json: "))
	}
	return params, nil
}

func (d definition[P]) plan(ctx context.Context, by access.Actor, doc store.Doc) (Plan, store.Doc, error) {
	params, err := d.decode(doc)
	if err != nil {
		return Plan{}, "", err
	}
	plan, err := d.Plan(ctx, by, &params)
	if err != nil {
		return Plan{}, "", err
	}
	doc, err = store.NewDoc(params)
	return plan, doc, err
}

func (d definition[P]) work(ctx context.Context, attempt *Attempt, doc store.Doc) error {
	params, err := d.decode(doc)
	if err != nil {
		return err
	}
	return d.Work(ctx, attempt, params)
}

func (d definition[P]) placeholders(doc store.Doc) ([]string, error) {
	params, err := d.decode(doc)
	if template, ok := d.Kind.(Template[P]); ok && err == nil {
		return template.Placeholders(params)
	}
	return nil, err
}

func (d definition[P]) fill(doc store.Doc, args map[string]string) (store.Doc, error) {
	template, ok := d.Kind.(Template[P])
	if !ok {
		return doc, nil
	}
	params, err := d.decode(doc)
	if err == nil {
		params, err = template.Fill(params, args)
	}
	if err != nil {
		return "", err
	}
	return store.NewDoc(params)
}

// merge joins as many of the leading docs as one run can do: at least the first.
func (d definition[P]) merge(docs []store.Doc) (store.Doc, int, error) {
	template, ok := d.Kind.(Template[P])
	if !ok {
		return docs[0], 1, nil
	}
	merged, err := d.decode(docs[0])
	if err != nil {
		return "", 0, err
	}
	taken := 1
	for _, doc := range docs[1:] {
		more, err := d.decode(doc)
		if err != nil {
			return "", 0, err
		}
		if !template.Merge(&merged, more) {
			break
		}
		taken++
	}
	doc, err := store.NewDoc(merged)
	return doc, taken, err
}
