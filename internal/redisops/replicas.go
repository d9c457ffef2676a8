package redisops

import (
	"context"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	// Replicas confirm their offset once a second, so they are behind only if they lack what is older than this.
	tolerableLag = 2 * time.Second
	lagCheck     = 200 * time.Millisecond
	// A replica that confirms nothing new for this long is not catching up, and waiting does not help it.
	stalledAfter = 30 * time.Second
)

// An offsetSample is a position in the replication stream, and when it was first seen.
type offsetSample struct {
	at     time.Time
	offset int64
}

// replicaWatch follows how far a master and each of its replicas have come.
type replicaWatch struct {
	master    []offsetSample          // the oldest is the latest that every replica should have
	confirmed map[string]offsetSample // by the replica's address
	behind    string
}

// LaggingReplica returns the address of a replica that has fallen behind the node, if there is one.
// It asks the server a few times a second at most.
func (n *Node) LaggingReplica(ctx context.Context) (string, error) {
	w, now := &n.replicas, time.Now()
	if n.Process == "" || len(w.master) > 0 && now.Sub(w.master[len(w.master)-1].at) < lagCheck {
		return w.behind, nil
	}
	replication, err := info(ctx, n.conn, "replication")
	if err != nil {
		return "", err
	}
	w.observe(now, replication)
	return w.behind, nil
}

func (w *replicaWatch) observe(now time.Time, replication map[string]string) {
	offset, _ := strconv.ParseInt(replication["master_repl_offset"], 10, 64)
	w.master = append(w.master, offsetSample{now, offset})
	for len(w.master) > 1 && now.Sub(w.master[1].at) >= tolerableLag {
		w.master = w.master[1:]
	}
	due, before := w.master[0], w.confirmed
	w.behind, w.confirmed = "", map[string]offsetSample{}
	for _, line := range replication {
		address, confirmed := readReplica(line)
		if confirmed == 0 { // redis-cli --replica and some sync tools never confirm anything
			continue
		}
		latest := before[address]
		if latest.offset != confirmed || confirmed >= due.offset {
			latest = offsetSample{now, confirmed}
		}
		w.confirmed[address] = latest
		if confirmed < due.offset && now.Sub(due.at) >= tolerableLag && now.Sub(latest.at) < stalledAfter {
			w.behind = address
		}
	}
}

// readReplica reads "ip=…,port=…,state=online,offset=…,lag=…". For any other line the offset is 0.
func readReplica(line string) (address string, offset int64) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(line, ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	if fields["state"] == "online" {
		offset, _ = strconv.ParseInt(fields["offset"], 10, 64)
	}
	return net.JoinHostPort(fields["ip"], fields["port"]), offset
}
