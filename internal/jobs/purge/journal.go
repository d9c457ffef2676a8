package purge

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Result is what a purge did.
type Result struct {
	Matched   int64 `json:"matched" public:"true"`
	Deleted   int64 `json:"deleted" public:"true"`
	Protected int64 `json:"protected" public:"true" doc:"Keys that matched but must stay. They are not in matched."`
	TooLarge  int64 `json:"too_large,omitempty" public:"true" doc:"Left in place: too large to back up."`
	Changing  int64 `json:"changing,omitempty" public:"true" doc:"Left in place: changed too often to back up."`
	// Unsettled is above 0 only while a run works, or if it was cut off and never resumed.
	Unsettled int64          `json:"unsettled,omitempty" public:"true" doc:"In the report and perhaps deleted, but not yet counted."`
	Left      []keyname.Name `json:"left,omitempty" doc:"Some of the keys left in place."`
}

const leftShown = 100

type checkpoint struct {
	keyspace.Progress
	Chunks  int64         `json:"chunks"`
	Open    map[int64]int `json:"open"` // the sizes of chunks that are committed but not counted
	Settled Result        `json:"settled"`
	// Footprint is of the keys that were backed up.
	Footprint footprint `json:"footprint,omitzero"`
}

// journal is the purge's durable state, shared by the sweeps of all nodes.
type journal struct {
	attempt *attempt
	store   *store.Store
	params  Params
	room    atomic.Int64 // how many more the cap allows, less what chunks have reserved

	mu     sync.Mutex
	state  checkpoint
	broken error // after a failed commit the state is ahead of the database, and must never be saved
}

func emptyCheckpoint() checkpoint {
	return checkpoint{Open: map[int64]int{}}
}

func openJournal(db *store.Store, a *attempt, p Params) *journal {
	j := &journal{attempt: a, store: db, params: p, state: emptyCheckpoint()}
	if a.HasCheckpoint() {
		j.state = a.Checkpoint
	}
	j.room.Store(j.limit() - j.state.Settled.Deleted)
	return j
}

// limit is the cap: the one that an admin raised it to, or else the one given.
func (j *journal) limit() int64 {
	switch {
	case j.params.DryRun:
	case j.attempt.Run.Allowance != nil:
		return *j.attempt.Run.Allowance
	case j.params.Max != nil:
		return *j.params.Max
	}
	return math.MaxInt64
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
		if j.params.DryRun {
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
	j.report(result)
	j.broken = j.attempt.Save(ctx, step{Checkpoint: &j.state, Result: &result, Write: func(tx store.Tx) error {
		for _, c := range writes {
			if err := c.write(tx, j.store, j.attempt.Run.ID); err != nil {
				return err
			}
		}
		return nil
	}})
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
		if len(total.Left) < leftShown {
			total.Left = append(total.Left, keyname.Name(c.names[i]))
		}
	}
}

func (j *journal) result() Result {
	r := j.state.Settled
	for _, at := range j.state.Nodes {
		r.Protected += at.Protected
		r.TooLarge += at.TooLarge
		r.Left = slices.Concat(r.Left, at.Left)
	}
	if !j.params.DryRun { // a dry run counts just what it lists
		r.Matched += r.TooLarge
	}
	for _, size := range j.state.Open {
		r.Unsettled += int64(size)
	}
	return r
}

func (j *journal) report(r Result) {
	fraction := 0.99 * j.state.Fraction()
	if j.params.DryRun {
		j.attempt.Report(fraction, "purge.found", j.params.count(r.Matched))
	} else {
		j.attempt.Report(fraction, "purge.deleted", j.params.count(r.Deleted))
	}
}
