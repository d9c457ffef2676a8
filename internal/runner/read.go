package runner

import (
	"context"
	"slices"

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
	if !c.Kinds.Owns(by, run) {
		if err := by.Need(access.Watch); err != nil {
			return store.Run{}, err
		}
		run = c.publicPart(run)
	}
	runs := []store.Run{run}
	err = c.explainWaits(ctx, runs)
	return runs[0], err
}

// visible narrows a filter to the kinds that the actor may see.
func (c *Client) visible(by access.Actor, f store.RunFilter) store.RunFilter {
	if kinds := c.Kinds.Visible(by); !by.Can(access.Watch) && (len(f.Kinds) != 1 || !slices.Contains(kinds, f.Kinds[0])) {
		f.Kinds = slices.Concat(kinds, []string{""}) // never empty, which would select all
	}
	return f
}

// List returns runs, newest first, as Get does but without their results.
func (c *Client) List(ctx context.Context, by access.Actor, f store.RunFilter, page store.Page) ([]store.Run, error) {
	runs, err := c.store.Runs(ctx, c.visible(by, f), page)
	if err != nil {
		return nil, err
	}
	if err := c.explainWaits(ctx, runs); err != nil {
		return nil, err
	}
	for i, run := range runs {
		if !c.Kinds.Owns(by, run) {
			runs[i] = c.publicPart(run)
		}
	}
	return runs, nil
}

// Count counts the runs that List would return, as far as most.
func (c *Client) Count(ctx context.Context, by access.Actor, f store.RunFilter, most int) (int, error) {
	return c.store.CountRuns(ctx, c.visible(by, f), most)
}
