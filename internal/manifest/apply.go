package manifest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/store"
)

// Options say how a file is applied.
type Options struct {
	DryRun bool `query:"dry_run" help:"Show the difference, and change nothing." doc:"Check the file and return the difference, and change nothing."`
	Prune  bool `query:"prune" help:"Also remove what an earlier apply made, and the file no longer has." doc:"Also remove what an earlier apply made, and the file no longer has."`
}

// A Change is one difference between a file and the installation.
type Change struct {
	Action string `json:"action" enum:"create,update,delete"`
	Kind   string `json:"kind" enum:"job,index,inbox"`
	Name   string `json:"name"`
	Diff   string `json:"diff" doc:"Its YAML before and after, with - or + before each line that differs."`
}

// Result is what applying a file has changed, or would.
type Result struct {
	Changes []Change `json:"changes"`
}

// Revision stands for the changes. An actor who has seen it applies just those, or nothing.
func (r Result) Revision() access.Revision { return access.NewRevision("", r) }

// A plan is worked out before the transaction, so that only what differs is written.
type plan struct {
	*Service
	by  access.Actor
	now state
	Result

	// before is done outside the transaction, and not in a dry run. Then guards check that nothing has changed since it was read, and writes follow.
	before         []func(context.Context) error
	guards, writes []func(store.Tx) error
}

var errDryRun = errors.New("it is a dry run")

// Apply makes the installation match a file, wholly or not at all.
func (s *Service) Apply(ctx context.Context, by access.Actor, text string, options Options) (Result, error) {
	if err := by.Need(access.Manage); err != nil {
		return Result{}, err
	}
	f, err := parse(text)
	if err != nil {
		return Result{}, err
	}
	p := &plan{Service: s, by: by.Unconditional(), Changes: []Change{}}
	if p.now, err = s.read(ctx); err != nil {
		return Result{}, err
	}
	if err := p.cover(ctx, f, options.Prune); err != nil {
		return Result{}, err
	}
	if err := by.CheckRevision(p.Revision()); err != nil || len(p.Changes) == 0 {
		return p.Result, err
	}
	// It is rehearsed first, so that a fault in the file leaves even the inboxes' batches alone.
	if options.DryRun || len(p.before) > 0 {
		if err := p.commit(ctx, errDryRun); !errors.Is(err, errDryRun) {
			return Result{}, err
		}
	}
	if options.DryRun {
		return p.Result, nil
	}
	for _, prepare := range p.before {
		if err := prepare(ctx); err != nil {
			return Result{}, err
		}
	}
	return p.Result, p.commit(ctx, nil)
}

// commit makes the changes in one transaction, which ends with the error given.
func (p *plan) commit(ctx context.Context, end error) error {
	return p.db.Tx(ctx, func(tx store.Tx) error {
		for _, step := range slices.Concat(p.guards, p.writes) {
			if err := step(tx); err != nil {
				return err
			}
		}
		return end
	})
}

// cover plans the changes, in an order in which each finds what it names.
func (p *plan) cover(ctx context.Context, f file, prune bool) error {
	if prune {
		if err := p.pruneInboxes(f); err != nil {
			return err
		}
	}
	adopted := map[string]string{} // the index whose own job each entry is to become
	for _, e := range f.indexes {
		if err := p.index(ctx, e, f.jobs, adopted); err != nil {
			return e.locate(err)
		}
	}
	for _, e := range stepsFirst(f.jobs, p.stepsOf) {
		if err := p.job(ctx, e, adopted[e.spec.Name]); err != nil {
			return e.locate(err)
		}
	}
	for _, e := range f.inboxes {
		if err := p.inbox(e); err != nil {
			return e.locate(err)
		}
	}
	if !prune {
		return nil
	}
	if err := p.pruneJobs(ctx, f); err != nil {
		return err
	}
	return p.pruneIndexes(f)
}

// differs records a change from one version of a thing to another, unless they are the same. A nil one does not exist.
func (p *plan) differs[T any](kind, name string, before, after *T) (bool, error) {
	var texts [2]string
	for i, version := range []*T{before, after} {
		if version == nil {
			continue
		}
		text, err := toYAML(version)
		if err != nil {
			return false, err
		}
		texts[i] = text
	}
	if texts[0] == texts[1] {
		return false, nil
	}
	change := Change{Action: "update", Kind: kind, Name: name}
	switch {
	case before == nil:
		change.Action = "create"
	case after == nil:
		change.Action = "delete"
	}
	_, change.Diff, _ = strings.Cut(udiff.Unified("", "", texts[0], texts[1]), "@@\n")
	p.Changes = append(p.Changes, change)
	return true, nil
}

// write adds the saving of an entry, which returns the id of what it has saved. A new thing is marked as a file's own.
func (p *plan) write[T any](e entry[T], isNew bool, save func(store.Tx) (id string, err error)) {
	p.writes = append(p.writes, func(tx store.Tx) error {
		id, err := save(tx)
		if err != nil || !isNew {
			return e.locate(err)
		}
		return p.db.MarkApplied(tx, id)
	})
}

// unlisted returns the names of the things that a file made, and that these entries no longer have.
func unlisted[T, S any](things map[string]T, applied map[string]bool, id func(T) string, entries []entry[S]) (names []string) {
	listed := byName(entries, func(e entry[S]) string { return e.name })
	for name, thing := range things {
		if _, kept := listed[name]; !kept && applied[id(thing)] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// cannotRemove says what a refusal is about, since that has no line.
func cannotRemove(name string, err error) error {
	if refusal := problem.As(err); refusal != nil {
		return problem.New(refusal.Code, "manifest.cannot_remove", name, refusal.Message)
	}
	return err
}
