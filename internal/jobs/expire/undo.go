package expire

import (
	"context"
	"fmt"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/sweep"
)

// UndoName is the name of the kind that undoes an expiry.
const UndoName = "persist"

// UndoResult is what an undo did.
type UndoResult struct {
	Restored int64 `json:"restored" public:"true" label:"expire.restored" doc:"Have no expiry again."`
	Gone     int64 `json:"gone" public:"true" label:"expire.gone"`
	Changed  int64 `json:"changed" public:"true" label:"expire.changed_since" doc:"Have been given another expiry, which they keep."`
}

type undoCheckpoint struct {
	Chunks int64 `json:"chunks"` // that are done
	// Servers is the identity of the masters that those were sent to.
	Servers string `json:"servers"`
}

type undoAttempt = runner.Attempt[undoCheckpoint, UndoResult]

// Undo takes away the expiries that a run gave, from the keys that still have them.
type Undo struct{ sweep.Engine }

// Traits implements runner.Kind.
func (Undo) Traits() runner.Traits {
	return runner.Traits{Name: UndoName, Noun: "expire.undo_kind", Right: access.Manage, Heavy: true, Writes: true, Guarded: true, Sequel: "sweep.undone"}
}

// Plan implements runner.Kind.
func (u Undo) Plan(ctx context.Context, _ access.Actor, p *runner.UndoParams) (runner.Plan, error) {
	run, err := u.Stopped(ctx, p.Run)
	if err != nil {
		return runner.Plan{}, err
	}
	has, err := u.Store.HasBlob(ctx, sweep.ExpiriesOf(run.ID))
	if err != nil {
		return runner.Plan{}, err
	}
	if !has {
		return runner.Plan{}, problem.New(problem.Conflict, "expire.nothing_to_undo")
	}
	return runner.Plan{
		Title: "expire.undo_title", Detail: run.Detail, Binding: run.Binding, Subject: run.AsSubject(), Scope: "undo " + run.ID,
		Once: "expire.undo_once",
	}, u.Runs.Targets.CheckBinding(run.Binding)
}

// Work implements runner.Kind. It starts again if Redis has restarted or failed over, and so may have lost its writes.
func (u Undo) Work(ctx context.Context, a *undoAttempt, p runner.UndoParams) error {
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	return client.Steadily(ctx, func(masters redisops.Nodes) error {
		if err := masters.Writable(); err != nil {
			return err
		}
		if servers := masters.Identity(); !a.HasCheckpoint() || a.Checkpoint.Servers != servers {
			a.Checkpoint, a.Result = undoCheckpoint{Servers: servers}, UndoResult{}
			if err := save(ctx, a, func(tx store.Tx) error { return u.EndUndone(tx, a.Starter(), p.Run) }); err != nil {
				return err
			}
		}
		return u.persistAll(ctx, a, client, p.Run)
	})
}

func save(ctx context.Context, a *undoAttempt, write func(store.Tx) error) error {
	return a.Save(ctx, runner.Step[undoCheckpoint, UndoResult]{Checkpoint: &a.Checkpoint, Result: &a.Result, Write: write})
}

func (u Undo) persistAll(ctx context.Context, a *undoAttempt, client *redisops.Client, runID string) error {
	run, err := u.Store.Run(ctx, runID)
	if err != nil {
		return err
	}
	var total sweep.Checkpoint
	if err := run.Checkpoint.Decode(&total); err != nil {
		return err
	}
	report := func() {
		a.Report(float64(a.Checkpoint.Chunks)/float64(total.Chunks), "expire.undid", message.New("count.keys", a.Result.Restored))
	}
	report()
	for stored, err := range u.Store.ChunksAfter(ctx, sweep.ExpiriesOf(runID), a.Checkpoint.Chunks) {
		if err == nil {
			err = persist(ctx, a, client, stored)
		}
		if err != nil {
			return err
		}
		report()
		if err := save(ctx, a, nil); err != nil {
			return err
		}
	}
	return nil
}

func persist(ctx context.Context, a *undoAttempt, client *redisops.Client, stored store.Chunk) error {
	saved, err := sweep.ReadSaved(stored.Data)
	if err != nil {
		return err
	}
	removal := redisops.Removal{Act: redisops.Persist}
	for _, s := range saved {
		removal.Names = append(removal.Names, s.Key)
		removal.Dumps = append(removal.Dumps, s.Dump)
	}
	if err := a.Proceed(ctx); err != nil {
		return err
	}
	fates, err := client.Fates(context.WithoutCancel(ctx), removal)
	if err != nil {
		return fmt.Errorf("take away expiries: %w", err)
	}
	counts := map[redisops.Fate]*int64{redisops.Done: &a.Result.Restored, redisops.Missing: &a.Result.Gone, redisops.Changed: &a.Result.Changed}
	for _, fate := range fates {
		*counts[fate]++
	}
	a.Checkpoint.Chunks = stored.Seq
	return nil
}

// Facts implements runner.Describer.
func (Undo) Facts(p runner.UndoParams) []summary.Fact {
	return []summary.Fact{{Label: "expire.undoes", Text: "expire.run_title", Path: "/runs/" + p.Run, To: p.Run}}
}
