package redisops

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// Pacer sizes calls by how long the latest ones took.
type Pacer struct {
	roundTrip time.Duration
	budget    time.Duration
	size      float64
}

const (
	// CallTime is how long one call should hold the server.
	CallTime = time.Millisecond

	smallestCall, largestCall = 100, 5000
)

// Pacer returns a pacer for round trips that should cost the server about budget.
func (n *Node) Pacer(budget time.Duration) *Pacer {
	// A tenth more is allowed for the network's jitter, which is not the server's time.
	return &Pacer{roundTrip: n.roundTrip + n.roundTrip/10, budget: budget, size: 500}
}

// Size is how many names the next call should cover.
func (p *Pacer) Size() int { return int(p.size) }

// Observe takes the time of a round trip of the current size. One outlier moves the size little.
func (p *Pacer) Observe(elapsed time.Duration) {
	ratio := float64(p.budget) / float64(max(elapsed-p.roundTrip, time.Microsecond))
	step := 1 + (min(max(ratio, 0.25), 2)-1)/4
	p.size = min(max(p.size*step, smallestCall), largestCall)
}

type offsetSample struct {
	at     time.Time
	offset int64
}

// Replicas confirm their offset once a second, so they are behind only if they lack what is older than that.
const (
	tolerableLag = 2 * time.Second
	lagCheck     = 200 * time.Millisecond
)

// Lagging reports whether a replica has fallen behind the node. It asks the server a few times a second at most.
func (n *Node) Lagging(ctx context.Context) (bool, error) {
	now := time.Now()
	if n.Process == "" || len(n.offsets) > 0 && now.Sub(n.offsets[len(n.offsets)-1].at) < lagCheck {
		return n.lagging, nil
	}
	info, err := n.info(ctx, "replication")
	if err != nil {
		return false, err
	}
	offset, _ := strconv.ParseInt(info["master_repl_offset"], 10, 64)
	n.offsets = append(n.offsets, offsetSample{now, offset})
	for len(n.offsets) > 1 && now.Sub(n.offsets[1].at) >= tolerableLag {
		n.offsets = n.offsets[1:]
	}
	n.lagging = false
	for _, replica := range info { // slave0:ip=…,port=…,state=online,offset=…,lag=…
		_, after, online := strings.Cut(replica, "state=online,offset=")
		digits, _, _ := strings.Cut(after, ",")
		confirmed, _ := strconv.ParseInt(digits, 10, 64)
		if online && now.Sub(n.offsets[0].at) >= tolerableLag && confirmed < n.offsets[0].offset {
			n.lagging = true
		}
	}
	return n.lagging, nil
}
