package sweep

import (
	"context"
	"math/rand/v2"
	"time"

	"steward/internal/redisops"
)

// An expiry is committed with its key's name. So a later attempt knows its own from any other, and so does an undo.

// expiryFreshness is how old a planned expiry may be when it is given. An older one would cut the key's time short.
const expiryFreshness = time.Second

func (w *work) newExpiry(now time.Time) int64 {
	return now.Add(w.spec.TTL + rand.N(w.spec.Spread+1)).UnixMilli()
}

// planExpiries adds some names to a chunk, each with its expiry.
func (w *work) planExpiries(c *chunk, names []string) {
	if len(c.names) == 0 {
		c.readAt = time.Now()
	}
	now := w.now()
	c.names = append(c.names, names...)
	for range names {
		c.dumps = append(c.dumps, redisops.Dump{Expiry: w.newExpiry(now)})
	}
}

// refreshExpiries plans again those of a chunk that has had to wait, but for any that an earlier attempt has given.
func (w *work) refreshExpiries(ctx context.Context, c *chunk) (err error) {
	if time.Since(c.readAt) < expiryFreshness {
		return nil
	}
	given := make([]int64, c.pending())
	if c.doubtful {
		if given, err = w.client.Expiries(ctx, c.names[c.done:]); err != nil {
			return err
		}
	}
	c.readAt = time.Now()
	now := w.now()
	for i, expiry := range given {
		if planned := &c.dumps[c.done+i]; planned.Expiry != expiry {
			planned.Expiry = w.newExpiry(now)
		}
	}
	return w.journal.commit(ctx, entry{amended: c})
}
