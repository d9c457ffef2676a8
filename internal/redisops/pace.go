package redisops

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// callTime is how long one call should hold the server.
const callTime = time.Millisecond

// A pacer sizes the calls of a scan by the quickest of the latest few. The others also waited: for the
// network, for other clients and for Steward's own deletions, none of which a smaller call would shorten.
type pacer struct {
	roundTrip   time.Duration
	size, least int

	calls    int
	quickest time.Duration
}

func newPacer(roundTrip time.Duration, s Scan) *pacer {
	least := 500
	if s.Key != "" { // a hash's values come with its fields, and can be of any size
		least = 100
	}
	// A page takes longer to cross a network than the greeting by which the round trip was timed.
	return &pacer{roundTrip: roundTrip + min(roundTrip, callTime)/2, size: least, least: least}
}

// observe takes the time of a call of the current size.
func (p *pacer) observe(elapsed time.Duration) {
	const window, largest = 8, 5000
	if p.calls++; p.calls == 1 || elapsed < p.quickest {
		p.quickest = elapsed
	}
	if p.calls == window {
		usual := 1.2 * float64(max(p.quickest-p.roundTrip, time.Microsecond))
		growth := min(float64(callTime)/usual, 2)
		p.size, p.calls = min(max(int(float64(p.size)*growth), p.least), largest), 0
	}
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
