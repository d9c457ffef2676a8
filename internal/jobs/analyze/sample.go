package analyze

import (
	"math"
	"strings"
	"time"

	"steward/internal/keyname"
	"steward/internal/redisops"
)

// A family is the keys of one shape: how many there are, and what is known of those that were measured.
// A scan's order has nothing to do with size, so whichever keys are measured are a fair sample.
type family struct {
	Keys    int64        `json:"keys"`
	Example keyname.Name `json:"example"`
	// Shared is how many bytes of the example begin all its names.
	Shared int `json:"shared"`
	// Wanted is how many keys are to be measured one after another, and Picked how many have been chosen for that.
	Wanted int64 `json:"wanted"`
	Picked int64 `json:"picked"`

	Measured int64   `json:"measured"`
	Bytes    int64   `json:"bytes"`
	Squares  float64 `json:"squares"`
	NoTTL    int64   `json:"no_ttl"`

	// These are of the keys that were measured thoroughly.
	Types     map[string]int64      `json:"types"`
	IdleKnown int64                 `json:"idle_known"`
	Idle      [len(idleMarks)]int64 `json:"idle"`
}

const day = 24 * time.Hour

// idleMarks are the idle times that keys are counted at.
var idleMarks = [...]time.Duration{time.Hour, day, 7 * day, 30 * day}

const (
	// A family's first keys are all measured, and more of them if it matters: a small one is measured whole.
	leastSample, weightySample = 100, 3000
	// After its sample, one key in so many is measured, in case the sample has missed a few large ones.
	spotCheck = 100
	// The same two, for types and idle times.
	thoroughSample, thoroughCheck = 100, 5 * spotCheck
)

// count takes one more key, and says whether to measure it, and whether thoroughly.
func (f *family) count(exact bool) (measure, thorough bool) {
	f.Keys++
	if !exact && f.Picked >= max(f.Wanted, leastSample) && f.Keys%spotCheck != 0 {
		return false, false
	}
	f.Picked++
	return true, f.Picked <= thoroughSample || f.Keys%thoroughCheck == 0
}

// share shortens the beginning that the family's names share to fit one more.
func (f *family) share(name string) {
	for !strings.HasPrefix(name, string(f.Example[:f.Shared])) {
		f.Shared--
	}
}

func (f *family) record(m redisops.Measure) {
	if m.Bytes == 0 { // it has gone since the scan saw it
		f.Keys--
		return
	}
	f.Measured++
	f.Bytes += m.Bytes
	f.Squares += float64(m.Bytes) * float64(m.Bytes)
	if m.NoTTL {
		f.NoTTL++
	}
	if m.Type == "" || m.Type == "none" {
		return
	}
	if f.Types == nil {
		f.Types = map[string]int64{}
	}
	f.Types[m.Type]++
	if m.Idle < 0 {
		return
	}
	f.IdleKnown++
	for i, mark := range idleMarks {
		if m.Idle >= mark {
			f.Idle[i]++
		}
	}
}

// resize sets how many keys to measure, given the bytes of all families so far. Those of a family that matters
// are measured until 5% of their mean is four standard errors.
func (f *family) resize(total int64) {
	const matters = 0.003
	if float64(f.bytes()) >= matters*float64(total) {
		f.Wanted = max(weightySample, int64(6400*f.variation()))
	}
}

// variation is the variance of the sizes over the square of their mean.
func (f *family) variation() float64 {
	if f.Bytes == 0 {
		return 0
	}
	return max(f.Squares*float64(f.Measured)/math.Pow(float64(f.Bytes), 2)-1, 0)
}

// scale turns a count among so many of the keys into one among all.
func (f *family) scale(count, among int64) int64 {
	if among == 0 {
		return 0
	}
	return int64(math.Round(float64(count) * float64(f.Keys) / float64(among)))
}

func (f *family) bytes() int64 { return f.scale(f.Bytes, f.Measured) }

// doubt is the standard error of bytes, as a share of it.
func (f *family) doubt() float64 {
	if f.Measured == 0 {
		return 0
	}
	return math.Sqrt(f.variation() * max(1/float64(f.Measured)-1/float64(f.Keys), 0))
}

// absorb adds another family's keys.
func (f *family) absorb(other *family) {
	f.share(string(other.Example[:other.Shared]))
	f.Keys += other.Keys
	f.Picked += other.Picked
	f.Measured += other.Measured
	f.Bytes += other.Bytes
	f.Squares += other.Squares
	f.NoTTL += other.NoTTL
	f.IdleKnown += other.IdleKnown
	for i, count := range other.Idle {
		f.Idle[i] += count
	}
	for kind, count := range other.Types {
		if f.Types == nil {
			f.Types = map[string]int64{}
		}
		f.Types[kind] += count
	}
}

func (f *family) group() Group {
	g := Group{Keys: f.Keys, Bytes: f.bytes(), NoTTL: f.scale(f.NoTTL, f.Measured), Estimated: f.Measured < f.Keys, Example: f.Example, Types: map[string]int64{}}
	var typed int64
	for _, count := range f.Types {
		typed += count
	}
	for kind, count := range f.Types {
		g.Types[kind] = f.scale(count, typed)
	}
	if 2*f.IdleKnown > typed {
		idle := func(mark int) int64 { return f.scale(f.Idle[mark], f.IdleKnown) }
		g.Idle = &Idle{Hour: idle(0), Day: idle(1), Week: idle(2), Month: idle(3)}
	}
	return g
}
