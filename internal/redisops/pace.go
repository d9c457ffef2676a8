package redisops

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// callTime is how long one call should hold the server.
const callTime = time.Millisecond

// A pacer sizes the calls of a scan by how long the latest ones took. On a busy server they get smaller.
type pacer struct {
	roundTrip time.Duration
	size      float64
}

func newPacer(roundTrip time.Duration) *pacer {
	// A tenth more is allowed for the network's jitter, which is not the server's time.
	return &pacer{roundTrip: roundTrip + roundTrip/10, size: 500}
}

// observe takes the time of a call of the current size. One outlier moves the size little.
func (p *pacer) observe(elapsed time.Duration) {
	const smallest, largest = 200, 5000
	ratio := float64(callTime) / float64(max(elapsed-p.roundTrip, time.Microsecond))
	step := 1 + (min(max(ratio, 0.25), 2)-1)/4
	p.size = min(max(p.size*step, smallest), largest)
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
