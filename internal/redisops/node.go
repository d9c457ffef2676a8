package redisops

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/problem"
)

// Node is connections to one master. They never reconnect, because a cursor
// means nothing to another server process: after an error, get the nodes again.
type Node struct {
	// ID is the node's name in a cluster, and empty elsewhere.
	ID string
	// Process is the server's run_id, or empty where INFO is not allowed.
	Process string
	// Layout changes when the node gains or loses a slot, or takes over from another.
	Layout string
	// Migrating is set while keys of a slot are moving to or from the node.
	Migrating bool
	// Replica is set when the target's address is not a master's.
	Replica bool

	client    *Client
	conn      *redis.Conn
	scanner   *redis.Conn
	reader    *redis.Conn // measures keys; conn, unless a replica stands in
	standIn   *standIn
	skew      time.Duration // of the server's clock
	slots     [][2]int
	roundTrip time.Duration
	greeting  greeting
	replicas  replicaWatch

	measuredAtOnce int
}

// Nodes are all the masters of a target.
type Nodes []*Node

// Nodes connects to every master. It fails while a failover leaves it unclear which those are.
func (c *Client) Nodes(ctx context.Context) (Nodes, error) {
	var (
		nodes Nodes
		mu    sync.Mutex
		err   error
	)
	connect := func(ctx context.Context, server *redis.Client) error {
		n := &Node{client: c, conn: server.Conn(), scanner: server.Conn()}
		mu.Lock()
		nodes = append(nodes, n)
		mu.Unlock()
		return n.identify(ctx)
	}
	switch server := c.redis.(type) {
	case *redis.ClusterClient:
		err = server.ForEachMaster(ctx, connect)
		nodes = nodes.masters()
		if err == nil && nodes.slots() != slotCount {
			err = errors.New("some slots of the cluster have no master, or two")
		}
	case *redis.Client:
		if err = connect(ctx, server); err == nil && c.target.failover != nil {
			err = nodes[0].confirm(ctx, c.target.failover)
		}
	}
	if err != nil {
		nodes.Close()
		return nil, c.target.unreachable(err)
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return strings.Compare(a.ID, b.ID) })
	return nodes, nil
}

func (n *Node) identify(ctx context.Context) error {
	n.reader, n.roundTrip = n.conn, time.Hour
	// Both are connected before the run_id is read, so it is that of the process that they will talk to.
	for _, conn := range []*redis.Conn{n.conn, n.scanner, n.scanner, n.scanner} {
		start := time.Now()
		greeting, err := greet(ctx, conn)
		if err != nil {
			return err
		}
		n.greeting = greeting
		n.Replica = greeting.replica()
		n.roundTrip = min(n.roundTrip, time.Since(start))
	}
	server, err := info(ctx, n.conn, "server")
	if err != nil {
		return err
	}
	n.Process = server["run_id"]
	if micros, err := strconv.ParseInt(server["server_time_usec"], 10, 64); err == nil {
		n.skew = time.Until(time.UnixMicro(micros))
	}
	if !n.client.cluster() {
		return nil
	}
	table, err := n.conn.ClusterNodes(ctx).Result()
	for line := range strings.Lines(table) {
		// id address flags master ping pong epoch link slot...
		if fields := strings.Fields(line); len(fields) >= 8 && strings.Contains(fields[2], "myself") {
			n.ID, n.Layout = fields[0], fields[6]
			n.readSlots(fields[8:])
		}
	}
	if db := n.client.target.options.DB; db != 0 { // a cursor belongs to one database
		n.Layout += " db" + strconv.Itoa(db)
	}
	return err
}

func (n *Node) readSlots(spans []string) {
	for _, span := range spans {
		if span[0] == '[' {
			n.Migrating = true
			continue
		}
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		from, _ := strconv.Atoi(first)
		to, _ := strconv.Atoi(last)
		n.slots = append(n.slots, [2]int{from, to})
		n.Layout = n.Layout + " " + span
	}
}

// Now is the time by the server's clock, or by this machine's where the server will not tell.
func (n *Node) Now() time.Time { return time.Now().Add(n.skew) }

// Keys returns how many keys the node holds, or 0 where it will not say.
func (n *Node) Keys(ctx context.Context) (int64, error) {
	keys, err := n.conn.DBSize(ctx).Result()
	return keys, optional(err)
}

// Holds reports whether the key belongs on this node.
func (n *Node) Holds(key string) bool {
	if !n.client.cluster() {
		return true
	}
	slot := slotOf(key)
	return slices.ContainsFunc(n.slots, func(span [2]int) bool { return span[0] <= slot && slot <= span[1] })
}

// masters keeps one of each node that says it is a master. Just after a failover
// go-redis can list the old master too, or the new one twice, and its keys would be found twice.
func (nodes Nodes) masters() (masters Nodes) {
	for _, n := range nodes {
		if n.Replica || slices.ContainsFunc(masters, func(other *Node) bool { return other.ID == n.ID }) {
			Nodes{n}.Close()
		} else {
			masters = append(masters, n)
		}
	}
	return masters
}

func (nodes Nodes) slots() (total int) {
	for _, n := range nodes {
		for _, span := range n.slots {
			total += span[1] - span[0] + 1
		}
	}
	return total
}

// Layout changes when keys may have moved between nodes, by resharding or failover.
func (nodes Nodes) Layout() (layout string) {
	for _, n := range nodes {
		layout += n.ID + " " + n.Layout + ";"
	}
	return layout
}

// Identity changes with the Layout, and when a server restarts.
func (nodes Nodes) Identity() string {
	var identity strings.Builder
	identity.WriteString(nodes.Layout())
	for _, n := range nodes {
		identity.WriteString(" " + n.Process)
	}
	return identity.String()
}

// Settled fails while a slot is half moved, when a scan could miss its keys on both sides.
func (nodes Nodes) Settled() error {
	if slices.ContainsFunc(nodes, func(n *Node) bool { return n.Migrating }) {
		return problem.New(problem.Unavailable, "redis.slot_moving")
	}
	return nil
}

// Writable refuses a target whose address is a replica's.
func (nodes Nodes) Writable() error {
	if len(nodes) == 1 && nodes[0].Replica {
		return problem.New(problem.Conflict, "redis.read_only", nodes[0].client.target.Name)
	}
	return nil
}

// Close releases the connections.
func (nodes Nodes) Close() {
	for _, n := range nodes {
		_, _ = n.conn.Close(), n.scanner.Close()
		if n.standIn != nil {
			_ = n.standIn.server.Close()
		}
	}
}

// Identity returns that of the masters as they are now.
func (c *Client) Identity(ctx context.Context) (string, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return "", err
	}
	defer nodes.Close()
	return nodes.Identity(), nil
}

// Confirm fails unless the masters still have that identity: a cursor may have skipped names, or a write been lost.
func (c *Client) Confirm(ctx context.Context, identity string) error {
	now, err := c.Identity(context.WithoutCancel(ctx)) // work that is done is not lost to a pause
	if err == nil && now != identity {
		return problem.New(problem.Unavailable, "redis.changed")
	}
	return err
}

// Steadily calls work with the masters, and then confirms that they did not change.
func (c *Client) Steadily(ctx context.Context, work func(Nodes) error) error {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	defer nodes.Close()
	if err := work(nodes); err != nil {
		return err
	}
	return c.Confirm(ctx, nodes.Identity())
}
