package purge

import (
	"context"
	"math"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/jobs"
	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/words"
)

// UndoName is the name of the kind that undoes a purge.
const UndoName = "undo"

// UndoParams name the purge to undo.
type UndoParams struct {
	Run string `json:"run"`
}

// UndoResult is what an undo did. The run's report lists every key that was not restored.
type UndoResult struct {
	Restored int64          `json:"restored"`
	Existing int64          `json:"existing" doc:"Exist again, and were not overwritten."`
	Expired  int64          `json:"expired" doc:"Their expiry time has passed."`
	Rejected int64          `json:"rejected" doc:"The server could not read their dumps."`
	Left     []keyname.Name `json:"left,omitempty" doc:"Some of the keys not restored."`
}

// Undo restores the keys in a purge's backup.
type Undo struct{ Runs *jobs.Service }

// Traits implements jobs.Kind.
func (Undo) Traits() jobs.Traits {
	return jobs.Traits{Name: UndoName, Right: access.Manage, Heavy: true}
}

// Plan implements jobs.Kind.
func (u Undo) Plan(ctx context.Context, _ access.Actor, p *UndoParams) (jobs.Plan, error) {
	run, err := u.purge(ctx, p.Run)
	if err != nil {
		return jobs.Plan{}, err
	}
	return jobs.Plan{
		Title: "Undo of a purge", Detail: run.Detail, Binding: run.Binding, Subject: run.ID, Scope: "undo " + run.ID,
		Once: "An undo belongs to one purge.",
	}, u.Runs.Targets.Serve(run.Binding)
}

// purge returns the run to undo, or why that cannot be done.
func (u Undo) purge(ctx context.Context, id string) (store.Run, error) {
	run, err := u.Runs.Store.Run(ctx, id)
	if err != nil {
		return run, err
	}
	if jobs.Active(run.State) {
		return run, problem.New(problem.Conflict, "That run is still %s. Pause or cancel it first.", run.State)
	}
	has, err := HasBackup(ctx, u.Runs.Store, id)
	if err == nil && !has {
		err = problem.New(problem.Conflict, "That run has no backup: it was not a purge with --backup, it deleted nothing, or its backup has expired after 7 days.")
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

// Work implements jobs.Kind.
func (u Undo) Work(ctx context.Context, a *jobs.Attempt, p UndoParams) error {
	purged, err := u.purge(ctx, p.Run)
	if err != nil {
		return err
	}
	if purged.State == store.Paused { // its cursor is past the keys that are coming back
		if _, err := u.Runs.Stop(ctx, a.Starter(), purged.ID, jobs.Cancel); err != nil {
			return err
		}
	}
	client, err := a.Client(ctx)
	if err != nil {
		return err
	}
	w := &undoing{attempt: a, client: client, store: u.Runs.Store, backup: backupOf(p.Run), state: undoCheckpoint{Below: math.MaxInt64}}
	if err := a.Run.Checkpoint.Decode(&w.state); err != nil {
		return err
	}
	var total checkpoint
	if err := purged.Checkpoint.Decode(&total); err != nil {
		return err
	}
	if w.state.Servers == "" {
		if w.state.Servers, err = client.Identity(ctx); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		stored, err := w.store.ChunkBefore(context.WithoutCancel(ctx), w.backup, w.state.Below)
		if problem.Is(err, problem.NotFound) {
			if err := w.save(ctx); err != nil {
				return err
			}
			return w.confirm(ctx)
		}
		if err == nil {
			err = w.restore(context.WithoutCancel(ctx), stored)
		}
		if err != nil {
			return err
		}
		a.Report(1-float64(stored.Seq)/float64(total.Chunks), "Restored %s.", words.Count(w.state.Result.Restored, "key"))
	}
	if err := w.save(ctx); err != nil {
		return err
	}
	return context.Cause(ctx)
}

type undoing struct {
	attempt *jobs.Attempt
	client  *redisops.Client
	store   *store.Store
	backup  store.Blob
	state   undoCheckpoint
	missed  []string // the keys of the chunk at state.Below that were not restored, until they are saved
}

func (w *undoing) save(ctx context.Context) error {
	return w.attempt.Save(ctx, jobs.Step{Checkpoint: w.state, Result: w.state.Result, Write: func(ctx context.Context) error {
		if len(w.missed) == 0 {
			return nil
		}
		return w.store.PutChunk(ctx, reportOf(w.attempt.Run.ID), w.state.Below, pack.Strings(w.missed))
	}})
}

func (w *undoing) restore(ctx context.Context, stored store.Chunk) error {
	saved, err := readBackup(stored.Data)
	if err != nil {
		return err
	}
	doubtful := w.state.Existed != nil
	if !doubtful {
		if err := w.noteExisting(ctx, saved); err != nil {
			return err
		}
	}
	outcomes, err := w.send(ctx, saved)
	if err != nil {
		return err
	}
	w.missed = nil
	result := &w.state.Result
	for i, key := range saved {
		_, existed := slices.BinarySearch(*w.state.Existed, i)
		switch {
		case outcomes[i] == redisops.Rejected:
			w.miss(key.Key, &result.Rejected)
		case outcomes[i] == redisops.Occupied && (existed || !doubtful):
			w.miss(key.Key, &result.Existing)
		case key.Expiry > 0 && key.Expiry <= time.Now().UnixMilli():
			w.miss(key.Key, &result.Expired)
		default:
			result.Restored++
		}
	}
	w.state.Below, w.state.Existed = stored.Seq, nil
	return nil
}

// send restores keys in short calls, and returns an outcome for each.
func (w *undoing) send(ctx context.Context, saved []redisops.Saved) ([]redisops.Restoration, error) {
	outcomes := make([]redisops.Restoration, 0, len(saved))
	for len(saved) > 0 {
		if err := w.attempt.Held(); err != nil {
			return nil, err
		}
		n := fitting(saved, func(s redisops.Saved) int64 { return int64(len(s.Value)) + 500 })
		some, err := w.client.Restore(ctx, saved[:n])
		if err != nil {
			return nil, err
		}
		outcomes, saved = append(outcomes, some...), saved[n:]
	}
	return outcomes, nil
}

// confirm sends the whole backup again if Redis has restarted or failed over, and so
// may have lost some of it. The keys that it kept refuse, and all have been counted.
func (w *undoing) confirm(ctx context.Context) error {
	for {
		servers, err := w.client.Identity(ctx)
		if err != nil || servers == w.state.Servers {
			return err
		}
		w.attempt.Note(ctx, "Going through the backup again: Redis restarted, failed over or moved slots.")
		if err := w.resend(ctx); err != nil {
			return err
		}
		w.state.Servers = servers
	}
}

func (w *undoing) resend(ctx context.Context) error {
	for below := int64(math.MaxInt64); below > w.state.Below; {
		stored, err := w.store.ChunkBefore(ctx, w.backup, below)
		if err != nil {
			return err
		}
		saved, err := readBackup(stored.Data)
		if err != nil {
			return err
		}
		if _, err := w.send(ctx, saved); err != nil {
			return err
		}
		below = stored.Seq
	}
	return nil
}

// noteExisting saves which keys are there already, so that after a crash they can be told from those restored.
func (w *undoing) noteExisting(ctx context.Context, saved []redisops.Saved) error {
	keys := make([]string, len(saved))
	for i, s := range saved {
		keys[i] = s.Key
	}
	exist, err := w.client.Exist(ctx, keys)
	if err != nil {
		return err
	}
	existed := []int{}
	for i, there := range exist {
		if there {
			existed = append(existed, i)
		}
	}
	w.state.Existed = &existed
	return w.save(ctx)
}

func (w *undoing) miss(key string, count *int64) {
	*count++
	if w.missed = append(w.missed, key); len(w.state.Result.Left) < leftShown {
		w.state.Result.Left = append(w.state.Result.Left, keyname.Name(key))
	}
}
