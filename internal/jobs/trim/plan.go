package trim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/pack"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

// A planned key has entries to lose.
type planned struct {
	name string
	redisops.Excess
}

func planOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: "plan"} }

func encodePlan(keys []planned) (data []byte) {
	for _, key := range keys {
		data = pack.Int(pack.Int(pack.String(data, key.name), key.Count), key.Level)
	}
	return data
}

func decodePlan(data []byte) (keys []planned, _ error) {
	r := pack.NewReader(data)
	for r.More() {
		keys = append(keys, planned{name: r.Text(), Count: r.Int(), Level: r.Int()})
	}
	return keys, r.Err()
}

func namesOf(keys []planned) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.name
	}
	return names
}

// look returns those of the keys that have entries to lose, and counts them all. It refuses one that the rule does not fit.
func look(ctx context.Context, client *redisops.Client, rule redisops.TrimRule, keys []string, counts *Result) (found []planned, _ error) {
	excesses, err := client.Excesses(ctx, rule, keys)
	for i, excess := range excesses {
		if err := misfit(keys[i], excess.Fit); err != nil {
			return nil, err
		}
		if excess.Fit == redisops.OtherType {
			counts.OtherType++
			continue
		}
		counts.Matched++
		if excess.Held {
			counts.Held++
		}
		if excess.Count > 0 {
			counts.Trimmed++
			found = append(found, planned{keys[i], excess})
		}
	}
	return found, err
}

type checkpoint struct {
	keyspace.Progress
	// Now is when the run began, by the target's clock. Ages are counted from it.
	Now time.Time `json:"now"`
	// Chunks is how many the plan has, and Expected about how many entries it will remove.
	Chunks   int64 `json:"chunks"`
	Expected int64 `json:"expected"`
	Planned  bool  `json:"planned"`
	Cutting  place `json:"cutting"`
}

// work is one attempt.
type work struct {
	*runner.Attempt[checkpoint, Result]
	*keyspace.Selector
	store  *store.Store
	client *redisops.Client
	params Params
	rule   redisops.TrimRule

	mu     sync.Mutex // guards the checkpoint and the result while nodes are scanned
	broken error      // after a failed commit those are ahead of the database, and must never be saved
}

// Work implements runner.Kind.
func (k Kind) Work(ctx context.Context, a *runner.Attempt[checkpoint, Result], p Params) (err error) {
	w := &work{Attempt: a, store: k.Store, params: p}
	if w.client, err = k.Runs.Targets.QuietClient(ctx, a.Run.Binding); err != nil {
		return err
	}
	if w.Selector, err = keyspace.NewSelector(ctx, w.client, p.Choice, "", keyspace.NewProtection(a.Protected(), k.Keepers)); err != nil {
		return err
	}
	if state := &a.Checkpoint; !state.Planned || !state.WasAt(a.Run.Address) {
		if err := sweep.NewScan(ctx, a.Lease, w.Selector, &state.Progress, p.ScanReplicas).Run(ctx, w); err != nil {
			return err
		}
		state.Planned = true
	}
	if p.DryRun {
		w.showPlanning()
		return nil
	}
	return w.cutAll(ctx)
}

func (w *work) save(ctx context.Context, write func(store.Tx) error) error {
	return w.Save(ctx, runner.Step[checkpoint, Result]{Checkpoint: &w.Checkpoint, Result: &w.Result, Write: write})
}

// BeginRound implements keyspace.Sweeper.
func (w *work) BeginRound(_ context.Context, masters redisops.Nodes, _ bool) (err error) {
	if w.Checkpoint.Now.IsZero() {
		w.Checkpoint.Now = masters[0].Now()
	}
	if w.rule, err = w.params.rule(w.Checkpoint.Now); err != nil || w.params.DryRun {
		return err
	}
	return masters.Writable()
}

// Rescan implements keyspace.Sweeper. Nothing has been changed on this Redis, so the plan begins again.
func (w *work) Rescan(ctx context.Context, nodes, _ redisops.Nodes) (redisops.Nodes, error) {
	if len(w.Checkpoint.Nodes) > 0 {
		w.Note(ctx, "sweep.rescanning")
	}
	w.Checkpoint, w.Result = checkpoint{Now: w.Checkpoint.Now}, Result{}
	return nodes, w.save(ctx, func(tx store.Tx) error {
		if err := w.store.DeleteBlob(tx, planOf(w.Run.ID)); err != nil {
			return err
		}
		return w.store.DeleteBlob(tx, sweep.ReportOf(w.Run.ID))
	})
}

// EndRound implements keyspace.Sweeper.
func (*work) EndRound() error { return nil }

// A stretch is what a node's scan has found since it was last committed.
type stretch struct {
	keys   []planned
	counts Result
	began  time.Time
}

// Sweep implements keyspace.Sweeper.
func (w *work) Sweep(ctx context.Context, node *redisops.Node, at keyspace.Position) error {
	const chunkKeys, longestStretch = 3000, 200 * time.Millisecond
	var repeats keyspace.Repeats
	s := stretch{began: time.Now()}
	return node.WalkAhead(ctx, w.Scan, at.Cursor, func(page redisops.Page, examined int) error {
		if err := w.lookAt(ctx, slices.DeleteFunc(page.Names, repeats.Seen), &s); err != nil {
			return err
		}
		at.Cursor = page.Next
		at.Examined += int64(examined)
		if len(s.keys) < chunkKeys && time.Since(s.began) < longestStretch && !at.Cursor.Done() {
			return nil
		}
		err := w.commit(ctx, node, at, s)
		s = stretch{began: time.Now()}
		return err
	})
}

func (w *work) lookAt(ctx context.Context, page []string, s *stretch) error {
	protected, err := w.Protected(ctx)
	if err != nil {
		return err
	}
	chosen, passed, err := w.Choose(ctx, page, protected)
	if err != nil {
		return err
	}
	s.counts.Protected += passed.Protected
	found, err := look(ctx, w.client, w.rule, chosen, &s.counts)
	if err != nil {
		return err
	}
	for i, key := range found {
		if !w.params.DryRun || key.Most == 0 {
			continue
		}
		if found[i].Count, err = w.client.CountExcess(ctx, w.rule, key.name, key.Most); err != nil {
			return fmt.Errorf("count a stream's old entries: %w", err)
		}
	}
	s.keys = append(s.keys, found...)
	return nil
}

// commit adds a stretch to the plan or, in a dry run, to the report.
func (w *work) commit(ctx context.Context, node *redisops.Node, at keyspace.Position, s stretch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	state, total := &w.Checkpoint, &w.Result
	state.Nodes[node.ID] = at
	total.Matched += s.counts.Matched
	total.Trimmed += s.counts.Trimmed
	total.Protected += s.counts.Protected
	total.OtherType += s.counts.OtherType
	total.Held += s.counts.Held
	for _, key := range s.keys {
		state.Expected += key.Count
	}
	blob, data := planOf(w.Run.ID), encodePlan(s.keys)
	if w.params.DryRun {
		total.Removed = state.Expected
		blob, data = sweep.ReportOf(w.Run.ID), pack.Strings(namesOf(s.keys))
	}
	if len(s.keys) > 0 {
		state.Chunks++
	}
	w.showPlanning()
	if w.broken != nil {
		return w.broken
	}
	w.broken = w.save(ctx, func(tx store.Tx) error {
		if len(s.keys) == 0 {
			return nil
		}
		return w.store.PutChunk(tx, blob, state.Chunks, data)
	})
	return w.broken
}

// planningShare is the part of a run's progress that the scan stands for.
const planningShare = 0.3

func (w *work) showPlanning() {
	if w.params.DryRun {
		w.Report(0.99*w.Checkpoint.Fraction(), "trim.found", entries(w.Result.Removed), message.New("count.keys", w.Result.Trimmed))
		return
	}
	w.Report(planningShare*w.Checkpoint.Fraction(), "trim.looking", message.New("count.keys", w.Result.Matched))
}
