package purge

import (
	"context"
	"slices"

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
	dumps     []redisops.Dump // with a backup, one for each name
	bytes     int             // of the dumps
	footprint footprint

	from      keyspace.Position // where a scan must start to find these names again
	protected *glob.Set         // what the names were checked against
	reserved  int64             // its share of the cap
	doubtful  bool              // an earlier attempt may have deleted some of it

	done    int                   // how many names have been dealt with
	deleted int64                 // of those
	spared  map[int]redisops.Fate // those that this purge did not delete, by position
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

func reportOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: "report"} }
func backupOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: store.BackupBlob} }

// write stores the chunk without the names that were spared. A key that was found
// missing by a call that may have been sent twice keeps its backup: the first may have deleted it.
func (c *chunk) write(ctx context.Context, db *store.Store, runID string) error {
	report, backup := make([]byte, 0, 32*len(c.names)), make([]byte, 0, c.bytes)
	for i, name := range c.names {
		fate := c.spared[i]
		if fate == redisops.Deleted {
			report = pack.String(report, name)
		}
		if c.dumps != nil && (fate == redisops.Deleted || fate == redisops.Missing) {
			backup = pack.String(pack.Int(pack.String(backup, name), c.dumps[i].Expiry), c.dumps[i].Value)
		}
	}
	c.edited = false
	if err := db.PutChunk(ctx, reportOf(runID), c.seq, report); err != nil || c.dumps == nil {
		return err
	}
	return db.PutChunk(ctx, backupOf(runID), c.seq, backup)
}

func readChunk(ctx context.Context, db *store.Store, runID string, seq int64, backup bool) (*chunk, error) {
	c, blob := &chunk{seq: seq, doubtful: true}, reportOf(runID)
	if backup {
		blob = backupOf(runID)
	}
	stored, err := db.Chunk(ctx, blob, seq)
	if err != nil {
		return nil, err
	}
	if !backup {
		c.names, err = pack.ReadStrings(stored.Data)
		return c, err
	}
	saved, err := readBackup(stored.Data)
	for _, s := range saved {
		c.names = append(c.names, s.Key)
		c.dumps = append(c.dumps, s.Dump)
	}
	return c, err
}

// readSettledChunk is readChunk for one that is to be written again: a name that is only in the backup stays so.
func readSettledChunk(ctx context.Context, db *store.Store, runID string, seq int64, backup bool) (*chunk, error) {
	reported, err := readChunk(ctx, db, runID, seq, false)
	if err != nil || !backup {
		return reported, err
	}
	c, err := readChunk(ctx, db, runID, seq, true)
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

func readBackup(data []byte) ([]redisops.Saved, error) {
	var saved []redisops.Saved
	r := pack.NewReader(data)
	for r.More() {
		saved = append(saved, redisops.Saved{Key: r.Text(), Expiry: r.Int(), Value: r.Text()})
	}
	return saved, r.Err()
}
