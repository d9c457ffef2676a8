package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/store"
)

// Timeline returns what has happened to a run, or nothing to someone who does not own it.
func (c *Client) Timeline(ctx context.Context, by access.Actor, run store.Run) ([]store.LogLine, error) {
	if !c.Kinds.Owns(by, run) {
		return nil, nil
	}
	return c.store.Timeline(ctx, run.ID)
}

// Workers returns the workers that have recently shown that they are alive.
func (c *Client) Workers(ctx context.Context) ([]store.Worker, error) { return c.store.Workers(ctx) }

// NoWorker reports whether there is none.
func (c *Client) NoWorker(ctx context.Context) (bool, error) {
	workers, err := c.Workers(ctx)
	return len(workers) == 0, err
}

// StrayBindings returns the targets that saved or unfinished work is bound to, and this process lacks.
func (c *Client) StrayBindings(ctx context.Context) ([]store.Binding, error) {
	return c.store.StrayBindings(ctx, c.Targets.Bindings())
}

// Get returns as much of a run as the actor may see.
func (c *Client) Get(ctx context.Context, by access.Actor, id string) (store.Run, error) {
	run, err := c.store.Run(ctx, id)
	if err != nil {
		return run, err
	}
	if by.TokenID != "" && run.TokenID != by.TokenID {
		return store.Run{}, access.ErrOutOfScope
	}
	if !c.Kinds.Owns(by, run) {
		if err := by.Need(access.Watch); err != nil {
			return store.Run{}, err
		}
	}
	runs := []store.Run{run}
	err = c.present(ctx, by, runs)
	return runs[0], err
}

// visible narrows a filter to the kinds that the actor may see, and a search to the words that they may read.
func (c *Client) visible(by access.Actor, f store.RunFilter) store.RunFilter {
	if !by.Can(access.Watch) {
		kinds := slices.DeleteFunc(c.Kinds.Visible(by), func(kind string) bool { return len(f.Kinds) > 0 && !slices.Contains(f.Kinds, kind) })
		if f.Kinds = kinds; len(kinds) == 0 {
			f.Kinds = []string{""} // an empty list would select all
		}
	}
	if by.TokenID != "" {
		f.TokenID, f.Actor = by.TokenID, cmp.Or(f.Actor, by.Name) // the name has an index
	}
	f.TitlesOnly = by.Can(access.Watch) && !by.Can(access.Manage)
	return f
}

// List returns runs, newest first, as Get does but without their results.
func (c *Client) List(ctx context.Context, by access.Actor, f store.RunFilter, page store.Page) ([]store.Run, error) {
	runs, err := c.store.Runs(ctx, c.visible(by, f), page)
	if err != nil {
		return nil, err
	}
	return runs, c.present(ctx, by, runs)
}

// Unresolved is List for the latest paused or failed runs whose work no later run has done.
func (c *Client) Unresolved(ctx context.Context, by access.Actor, f store.RunFilter, most int) ([]store.Run, error) {
	runs, err := c.store.UnresolvedRuns(ctx, c.visible(by, f), most)
	if err != nil {
		return nil, err
	}
	return runs, c.present(ctx, by, runs)
}

// present says what each run waits for and what has become of it, and takes out what the actor may not see.
func (c *Client) present(ctx context.Context, by access.Actor, runs []store.Run) error {
	if len(runs) == 0 {
		return nil
	}
	if err := c.explainWaits(ctx, runs); err != nil {
		return err
	}
	sequels, err := c.store.Sequels(ctx, runs)
	if err != nil {
		return err
	}
	marks := map[store.Subject]store.Sequel{}
	for _, sequel := range sequels {
		if mark := c.Kinds.Traits(sequel.Kind).Sequel; mark != "" && marks[sequel.Subject].Mark == "" {
			marks[sequel.Subject] = store.Sequel{Mark: mark, Status: sequel.Status}
		}
	}
	for i, run := range runs {
		run.Sequel = marks[run.AsSubject()]
		if !c.Kinds.Owns(by, run) {
			run = c.publicPart(run)
		}
		runs[i] = run
	}
	return nil
}

// Horizon returns how far back so many of the runs that List would return reach, or the zero time if there are fewer.
func (c *Client) Horizon(ctx context.Context, by access.Actor, f store.RunFilter, page store.Page) (time.Time, error) {
	return c.store.Horizon(ctx, c.visible(by, f), page)
}

// Choices returns the targets and the people that the history can be filtered by. Whoever sees only some kinds is told of no other person.
func (c *Client) Choices(ctx context.Context, by access.Actor) (targets, actors []string, err error) {
	if targets, err = c.store.RunTargets(ctx); err != nil {
		return nil, nil, err
	}
	if !by.Can(access.Watch) {
		return targets, []string{by.Name}, nil
	}
	actors, err = c.store.RunActors(ctx)
	return targets, actors, err
}

// Count counts the runs that List would return, as far as most.
func (c *Client) Count(ctx context.Context, by access.Actor, f store.RunFilter, most int) (int, error) {
	return c.store.CountRuns(ctx, c.visible(by, f), most)
}
