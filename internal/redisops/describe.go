package redisops

import (
	"context"
	"fmt"
	"strings"
)

// Description is what the status page says of a target.
type Description struct {
	Server   string // "redis 7.0.15"
	Topology string
	Keys     int64
	Missing  []Permission
}

// Permission is a command, and what Steward needs it for.
type Permission struct{ Command, For string }

// probes are well-formed calls of the commands that Steward uses. K stands for a key.
var probes = []Permission{
	{"SCAN 0", "purges and tag indexes"},
	{"UNLINK K", "purges"},
	{"INFO", "resuming a purge where it stopped, and waiting for replicas"},
	{"DBSIZE", "estimates and progress"},
	{"EVAL return 0", "conditional purges, backups, tag indexes and inboxes"},
	{"PEXPIRETIME K", "conditional purges and backups"},
	{"MEMORY USAGE K", "previews and backups"},
	{"DUMP K", "backups"},
	{"RESTORE K 0 x", "undo"},
	{"SSCAN K 0", "lotteries and tag indexes"},
	{"SREM K x", "lotteries and tag indexes"},
	{"SADD K x", "tag indexes"},
	{"HGET K x", "tag indexes"},
	{"SMISMEMBER K x", "tag search"},
	{"LMPOP 1 K RIGHT", "inboxes"},
	{"BLMOVE K K RIGHT RIGHT 1", "waking an inbox at once"},
}

// Describe finds out a target's version, topology and missing permissions. It changes nothing.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return Description{}, err
	}
	defer nodes.Close()
	greeting, err := hello(ctx, nodes[0].conn)
	if err != nil {
		return Description{}, err
	}
	d := Description{Server: greeting.server + " " + greeting.version, Topology: "one server"}
	switch {
	case c.Cluster():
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
	d.Missing, err = nodes[0].missingPermissions(ctx)
	return d, err
}

// missingPermissions queues each probe in a transaction, which is when the ACL is checked, and then discards it.
func (n *Node) missingPermissions(ctx context.Context) ([]Permission, error) {
	// Without DISCARD a transaction could be opened but not left.
	for _, command := range []string{"DISCARD", "MULTI"} {
		if err := n.conn.Do(ctx, command).Err(); refusal(err) == "NOPERM" {
			return []Permission{{command, "checking the other permissions"}}, nil
		} else if err != nil && command == "MULTI" {
			return nil, err
		}
	}
	ctx = context.WithoutCancel(ctx) // the connection must not go back to the pool inside the transaction
	var missing []Permission
	for _, probe := range probes {
		var args []any
		for word := range strings.FieldsSeq(probe.Command) {
			if word == "K" {
				word = OwnPrefix + "probe"
			}
			args = append(args, word)
		}
		err := n.conn.Do(ctx, args...).Err()
		if err != nil && refusal(err) == "" {
			return nil, err
		}
		if err != nil && (strings.Contains(err.Error(), "to run the") || strings.Contains(err.Error(), "unknown command")) {
			missing = append(missing, Permission{fmt.Sprint(args[0]), probe.For})
		}
	}
	return missing, n.conn.Do(ctx, "DISCARD").Err()
}
