package sweep

import (
	"context"
	"slices"
	"time"

	"steward/internal/glob"
	"steward/internal/keyspace"
	"steward/internal/pack"
	"steward/internal/redisops"
	"steward/internal/store"
)

// A chunk is names that are committed together before any of them is deleted.
// Its stored form is at once the record for recovery, the report and the backup.
type chunk struct {
	seq       int64
	names     []string
	dumps     []redisops.Dump // with a backup, one for each name; with a TTL, only their expiries
	bytes     int             // of the dumps
	footprint Footprint
	readAt    time.Time // when its dumps were read, or its expiries planned

	from      keyspace.Position // where a scan must start to find these names again
	protected *glob.Set         // what the names were checked against
	reserved  int64             // its share of the cap
	doubtful  bool              // an earlier attempt may have deleted some of it

	done    int                   // how many names have been dealt with
	deleted int64                 // of those
	spared  map[int]redisops.Fate // those that this run did not change, by position
	edited  bool                  // it differs from what is stored
}

func (c *chunk) pending() int { return len(c.names) - c.done }

// retain drops the pending names for which keep is false.
func (c *chunk) retain(keep func(name string) bool) {
	kept := c.done
	for i := c.done; i < len(c.names); i++ {
		if keep(c.names[i]) {
			c.names[kept] = c.names[i]
			if c.dumps != nil {
				c.dumps[kept] = c.dumps[i]
			}
			kept++
		}
	}
	c.edited = c.edited || kept < len(c.names)
	c.names = c.names[:kept]
	if c.dumps != nil {
		c.dumps = c.dumps[:kept]
	}
}

func (c *chunk) spare(i int, fate redisops.Fate) {
	if c.spared == nil {
		c.spared = map[int]redisops.Fate{}
	}
	c.spared[i], c.edited = fate, true
}

// ReportOf is the names of the keys that a run has changed, or that a dry run would.
func ReportOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: "report"} }

// BackupOf is the keys that a run has deleted, with their values.
func BackupOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: store.BackupBlob} }

// ExpiriesOf is the keys that a run has given an expiry, with those.
func ExpiriesOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: "expiries"} }

// write stores a chunk without the names that were spared. A key that was found
// missing by a call that may have been sent twice keeps its backup: the first may have deleted it.
func (j *journal) write(ctx context.Context, c *chunk) error {
	report, backup := make([]byte, 0, 32*len(c.names)), make([]byte, 0, c.bytes)
	for i, name := range c.names {
		fate := c.spared[i]
		if fate == redisops.Done {
			report = pack.String(report, name)
		}
		if c.dumps != nil && (fate == redisops.Done || fate == redisops.Missing) {
			backup = pack.String(pack.Int(pack.String(backup, name), c.dumps[i].Expiry), c.dumps[i].Value)
		}
	}
	c.edited = false
	if err := j.store.PutChunk(ctx, j.report, c.seq, report); err != nil || c.dumps == nil {
		return err
	}
	return j.store.PutChunk(ctx, j.saved, c.seq, backup)
}

// readNames returns a chunk as the report has it.
func (j *journal) readNames(ctx context.Context, seq int64) (*chunk, error) {
	stored, err := j.store.Chunk(ctx, j.report, seq)
	if err != nil {
		return nil, err
	}
	names, err := pack.ReadStrings(stored.Data)
	return &chunk{seq: seq, names: names, doubtful: true}, err
}

// read returns a chunk that an earlier attempt has committed.
func (j *journal) read(ctx context.Context, seq int64) (*chunk, error) {
	if j.saved == (store.Blob{}) {
		return j.readNames(ctx, seq)
	}
	stored, err := j.store.Chunk(ctx, j.saved, seq)
	if err != nil {
		return nil, err
	}
	c := &chunk{seq: seq, doubtful: true}
	saved, err := ReadSaved(stored.Data)
	for _, s := range saved {
		c.names = append(c.names, s.Key)
		c.dumps = append(c.dumps, s.Dump)
	}
	return c, err
}

// readSettled is read for a chunk that is to be written again: a name that is only in the backup stays so.
func (j *journal) readSettled(ctx context.Context, seq int64) (*chunk, error) {
	reported, err := j.readNames(ctx, seq)
	if err != nil || j.saved == (store.Blob{}) {
		return reported, err
	}
	c, err := j.read(ctx, seq)
	if err != nil {
		return nil, err
	}
	slices.Sort(reported.names)
	for i, name := range c.names {
		if _, found := slices.BinarySearch(reported.names, name); !found {
			c.spare(i, redisops.Missing)
		}
	}
	return c, nil
}

// ReadSaved reads a chunk of a backup, or of a run's expiries.
func ReadSaved(data []byte) ([]redisops.Saved, error) {
	var saved []redisops.Saved
	r := pack.NewReader(data)
	for r.More() {
		saved = append(saved, redisops.Saved{Key: r.Text(), Expiry: r.Int(), Value: r.Text()})
	}
	return saved, r.Err()
}
