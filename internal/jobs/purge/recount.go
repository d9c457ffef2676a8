package purge

import (
	"context"
	"slices"

	"steward/internal/keyspace"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// recount takes the names that are back on some nodes out of the report, the backup and the counts.
// Redis may have lost their deletion, and the scan that starts again would then count them twice.
func (p *purge) recount(ctx context.Context, rescanned redisops.Nodes) error {
	db, runID := p.journal.store, p.attempt.Run.ID
	for stored, err := range db.ChunksAfter(ctx, reportOf(runID), 0) {
		if err != nil {
			return err
		}
		names, err := pack.ReadStrings(stored.Data)
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			return p.Scan.Key == "" && !slices.ContainsFunc(rescanned, func(n *redisops.Node) bool { return n.Holds(name) })
		})
		present, err := p.client.Present(ctx, p.Scan, names)
		if problem.Lasting(redisops.Explain(err)) {
			p.attempt.Note(ctx, "purge.counted_twice", redisops.Explain(err))
			return nil
		}
		if err != nil {
			return err
		}
		if err := p.forget(ctx, stored.Seq, keyspace.Where(names, present, true)); err != nil {
			return err
		}
	}
	return nil
}

// forget takes names out of a settled chunk.
func (p *purge) forget(ctx context.Context, seq int64, revived []string) error {
	if len(revived) == 0 {
		return nil
	}
	c, err := readSettledChunk(ctx, p.journal.store, p.attempt.Run.ID, seq, p.params.Backup)
	if err != nil {
		return err
	}
	slices.Sort(revived)
	for i, name := range c.names {
		if _, found := slices.BinarySearch(revived, name); found {
			c.spare(i, redisops.Ineligible)
		}
	}
	return p.journal.commit(ctx, entry{shrunk: c, revived: int64(len(revived))})
}
