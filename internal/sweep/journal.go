package sweep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// Result is what a sweep did. With a TTL, the keys that it counts as deleted are those that will be.
type Result struct {
	Matched     int64              `json:"matched" public:"true"`
	Deleted     int64              `json:"deleted" public:"true"`
	Protected   int64              `json:"protected" public:"true" doc:"Keys that matched but must stay. They are not in matched."`
	TooLarge    int64              `json:"too_large,omitempty" public:"true" doc:"Left in place: too large to back up."`
	Changing    int64              `json:"changing,omitempty" public:"true" doc:"Left in place: changed too often to back up."`
	UnknownIdle int64              `json:"unknown_idle,omitempty" public:"true" doc:"Left in place: their idle times cannot be trusted."`
	IdleDoubt   redisops.IdleDoubt `json:"idle_doubt,omitempty" public:"true" enum:"lfu,replica,failover,shared" doc:"Why not."`
	// Unsettled is above 0 only while a run works, or if it was cut off and never resumed.
	Unsettled int64          `json:"unsettled,omitempty" public:"true" doc:"In the report and perhaps deleted, but not yet counted."`
	Left      []keyname.Name `json:"left,omitempty" doc:"Some of the keys left in place."`
}

// LeftShown is how many of the keys that were left a result names.
const LeftShown = 100

// Checkpoint is where a sweep stands.
type Checkpoint struct {
	keyspace.Progress
	Chunks  int64         `json:"chunks"`
	Open    map[int64]int `json:"open"` // the sizes of chunks that are committed but not counted
	Settled Result        `json:"settled"`
	// Footprint is of the keys that were backed up.
	Footprint Footprint `json:"footprint,omitzero"`
}

// journal is the durable state, which the sweeps of all nodes share.
type journal struct {
	lease *runner.Lease
	save  func(ctx context.Context, state *Checkpoint, result Result, write func(store.Tx) error) error
	store *store.Store
	spec  Spec
	// report has the names. saved has them with their backups or expiries, and is the zero Blob if there are none.
	report, saved store.Blob
	room          atomic.Int64 // how many more the cap allows, less what chunks have reserved

	mu     sync.Mutex
	state  Checkpoint
	broken error // after a failed commit the state is ahead of the database, and must never be saved
}

func emptyCheckpoint() Checkpoint {
	return Checkpoint{Open: map[int64]int{}}
}

func openJournal[R any](db *store.Store, a *runner.Attempt[Checkpoint, R], spec Spec, convert func(Result) R) *journal {
	j := &journal{lease: a.Lease, store: db, spec: spec, report: ReportOf(a.Run.ID), state: emptyCheckpoint()}
	j.save = func(ctx context.Context, state *Checkpoint, result Result, write func(store.Tx) error) error {
		return a.Save(ctx, runner.Step[Checkpoint, R]{Checkpoint: state, Result: new(convert(result)), Write: write})
	}
	switch {
	case spec.Backup:
		j.saved = BackupOf(a.Run.ID)
	case spec.TTL > 0:
		j.saved = ExpiriesOf(a.Run.ID)
	}
	if a.HasCheckpoint() {
		j.state = a.Checkpoint
	}
	j.room.Store(spec.Limit(a.Run) - j.state.Settled.Deleted)
	return j
}

func (j *journal) show(r Result) {
	fraction := 0.99 * j.state.Fraction()
	if j.spec.DryRun {
		j.lease.Report(fraction, j.spec.Words.Found(j.spec.count(r.Matched)))
		return
	}
	j.lease.Report(fraction, j.spec.Words.Did(j.spec.count(r.Deleted)))
}

// reserve takes up to n from what the cap allows.
func (j *journal) reserve(n int) int {
	for {
		room := j.room.Load()
		if taken := max(min(room, int64(n)), 0); j.room.CompareAndSwap(room, room-taken) {
			return int(taken)
		}
	}
}

// entry is one commit. Any part may be empty.
type entry struct {
	node    string
	at      *keyspace.Position
	added   *chunk   // about to be deleted
	amended *chunk   // open, with newer dumps
	settled []*chunk // dealt with
	// shrunk is a settled chunk from which so many names were taken, since they are back in Redis.
	shrunk  *chunk
	revived int64
}

func (j *journal) commit(ctx context.Context, e entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.broken != nil {
		return j.broken
	}
	var writes []*chunk
	if e.at != nil {
		j.state.Nodes[e.node] = *e.at
	}
	if c := e.added; c != nil && len(c.names) > 0 {
		j.state.Chunks++
		j.state.Footprint.Memory += c.footprint.Memory
		j.state.Footprint.Saved += c.footprint.Saved
		c.seq = j.state.Chunks
		writes = append(writes, c)
		if j.spec.DryRun {
			j.state.Settled.Matched += int64(len(c.names))
		} else {
			j.state.Open[c.seq] = len(c.names)
		}
	}
	if e.amended != nil {
		// Should this attempt die, the next must find every name of the chunk, spared or not.
		writes = append(writes, &chunk{seq: e.amended.seq, names: e.amended.names, dumps: e.amended.dumps})
	}
	for _, c := range e.settled {
		j.settle(c)
		if c.edited && c.seq > 0 {
			writes = append(writes, c)
		}
	}
	if e.shrunk != nil {
		revived := min(e.revived, j.state.Settled.Deleted)
		j.state.Settled.Matched -= e.revived
		j.state.Settled.Deleted -= revived
		j.room.Add(revived)
		writes = append(writes, e.shrunk)
	}
	result := j.result()
	j.show(result)
	j.broken = j.save(ctx, &j.state, result, func(tx store.Tx) error {
		for _, c := range writes {
			if err := j.write(tx, c); err != nil {
				return err
			}
		}
		return nil
	})
	return j.broken
}

func (j *journal) settle(c *chunk) {
	delete(j.state.Open, c.seq)
	j.room.Add(c.reserved - c.deleted)
	total := &j.state.Settled
	total.Matched += int64(c.done)
	total.Deleted += c.deleted
	for _, i := range slices.Sorted(maps.Keys(c.spared)) {
		if c.spared[i] != redisops.Changed {
			total.Matched--
			continue
		}
		total.Changing++
		if len(total.Left) < LeftShown {
			total.Left = append(total.Left, keyname.Name(c.names[i]))
		}
	}
}

func (j *journal) result() Result {
	r := j.state.Settled
	for _, at := range j.state.Nodes {
		r.Protected += at.Protected
		r.UnknownIdle += at.UnknownIdle
		r.TooLarge += at.TooLarge
		r.Left = slices.Concat(r.Left, at.Left)
	}
	if r.UnknownIdle > 0 {
		r.IdleDoubt = cmp.Or(r.IdleDoubt, redisops.SharedValue)
	}
	if !j.spec.DryRun { // a dry run counts just what it lists
		r.Matched += r.TooLarge
	}
	for _, size := range j.state.Open {
		r.Unsettled += int64(size)
	}
	return r
}
