package redisops

import (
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
	p.calls++
	if p.calls == 1 || elapsed < p.quickest {
		p.quickest = elapsed
	}
	if p.calls == window {
		usual := 1.2 * float64(max(p.quickest-p.roundTrip, time.Microsecond))
		growth := min(float64(callTime)/usual, 2)
		p.size = min(max(int(float64(p.size)*growth), p.least), largest)
		p.calls = 0
	}
}
