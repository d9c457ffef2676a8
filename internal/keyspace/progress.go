package keyspace

import (
	"slices"
	"strings"

	"steward/internal/keyname"
	"steward/internal/redisops"
)

// Position is how far one node's scan has come, and what it passed over on the way.
// The counts start again with the scan, so nothing is counted twice.
type Position struct {
	// Process names the server process that was scanned. A cursor means nothing to any other.
	Process  string          `json:"process"`
	Cursor   redisops.Cursor `json:"cursor"`
	Size     int64           `json:"size"`
	Examined int64           `json:"examined"`
	Passed
	TooLarge int64          `json:"too_large,omitempty"`
	Left     []keyname.Name `json:"left,omitempty"` // some of those that were too large

	// Partly is how much of the next page has been taken, for showing progress.
	Partly int64 `json:"-"`
}

// Progress is where the scan of a whole target stands. A kind keeps it in its checkpoint.
type Progress struct {
	Layout string              `json:"layout"`
	Nodes  map[string]Position `json:"nodes"`
}

// layoutOf includes the address, because a run can be re-pointed to another database of one server.
func layoutOf(address string, nodes redisops.Nodes) string { return address + " " + nodes.Layout() }

// stale returns the nodes whose scans must begin, or begin again: Redis has restarted, failed over or moved slots.
// After a reconnection, so must those of servers that cannot show which process they are.
func (p Progress) stale(address string, nodes redisops.Nodes, reconnected bool) redisops.Nodes {
	if p.Layout != layoutOf(address, nodes) {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n *redisops.Node) bool {
		at, known := p.Nodes[n.ID]
		return known && at.Process == n.Scanned() && (n.Process != "" || !reconnected)
	})
}

// WasAt reports whether the scan so far was of this address. At another, the same names are other keys.
func (p Progress) WasAt(address string) bool { return strings.HasPrefix(p.Layout, address+" ") }

// Fraction is how much has been looked at, from 0 to 1.
func (p Progress) Fraction() float64 {
	var examined, size int64
	for _, at := range p.Nodes {
		examined += min(at.Examined+at.Partly, at.Size)
		size += at.Size
	}
	return float64(examined) / float64(max(size, 1))
}

// Repeats spots the names that SCAN returns twice, which it does, close together, when the table shrinks.
type Repeats struct{ recent, older map[string]struct{} }

// Seen reports whether a name is among the last few thousand that it was given.
func (r *Repeats) Seen(name string) bool {
	const generation = 2048
	if r.recent == nil {
		r.recent, r.older = make(map[string]struct{}, generation), make(map[string]struct{}, generation)
	} else if len(r.recent) == generation {
		r.recent, r.older = r.older, r.recent
		clear(r.recent)
	}
	before := len(r.recent)
	r.recent[name] = struct{}{}
	_, old := r.older[name]
	return old || len(r.recent) == before
}
