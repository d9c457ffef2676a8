package server

import (
	"net/url"

	"steward/internal/glob"
	"steward/internal/jobs/analyze"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

type memoryPages struct {
	Analyze analyze.Kind
	Runs    *runner.Client
}

type memoryPage struct {
	choices
	// Analysis is the one shown. Its ID is empty if there has been none.
	analyze.Analysis
	Under    string
	Groups   []analyze.Group
	Tiles    []tile
	NoWorker bool
}

// A tile is a part of the treemap.
type tile struct {
	analyze.Part
	box
}

// The treemap's size, in the units of its SVG.
const mapWidth, mapHeight = 600, 440

// Tone is a class for how much of a tile never expires.
func (t tile) Tone() string {
	switch {
	case 10*t.NoTTL >= 9*t.Keys:
		return "lasting"
	case 100*t.NoTTL <= t.Keys:
		return "expiring"
	}
	return "mixed"
}

// Labelled reports whether a tile has room for words.
func (t tile) Labelled() bool { return t.Width >= 85 && t.Height >= 24 }

// Within returns the address of the same analysis, for the families with a prefix.
func (p memoryPage) Within(prefix string) string {
	return "/memory?" + url.Values{"run": {p.ID}, "under": {prefix}}.Encode()
}

// Compared is when the analysis was made that changes count from.
func (p memoryPage) Compared() store.Time { return store.At(p.Result.ComparedWith) }

// WhyNotOffered says why a family has no links, or nothing if it has.
func (p memoryPage) WhyNotOffered(g analyze.Group) message.Message {
	return analyze.WhyNotOffered(p.Analysis, g)
}

// FamilyForm returns the address of a kind's form, with a family filled in.
func (p memoryPage) FamilyForm(kind string, g analyze.Group) (string, error) {
	return sweepAddress(kind, sweep.Selection{Target: p.Target, Choice: p.Result.Choice(g)})
}

// KeyForm is FamilyForm for one key.
func (p memoryPage) KeyForm(kind string, key keyname.Name) (string, error) {
	return sweepAddress(kind, sweep.Selection{Target: p.Target, Patterns: []keyname.Name{keyname.Name(glob.Escape(string(key)))}})
}

// memory shows the analysis asked for, or else the latest of the target asked for.
func (p memoryPages) memory(r *request) (err error) {
	page := memoryPage{choices: choicesOf(p.Runs), Under: r.form.Get("under")}
	id := r.form.Get("run")
	if id == "" {
		latest, err := p.Runs.List(r.ctx, r.by, store.RunFilter{Kinds: []string{analyze.Name}, Target: r.form.Get("of")}, store.Page{Limit: 1})
		if len(latest) == 0 {
			return r.show("memory", page, err)
		}
		id = latest[0].ID
	}
	if page.Analysis, err = p.Analyze.Load(r.ctx, id); err != nil {
		return err
	}
	if !r.form.on("target") {
		r.form.Set("target", page.Target) // an analysis changes nothing, so it may be chosen beforehand
	}
	if page.Result != nil {
		page.draw()
	}
	if page.State == store.Queued {
		page.NoWorker, err = p.Runs.NoWorker(r.ctx)
	}
	return r.show("memory", page, err)
}

func (p *memoryPage) draw() {
	const mostTiles = 150
	var parts []analyze.Part
	p.Groups, parts = p.Result.Under(p.Under)
	var sizes []float64
	for _, part := range parts[:min(len(parts), mostTiles)] {
		if part.Bytes > 0 {
			sizes = append(sizes, float64(part.Bytes))
		}
	}
	for i, b := range treemap(sizes, box{Width: mapWidth, Height: mapHeight}) {
		p.Tiles = append(p.Tiles, tile{parts[i], b})
	}
}

func (p memoryPages) start(r *request) error {
	var params analyze.Params
	if err := r.form.decode(&params, ""); err != nil {
		return r.retry(err, p.memory)
	}
	run, err := runner.Start(r.ctx, p.Runs, r.by, runner.Request{Kind: analyze.Name}, params)
	return r.submit(err, p.memory, "/memory?run="+run.ID, "")
}
