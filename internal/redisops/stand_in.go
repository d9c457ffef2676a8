package redisops

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"steward/internal/loop"
)

// A standIn is a replica that is scanned and measured in place of its master.
type standIn struct {
	server *redis.Client
	// epoch changes whenever the replica may have been without some of the keys.
	epoch string
}

// ScanOnReplica moves the node's scans and measurements to a replica that has all that the master has now, and reports whether there is one.
func (n *Node) ScanOnReplica(ctx context.Context) (bool, error) {
	master, err := info(ctx, n.conn, "replication")
	if err != nil {
		return false, err
	}
	stats, err := info(ctx, n.conn, "stats")
	if err != nil {
		return false, err
	}
	var addresses []string
	for line := range maps.Values(master) {
		if address, _ := readReplica(line); strings.Contains(line, "state=online") {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses) // so that a scan that goes on finds the same one
	for _, address := range addresses {
		server := n.client.target.directTo(address)
		scanner, reader := server.Conn(), server.Conn()
		process, fit := n.vet(ctx, master, scanner, reader)
		if !fit {
			_ = server.Close()
			continue
		}
		_ = n.scanner.Close()
		n.scanner, n.reader = scanner, reader
		n.standIn = &standIn{server: server, epoch: process + " " + stats["sync_full"]}
		return true, nil
	}
	return false, context.Cause(ctx)
}

// vet connects to a replica, and waits a moment for it to catch up. One that cannot be reached is merely unfit.
func (n *Node) vet(ctx context.Context, master map[string]string, conns ...*redis.Conn) (process string, fit bool) {
	ctx, cancel := context.WithTimeout(ctx, tolerableLag)
	defer cancel()
	for _, conn := range conns {
		if _, err := greet(ctx, conn); err != nil || n.client.cluster() && conn.ReadOnly(ctx).Err() != nil {
			return "", false
		}
	}
	offset := func(fields map[string]string, name string) int64 {
		value, _ := strconv.ParseInt(fields[name], 10, 64)
		return value
	}
	for {
		own, err := info(ctx, conns[0], "replication")
		if err != nil || own["master_link_status"] != "up" || own["master_replid"] != master["master_replid"] {
			return "", false
		}
		if offset(own, "slave_repl_offset") >= offset(master, "master_repl_offset") {
			server, err := info(ctx, conns[0], "server")
			return server["run_id"], err == nil
		}
		if loop.Sleep(ctx, 10*time.Millisecond) != nil {
			return "", false
		}
	}
}

// Scanned names the server process that the node's cursors belong to, or is empty if that cannot be told.
func (n *Node) Scanned() string {
	if n.standIn == nil {
		return n.Process
	}
	return n.Process + " by " + n.standIn.epoch
}

// OnReplica reports whether a replica stands in for the node.
func (n *Node) OnReplica() bool { return n.standIn != nil }

// directTo returns a client with the target's credentials for another of its servers. The caller closes it.
func (t *Target) directTo(address string) *redis.Client {
	options := redis.Options{
		Addr: address, Protocol: 2, MaxRetries: -1, ContextTimeoutEnabled: true, DisableIdentity: true, DialerRetries: 1, DialTimeout: dialTimeout,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if f := t.failover; f != nil {
		options.Username, options.Password, options.DB, options.Dialer = f.Username, f.Password, f.DB, f.Dialer
	} else {
		options.Username, options.Password, options.DB, options.Dialer = t.options.Username, t.options.Password, t.options.DB, t.options.Dialer
	}
	return redis.NewClient(&options)
}
