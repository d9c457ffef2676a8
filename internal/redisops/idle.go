package redisops

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"steward/internal/message"
)

// IdleDoubt is why a server's idle times cannot be trusted. The empty one means that they can.
type IdleDoubt string

// The doubts.
const (
	UnderLFU      IdleDoubt = "lfu"
	OnReplica     IdleDoubt = "replica"
	AfterFailover IdleDoubt = "failover"
	SharedValue   IdleDoubt = "shared"
)

var idleDoubts = map[IdleDoubt]message.Message{
	UnderLFU:      "redis.idle_lfu",
	OnReplica:     "redis.idle_replica",
	AfterFailover: "redis.idle_failover",
	SharedValue:   "redis.idle_shared",
}

// Says implements message.Speaker.
func (d IdleDoubt) Says() message.Message { return idleDoubts[d] }

var connectionAge = regexp.MustCompile(` age=(\d+) `)

// IdleDoubt says why a key on the node that seems to have been idle that long may not have been.
func (n *Node) IdleDoubt(ctx context.Context, idle time.Duration) (IdleDoubt, error) {
	if n.Replica {
		return OnReplica, nil
	}
	memory, err := n.Memory(ctx)
	if err != nil || strings.HasSuffix(memory.Policy, "lfu") {
		return UnderLFU, err
	}
	replication, err := info(ctx, n.conn, "replication")
	if err != nil || strings.Trim(replication["master_replid2"], "0") == "" || idle == 0 {
		return "", err
	}
	// Redis does not say when it became a master, but it has been one for as long as a replica has followed it.
	replicas, err := n.conn.Do(ctx, "CLIENT", "LIST", "TYPE", "replica").Text()
	for _, match := range connectionAge.FindAllStringSubmatch(replicas, -1) {
		if age, _ := strconv.Atoi(match[1]); time.Duration(age)*time.Second >= idle {
			return "", nil
		}
	}
	return AfterFailover, optional(err)
}
