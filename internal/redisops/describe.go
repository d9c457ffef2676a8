package redisops

import (
	"context"

	"steward/internal/message"
)

// Description is what the status page says of a target.
type Description struct {
	Server   string // "redis 7.0.15"
	Topology message.Message
	Keys     int64
	Missing  []Permission
	// Checked is false where the permissions cannot be checked, for want of MULTI or DISCARD.
	Checked bool
}

// Describe finds out a target's version and topology, and which commands of the uses it refuses. It changes nothing.
func (c *Client) Describe(ctx context.Context, uses ...Use) (Description, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return Description{}, err
	}
	defer nodes.Close()
	greeting := nodes[0].greeting
	d := Description{Server: greeting.server + " " + greeting.version, Topology: "redis.one_server"}
	switch {
	case c.proxied.Load():
		d.Topology = "redis.sharded"
	case c.cluster():
		d.Topology = message.New("redis.cluster", len(nodes))
	case c.target.failover != nil:
		d.Topology = "redis.sentinel"
	case nodes[0].Replica:
		d.Topology = "redis.replica"
	}
	for _, n := range nodes {
		keys, err := n.Keys(ctx)
		if err != nil {
			return d, err
		}
		d.Keys += keys
	}
	d.Missing, d.Checked, err = nodes[0].Missing(ctx, uses...)
	return d, err
}
