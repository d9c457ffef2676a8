package sweep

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
func (w *work) recount(ctx context.Context, rescanned redisops.Nodes) error {
	for stored, err := range w.journal.store.ChunksAfter(ctx, w.journal.report, 0) {
		if err != nil {
			return err
		}
		names, err := pack.ReadStrings(stored.Data)
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			return w.Scan.Key == "" && !slices.ContainsFunc(rescanned, func(n *redisops.Node) bool { return n.Holds(name) })
		})
		present, err := w.untouched(ctx, names)
		if problem.Lasting(redisops.Explain(err)) {
			w.lease.Note(ctx, "sweep.counted_twice", redisops.Explain(err))
			return nil
		}
		if err != nil {
			return err
		}
		if err := w.forget(ctx, stored.Seq, keyspace.Where(names, present, true)); err != nil {
			return err
		}
	}
	return nil
}

// forget takes names out of a settled chunk.
func (w *work) forget(ctx context.Context, seq int64, revived []string) error {
	if len(revived) == 0 {
		return nil
	}
	c, err := w.journal.readSettled(ctx, seq)
	if err != nil {
		return err
	}
	slices.Sort(revived)
	for i, name := range c.names {
		if _, found := slices.BinarySearch(revived, name); found {
			c.spare(i, redisops.Ineligible)
		}
	}
	return w.journal.commit(ctx, entry{shrunk: c, revived: int64(len(revived))})
}

// untouched reports which of the names are as if they had not been swept: there, and with a TTL still without an expiry.
func (w *work) untouched(ctx context.Context, names []string) ([]bool, error) {
	if w.spec.TTL == 0 {
		return w.client.Present(ctx, w.Scan, names)
	}
	expiries, err := w.client.Expiries(ctx, names)
	lasting := make([]bool, len(expiries))
	for i, expiry := range expiries {
		lasting[i] = expiry == redisops.NoExpiry
	}
	return lasting, err
}
