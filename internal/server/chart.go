package server

import "steward/internal/store"

// A chart is drift over time: a bar for each rebuild, in a box of 600 by 140.
type chart struct {
	Most int64 // the height of the box, in pairs
	runs []bar
}

const (
	chartBars   = 30
	chartHeight = 140
	barPitch    = 600 / chartBars
)

// A bar stacks the pairs removed on the pairs added.
type bar struct {
	Run            store.Run
	Added, Removed int64

	X, AddedY, AddedHeight, RemovedY, RemovedHeight int64
}

func (c *chart) add(run store.Run, added, removed int64) {
	c.runs = append(c.runs, bar{Run: run, Added: added, Removed: removed})
	c.Most = max(c.Most, added+removed)
}

// Bars returns the bars, oldest first, scaled so that even one pair shows.
func (c chart) Bars() []bar {
	height := func(pairs int64) int64 { return max(pairs*(chartHeight-4)/max(c.Most, 1), min(pairs, 1)*2) }
	for i := range c.runs {
		b := &c.runs[i]
		b.X, b.AddedHeight, b.RemovedHeight = int64(i*barPitch), height(b.Added), height(b.Removed)
		b.AddedY = chartHeight - b.AddedHeight
		b.RemovedY = b.AddedY - b.RemovedHeight
	}
	return c.runs
}
