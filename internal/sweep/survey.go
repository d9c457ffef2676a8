package sweep

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"steward/internal/glob"
	"steward/internal/keyspace"
	"steward/internal/redisops"
)

// A survey looks at one node for a preview. It scans all of the node if there is time. Otherwise it samples
// windows from all over the hash table: the start of a scan is no sample, since an interrupted purge has emptied it.
type survey struct {
	*selector
	node      *redisops.Node
	size      int64
	protected *glob.Set
	excludes  []glob.Pattern // those that the preview lists

	found   tally // by the scan
	windows []window
	exact   bool
	// matches is every match while there are few enough to measure, and otherwise a fair sample of them.
	matches []string
	// others is some keys that do not match, from the windows.
	others []string
}

// A tally counts names, each with a weight.
type tally struct {
	matches, protected, unknownIdle float64
	groups                          map[string]float64
	spared                          [excludesShown]float64 // by each exclude
}

// addSpared counts names for each exclude that they match.
func (t *tally) addSpared(excluded []string, excludes []glob.Pattern, weight float64) {
	for _, name := range excluded {
		for i, exclude := range excludes {
			if exclude.Match(name) {
				t.spared[i] += weight
			}
		}
	}
}

func (t *tally) add(chosen []string, passed keyspace.Passed, weight float64) {
	if t.groups == nil {
		t.groups = map[string]float64{}
	}
	t.matches += weight * float64(len(chosen))
	t.protected += weight * float64(passed.Protected)
	t.unknownIdle += weight * float64(passed.UnknownIdle)
	for _, name := range chosen {
		if group := groupOf(name); len(t.groups) < mostGroups || t.groups[group] > 0 {
			t.groups[group] += weight
		}
	}
}

func (t *tally) include(other tally, scale float64) {
	t.add(nil, keyspace.Passed{}, 0)
	t.matches += scale * other.matches
	t.protected += scale * other.protected
	t.unknownIdle += scale * other.unknownIdle
	for i, count := range other.spared {
		t.spared[i] += scale * count
	}
	for group, count := range other.groups {
		t.groups[group] += scale * count
	}
}

// A window is what one stretch of the table says of the whole: its counts, divided by its width.
type window struct {
	tally
	names float64
	hits  int // the matches themselves
}

const (
	defaultScanTime = 1400 * time.Millisecond
	sampleTime      = 400 * time.Millisecond
	// mostMeasured is how many matches can be measured one by one in about a second.
	mostMeasured  = 300_000
	sampleSize    = 1000
	mostGroups    = 10_000
	leastWindows  = 48
	excludesShown = 100
)

var errOutOfTime = errors.New("the scan cannot finish in time")

func (s *selector) survey(ctx context.Context, node *redisops.Node) (*survey, error) {
	deadline := time.Now().Add(s.scanTime)
	v := &survey{selector: s, node: node}
	for _, exclude := range s.spec.Excludes[:min(len(s.spec.Excludes), excludesShown)] {
		v.excludes = append(v.excludes, glob.Compile(string(exclude)))
	}
	var err error
	if v.size, err = s.Size(ctx, node); err != nil {
		return nil, err
	}
	if v.protected, err = s.Protected(ctx); err != nil {
		return nil, err
	}
	err = v.scanUntil(ctx, deadline)
	v.exact = err == nil
	if !v.exact && !errors.Is(err, errOutOfTime) {
		return nil, err
	}
	if v.complete() || !v.canSample() {
		return v, nil
	}
	if time.Until(deadline) < sampleTime {
		deadline = time.Now().Add(sampleTime)
	}
	return v, v.sampleUntil(ctx, deadline)
}

func (v *survey) canSample() bool { return v.size > 0 && v.spec.FromRun == "" }

// complete reports whether matches has every match.
func (v *survey) complete() bool { return v.exact && float64(len(v.matches)) == v.found.matches }

func (v *survey) scanUntil(ctx context.Context, deadline time.Time) error {
	const leastScan = 40 * time.Millisecond // enough to tell how long all would take
	var twice keyspace.Repeats
	var examined int
	start := time.Now()
	return v.walk(ctx, v.node, "", func(page redisops.Page, looked int) error {
		v.found.addSpared(v.Excluded(page.Names), v.excludes, 1)
		chosen, passed, err := v.Choose(ctx, page.Names, v.protected)
		if err != nil {
			return err
		}
		chosen = slices.DeleteFunc(chosen, twice.Seen)
		v.found.add(chosen, passed, 1)
		v.matches = append(v.matches, chosen[:min(len(chosen), mostMeasured-len(v.matches))]...)
		examined += looked
		spent := time.Since(start)
		projected := start.Add(time.Duration(float64(spent) * float64(v.size) / float64(max(examined, 1))))
		hopeless := v.canSample() && spent > leastScan && projected.After(deadline)
		if !page.Next.Done() && (hopeless || time.Now().After(deadline)) {
			return errOutOfTime
		}
		return nil
	})
}

// sampleUntil reads windows until the count is known closely. Steps of the golden ratio spread any number of them evenly.
func (v *survey) sampleUntil(ctx context.Context, deadline time.Time) error {
	const closeEnough, keptPerWindow = 0.05, 16
	var sampled []string
	for at := rand.Float64(); time.Now().Before(deadline) || len(v.windows) < leastWindows; at = math.Mod(at+math.Phi, 1) {
		seen, err := v.node.Window(ctx, v.Scan, at)
		if err != nil || seen.Width == 0 {
			v.windows = nil
			return err
		}
		chosen, passed, err := v.Choose(ctx, slices.Clone(seen.Names), v.protected)
		if err == nil && v.Scan.Key == "" {
			chosen, err = v.OfType(ctx, chosen)
		}
		if err != nil {
			return err
		}
		w := window{names: float64(len(seen.Names)) / seen.Width, hits: len(chosen)}
		w.add(chosen, passed, 1/seen.Width)
		w.addSpared(v.Excluded(seen.Names), v.excludes, 1/seen.Width)
		v.windows = append(v.windows, w)
		if len(sampled) < mostMeasured {
			sampled = append(sampled, chosen...)
		}
		for _, name := range seen.Names[:min(len(seen.Names), keptPerWindow)] {
			if len(v.others) < sampleSize && !slices.Contains(chosen, name) {
				v.others = append(v.others, name)
			}
		}
		if len(v.windows)%leastWindows == 0 && v.estimate().count.within(closeEnough) {
			break
		}
	}
	if len(sampled) > 0 {
		v.matches = sampled
	}
	return nil
}

// An estimate is how many names of a node match.
type estimate struct {
	tally
	count span
}

func (v *survey) estimate() estimate {
	seen := estimate{tally: v.found, count: span{v.found.matches, v.found.matches}}
	if v.exact {
		return seen
	}
	var sum tally
	var names float64
	var hits int
	for _, w := range v.windows {
		sum.include(w.tally, 1)
		names += w.names
		hits += w.hits
	}
	// Windows that do not add up to the node's own count of its keys have missed something, or misread its cursors.
	size := float64(v.size)
	if names == 0 || math.Abs(names/float64(len(v.windows))-size) > 0.25*size {
		seen.count.high = max(size, seen.count.low)
		if v.size == 0 {
			seen.count.high = math.Inf(1)
		}
		return seen
	}
	share := sum.matches / names
	var squares float64
	for _, w := range v.windows {
		surplus := w.matches - share*w.names
		squares += surplus * surplus
	}
	// Three standard errors of a ratio, and room for the few matches that even a fair sample can lack altogether.
	const namesInAWindow, unseen = 500, 6
	margin := 3 * size * math.Sqrt(squares) / names
	unlucky := unseen * size / float64(namesInAWindow*len(v.windows))
	var scaled estimate
	scaled.include(sum, size/names)
	scaled.count = span{max(scaled.matches-margin, v.found.matches, min(float64(hits), 1)), min(scaled.matches+margin+unlucky, size)}
	scaled.count.high = max(scaled.count.high, scaled.count.low)
	scaled.matches = min(max(scaled.matches, scaled.count.low), scaled.count.high)
	return scaled
}

// A span is the least and the most that a figure can be.
type span struct{ low, high float64 }

func (s span) plus(other span) span { return span{s.low + other.low, s.high + other.high} }

// within reports whether the span's middle is within a share of both its ends.
func (s span) within(share float64) bool {
	return !math.IsInf(s.high, 1) && s.high-s.low <= 2*share*s.low
}

// groupOf returns a name's first few segments, stopping before one that looks like an id.
func groupOf(name string) string {
	end := 0
	for range 3 {
		next := strings.IndexAny(name[end:], ":/|")
		if next < 0 || end > 0 && strings.ContainsAny(name[end:end+next], "0123456789") {
			break
		}
		end += next + 1
	}
	return name[:end]
}
