package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/summary"
)

// Definition is a Kind with its types put away, so that kinds fit in one list.
// Where a method takes a target, that name replaces any in the parameters, unless it is empty.
type Definition interface {
	Traits() Traits
	ParamsType() reflect.Type
	ResultType() reflect.Type
	facts(params store.Doc) ([]summary.Fact, error)
	summarize(ctx context.Context, run store.Run, params store.Doc, owned bool) (summary.Summary, error)
	announce(ctx context.Context, run store.Run, notice *Notice) error
	plan(ctx context.Context, by access.Actor, params store.Doc, target string) (planned, error)
	work(ctx context.Context, lease *Lease, params store.Doc) error
	withTarget(params store.Doc, target string) (store.Doc, error)
	placeholders(ctx context.Context, params store.Doc) ([]string, error)
	resume(tx store.Tx, by access.Actor, run *store.Run, r Resumption) error
	planEach(ctx context.Context, job store.Job, each []Args) (plans []planned, faults []error, err error)
	merge(ctx context.Context, into, more store.Doc, target string) (merged planned, ok bool, err error)
}

// planned is a plan, and its parameters as they are stored: with their defaults and without their target.
type planned struct {
	Plan
	params store.Doc
}

// Define makes a kind ready for a Registry.
func Define[P, C, R any](kind Kind[P, C, R]) Definition { return definition[P, C, R]{kind} }

type definition[P, C, R any] struct{ Kind[P, C, R] }

func (definition[P, C, R]) ParamsType() reflect.Type { return reflect.TypeFor[P]() }
func (definition[P, C, R]) ResultType() reflect.Type { return reflect.TypeFor[R]() }

// decode refuses unknown fields: a misspelt "excludes" must not be ignored.
func (definition[P, C, R]) decode(doc store.Doc, target string) (params P, err error) {
	if doc != "" {
		decoder := json.NewDecoder(strings.NewReader(string(doc)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&params); err != nil {
			return params, problem.Field("params", "runner.bad_params", err)
		}
	}
	if target != "" {
		setTarget(&params, target)
	}
	return params, nil
}

func setTarget(params any, target string) {
	if targeted, ok := params.(Targeted); ok {
		*targeted.TargetName() = target
	}
}

func (d definition[P, C, R]) plan(ctx context.Context, by access.Actor, doc store.Doc, target string) (planned, error) {
	params, err := d.decode(doc, target)
	if err != nil {
		return planned{}, err
	}
	return d.planParams(ctx, by, params)
}

func (d definition[P, C, R]) planParams(ctx context.Context, by access.Actor, params P) (planned, error) {
	plan, err := d.Plan(ctx, by, &params)
	if err != nil {
		return planned{}, err
	}
	setTarget(&params, "")
	doc, err := store.NewDoc(params)
	goal := sha256.Sum256(fmt.Append(nil, d.Traits().Name, plan.DryRun, cmp.Or(plan.Goal, string(doc))))
	plan.Goal = base64.RawStdEncoding.EncodeToString(goal[:12])
	return planned{plan, doc}, err
}

func (d definition[P, C, R]) work(ctx context.Context, lease *Lease, doc store.Doc) error {
	params, err := d.decode(doc, lease.Run.Target)
	if err != nil {
		return err
	}
	attempt, err := newAttempt[C, R](lease)
	if err != nil {
		return err
	}
	return d.Work(ctx, attempt, params)
}

func (d definition[P, C, R]) resume(tx store.Tx, by access.Actor, run *store.Run, r Resumption) error {
	resumer, ok := d.Kind.(Resumer[C, R])
	if !ok || run.Result == "" {
		return nil
	}
	a, err := newAttempt[C, R](&Lease{Run: *run})
	if err != nil {
		return err
	}
	if err := resumer.Resume(tx, by, *run, r, &a.Checkpoint, &a.Result); err != nil {
		return err
	}
	if run.Checkpoint, err = store.NewDoc(a.Checkpoint); err != nil {
		return err
	}
	run.Result, err = store.NewDoc(a.Result)
	return err
}

func (d definition[P, C, R]) withTarget(doc store.Doc, target string) (store.Doc, error) {
	params, err := d.decode(doc, target)
	if err != nil {
		return "", err
	}
	return store.NewDoc(params)
}

func (d definition[P, C, R]) placeholders(ctx context.Context, doc store.Doc) ([]string, error) {
	params, err := d.decode(doc, "")
	if err != nil {
		return nil, err
	}
	return d.placeholdersOf(ctx, params)
}

func (d definition[P, C, R]) placeholdersOf(ctx context.Context, params P) ([]string, error) {
	if template, ok := d.Kind.(Template[P]); ok {
		return template.Placeholders(ctx, params)
	}
	return nil, nil
}

// planEach plans a job once for each set of arguments, in as few runs as the kind allows. It reads the
// job's parameters once, however many sets there are. A set that is refused has its reason in faults.
func (d definition[P, C, R]) planEach(ctx context.Context, job store.Job, each []Args) (plans []planned, faults []error, err error) {
	saved, err := d.decode(job.Params, job.Target)
	if err != nil {
		return nil, nil, err
	}
	names, err := d.placeholdersOf(ctx, saved)
	if err != nil {
		return nil, nil, err
	}
	faults = make([]error, len(each))
	var merged []P
	for i, args := range each {
		faults[i] = checkArgs(job, names, args)
		if faults[i] != nil || len(names) == 0 && len(merged) > 0 {
			continue
		}
		params, err := d.fill(ctx, saved, args)
		switch {
		case problem.Lasting(err):
			faults[i] = err
		case err != nil:
			return nil, nil, err
		case len(merged) == 0 || !d.mergeParams(&merged[len(merged)-1], params):
			merged = append(merged, params)
		}
	}
	for _, params := range merged {
		plan, err := d.planParams(ctx, system, params)
		if err != nil {
			return nil, nil, err
		}
		plans = append(plans, plan)
	}
	return plans, faults, nil
}

func checkArgs(job store.Job, names []string, args Args) error {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(names, name) {
			return problem.Field("args", "runner.unknown_placeholder", job.Name, name)
		}
	}
	for _, name := range names {
		if strings.TrimSpace(args[name]) == "" {
			return problem.Field("args", "runner.missing_argument", job.Name, name)
		}
		if strings.TrimSpace(args[name]) != args[name] {
			return problem.Field("args", "runner.spaced_argument", name, args[name])
		}
	}
	return nil
}

// fill puts arguments into saved parameters, and checks the result as for a run.
func (d definition[P, C, R]) fill(ctx context.Context, params P, args Args) (_ P, err error) {
	if template, ok := d.Kind.(Template[P]); ok {
		if params, err = template.Fill(params, args); err != nil {
			return params, err
		}
	}
	_, err = d.Plan(ctx, system, &params)
	return params, err
}

func (d definition[P, C, R]) mergeParams(into *P, more P) bool {
	merger, ok := d.Kind.(Merger[P])
	return ok && merger.Merge(into, more)
}

func (d definition[P, C, R]) merge(ctx context.Context, intoDoc, moreDoc store.Doc, target string) (planned, bool, error) {
	into, err := d.decode(intoDoc, target)
	if err != nil {
		return planned{}, false, err
	}
	more, err := d.decode(moreDoc, target)
	if err != nil {
		return planned{}, false, err
	}
	if !intoDoc.Equal(moreDoc) && !d.mergeParams(&into, more) {
		return planned{}, false, nil
	}
	merged, err := d.planParams(ctx, system, into)
	return merged, err == nil, err
}
