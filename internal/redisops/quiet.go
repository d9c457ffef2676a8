package redisops

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// QuietUse is what Quiet sends. Where it is denied the work still goes on, and resets idle times.
var QuietUse = Use{For: "sweep.use_quiet", Commands: []string{"CLIENT NO-TOUCH"}}

// Quiet returns a client whose reads leave keys as idle as they were, so that looking at every
// key misleads neither eviction nor a purge by idle time. Redis before 7.2 has no way to do that.
func (c *Client) Quiet(ctx context.Context) (*Client, error) {
	if c.target.quiet == nil { // it is that client
		return c, nil
	}
	return c.target.quiet.Client(ctx)
}

// quietTwin is the same target, with connections of its own.
func (t *Target) quietTwin() *Target {
	twin := &Target{Name: t.Name, Address: t.Address}
	if t.failover != nil {
		twin.failover = new(*t.failover)
		twin.failover.OnConnect = touchNothing
		return twin
	}
	twin.options = new(*t.options)
	twin.options.OnConnect = touchNothing
	return twin
}

func touchNothing(ctx context.Context, conn *redis.Conn) error {
	if err := conn.Do(ctx, "CLIENT", "NO-TOUCH", "ON").Err(); refusal(err) == "" {
		return err
	}
	return nil
}

// HasAtMost reports whether the target is known to have no more keys than that.
func (c *Client) HasAtMost(ctx context.Context, keys int64) bool {
	size, err := c.redis.DBSize(ctx).Result()
	return err == nil && size <= keys
}
