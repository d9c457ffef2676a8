package redisops

import (
	"context"
	"fmt"
)

// Description is what the status page says of a target.
type Description struct {
	Server   string // "redis 7.0.15"
	Topology string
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
	d := Description{Server: greeting.server + " " + greeting.version, Topology: "one server"}
	switch {
	case c.proxied.Load():
		d.Topology = "shards behind one address"
	case c.cluster():
		d.Topology = fmt.Sprintf("cluster of %d masters", len(nodes))
	case c.target.failover != nil:
		d.Topology = "Sentinel"
	case nodes[0].Replica:
		d.Topology = "read-only replica"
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
