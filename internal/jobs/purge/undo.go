package purge

import (
	"context"
	"math"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

// UndoName is the name of the kind that undoes a purge.
const UndoName = "undo"

// UndoParams name the purge to undo.
type UndoParams runner.UndoParams

// Undo restores the keys in a purge's backup.
type Undo struct{ sweep.Engine }

// UndoResult is what an undo did. The run's report lists every key that was not restored.
type UndoResult struct {
	Restored int64          `json:"restored" public:"true"`
	Existing int64          `json:"existing" public:"true" doc:"Exist again, and were not overwritten."`
	Expired  int64          `json:"expired" public:"true" doc:"Their expiry time has passed."`
	Rejected int64          `json:"rejected" public:"true" doc:"The server could not read their dumps."`
	Left     []keyname.Name `json:"left,omitempty" doc:"Some of the keys not restored."`
}

type (
	undoAttempt = runner.Attempt[undoCheckpoint, UndoResult]
	undoStep    = runner.Step[undoCheckpoint, UndoResult]
)

// Traits implements runner.Kind.
func (Undo) Traits() runner.Traits {
	return runner.Traits{Name: UndoName, Noun: "purge.undo_kind", Right: access.Manage, Heavy: true, Writes: true, Guarded: true, Sequel: "sweep.undone", Uses: []redisops.Use{
		sweep.UndoUse,
		{For: "purge.use_undo_room", Commands: []string{"INFO"}},
	}}
}

// Plan implements runner.Kind.
func (u Undo) Plan(ctx context.Context, _ access.Actor, p *UndoParams) (runner.Plan, error) {
	run, err := u.purge(ctx, p.Run)
	if err != nil {
		return runner.Plan{}, err
	}
	return runner.Plan{
		Title: "purge.undo_title", Detail: run.Detail, Binding: run.Binding, Subject: run.AsSubject(), Scope: "undo " + run.ID,
		Once: "purge.undo_once",
	}, u.Runs.Targets.CheckBinding(run.Binding)
}

// purge returns the run to undo, or why that cannot be done.
func (u Undo) purge(ctx context.Context, id string) (store.Run, error) {
	run, err := u.Stopped(ctx, id)
	if err != nil {
		return run, err
	}
	has, err := u.Store.HasBackup(ctx, id)
	if err == nil && !has {
		err = problem.New(problem.Conflict, "purge.nothing_to_undo")
	}
	return run, err
}

type undoCheckpoint struct {
	// Chunks are restored newest first, so a key that was deleted twice gets its later value.
	Below int64 `json:"below"`
	// Existed is set while the next chunk may be half restored: which of its keys were there beforehand.
	Existed *[]int     `json:"existed"`
	Result  UndoResult `json:"result"`
	// Servers is the identity of the masters that are known to have all that was restored.
	Servers string `json:"servers"`
}

// Work implements runner.Kind.
func (u Undo) Work(ctx context.Context, a *undoAttempt, p UndoParams) error {
	purged, err := u.purge(ctx, p.Run)
	if err != nil {
		return err
	}
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	defer nodes.Close()
	if err := nodes.Writable(); err != nil {
		return err
	}
	var total sweep.Checkpoint
	if err := purged.Checkpoint.Decode(&total); err != nil {
		return err
	}
	w := &undoing{
		attempt: a, client: client, nodes: nodes, store: u.Store, backup: sweep.BackupOf(p.Run), footprint: total.Footprint,
		state: undoCheckpoint{Below: math.MaxInt64, Servers: nodes.Identity()},
	}
	if a.HasCheckpoint() {
		w.state = a.Checkpoint
	}
	if err := w.checkRoom(ctx); err != nil {
		return err
	}
	if !a.HasCheckpoint() {
		begin := func(tx store.Tx) error {
			if err := u.EndUndone(tx, a.Starter(), p.Run); err != nil {
				return err
			}
			_, err := u.purge(tx, p.Run) // its backup may have just been dropped
			return err
		}
		if err := a.Save(ctx, undoStep{Checkpoint: &w.state, Write: begin}); err != nil {
			return err
		}
	}
	for stored, err := range w.store.ChunksBefore(context.WithoutCancel(ctx), w.backup, w.state.Below) {
		if ctx.Err() != nil {
			break
		}
		if err == nil {
			err = w.restore(context.WithoutCancel(ctx), stored)
		}
		if err != nil {
			return err
		}
		a.Report(1-float64(stored.Seq)/float64(total.Chunks), "purge.restored", message.New("count.keys", w.state.Result.Restored))
	}
	if err := w.save(ctx); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := w.confirm(ctx); err != nil {
		return err
	}
	whole, err := w.store.HasBackup(ctx, p.Run)
	if err == nil && !whole {
		return problem.New(problem.Conflict, "purge.expired_meanwhile")
	}
	return err
}
