package runner

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"steward/internal/access"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Owns reports whether the actor may steer a run and see all of it.
func (s *Service) Owns(by access.Actor, run store.Run) bool {
	_, err := s.kind(by, run.Kind)
	return err == nil
}

// Get returns as much of a run as the actor may see.
func (s *Service) Get(ctx context.Context, by access.Actor, id string) (store.Run, error) {
	run, err := s.Store.Run(ctx, id)
	if err != nil {
		return run, err
	}
	if !s.Owns(by, run) {
		if err := by.Need(access.Watch); err != nil {
			return store.Run{}, err
		}
		run = countsOnly(run)
	}
	runs := []store.Run{run}
	err = s.explainWaits(ctx, runs)
	return runs[0], err
}

// Kinds returns the names of the kinds whose runs the actor may see.
func (s *Service) Kinds(by access.Actor) []string {
	var names []string
	for _, kind := range s.kinds {
		if traits := kind.Traits(); by.Can(access.Watch) || by.Can(traits.Right) {
			names = append(names, traits.Name)
		}
	}
	return names
}

// visible narrows a filter to the kinds that the actor may see.
func (s *Service) visible(by access.Actor, f store.RunFilter) store.RunFilter {
	if kinds := s.Kinds(by); !by.Can(access.Watch) && (len(f.Kinds) != 1 || !slices.Contains(kinds, f.Kinds[0])) {
		f.Kinds = slices.Concat(kinds, []string{""}) // never empty, which would select all
	}
	return f
}

// List returns runs, newest first, as Get does but without their results.
func (s *Service) List(ctx context.Context, by access.Actor, f store.RunFilter, page store.Page) ([]store.Run, error) {
	runs, err := s.Store.Runs(ctx, s.visible(by, f), page)
	if err != nil {
		return nil, err
	}
	if err := s.explainWaits(ctx, runs); err != nil {
		return nil, err
	}
	for i, run := range runs {
		if !s.Owns(by, run) {
			runs[i] = countsOnly(run)
		}
	}
	return runs, nil
}

// Count counts the runs that List would return, as far as most.
func (s *Service) Count(ctx context.Context, by access.Actor, f store.RunFilter, most int) (int, error) {
	return s.Store.CountRuns(ctx, s.visible(by, f), most)
}

// countsOnly takes from a run whatever could name a key or an entrant. Of a
// result it keeps only the numbers, so a new kind or field is hidden by default.
func countsOnly(run store.Run) store.Run {
	run.Detail, run.Scope, run.Checkpoint, run.Protect = "", "", "", nil
	if run.Error != "" {
		run.Error = "An admin can see the reason."
	}
	var fields map[string]json.RawMessage
	if err := run.Result.Decode(&fields); err != nil || fields == nil {
		run.Result = ""
		return run
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return value[0] < '0' || value[0] > '9' })
	run.Result, _ = store.NewDoc(fields) // it was decoded a moment ago
	return run
}

// Uses returns what the kinds do on a target.
func (s *Service) Uses() (uses []redisops.Use) {
	for _, kind := range s.kinds {
		uses = append(uses, kind.Traits().Uses...)
	}
	return uses
}
