package tagindex

import (
	"context"
	"errors"
	"slices"

	"steward/internal/redisops"
)

// An item is an id and those of its pairs that are in question.
type item struct {
	id      string
	pairs   []pair
	actedOn *reading // what the source said before the last write; nil if that write has to be looked at again
}

type pair struct {
	tag     string
	found   bool // whether the set had the item when it was read
	present bool // whether it has now, as far as Steward knows
}

// settle makes each pair agree with the source. It reads the item just before writing and again
// afterwards, until the two agree, so a shop's write that crossed Steward's is put back. Where the
// source is on the same server, a removal is checked and made in one script, so no reader misses a right pair.
func (x *Index) settle(ctx context.Context, items []*item, changes Changes, may func() error) error {
	const mostRounds = 100
	for round := 0; len(items) > 0; round++ {
		if round == mostRounds {
			return errors.New("an item's tags keep changing")
		}
		w, err := x.plan(ctx, items)
		if err != nil {
			return err
		}
		if err := w.apply(ctx, changes, may); err != nil {
			return err
		}
		items = w.written
	}
	return nil
}

// writes is one round's work.
type writes struct {
	*Index
	written []*item

	groups  []redisops.SetChange
	groupOf [2]map[string]int // to remove and to add, by tag

	scripts  []redisops.Retag
	scripted []*item
}

func (x *Index) newWrites() *writes { return &writes{Index: x, groupOf: [2]map[string]int{{}, {}}} }

// planUnchecked takes the comparison's word that every pair is wrong.
func (x *Index) planUnchecked(items []*item) *writes {
	w := x.newWrites()
	for _, it := range items {
		for i := range it.pairs {
			p := &it.pairs[i]
			p.present = !p.present
			w.group(p.tag, it.id, p.present)
		}
	}
	return w
}

// plan asks the source which pairs are wrong now.
func (x *Index) plan(ctx context.Context, items []*item) (*writes, error) {
	w := x.newWrites()
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = it.id
	}
	readings, err := x.live.read(ctx, ids)
	if err != nil {
		return nil, err
	}
	var tags []string
	var ok bool
	for i, it := range items {
		if it.actedOn == nil || *it.actedOn != readings[i] {
			tags, ok = x.source.tags(tags, readings[i])
			w.decide(it, &readings[i], tags, ok)
		}
	}
	return w, nil
}

// decide plans the writes for an item. If the source has no say, its pairs go back to how they were found.
func (w *writes) decide(it *item, r *reading, tags []string, hasSay bool) {
	atomic, written := hasSay && !w.client.Sharded() && w.source.Type != SQL, false
	var leave []string
	for i := range it.pairs {
		p := &it.pairs[i]
		wanted := p.found
		if hasSay {
			wanted = slices.Contains(tags, p.tag)
		}
		if wanted == p.present {
			continue
		}
		p.present = wanted
		if !wanted && atomic {
			leave = append(leave, w.prefix+p.tag)
		} else {
			written = true
			w.group(p.tag, it.id, wanted)
		}
	}
	it.actedOn = nil
	if written {
		it.actedOn = r
		w.written = append(w.written, it)
	}
	if leave != nil {
		w.scripted = append(w.scripted, it)
		w.scripts = append(w.scripts, redisops.Retag{Key: w.source.keys().key(it.id), ID: it.id, Field: w.source.Field, Was: r.value, Now: r.value, Leave: leave})
	}
}

func (w *writes) group(tag, id string, add bool) {
	groupOf := w.groupOf[0]
	if add {
		groupOf = w.groupOf[1]
	}
	at, known := groupOf[tag]
	if !known {
		at = len(w.groups)
		groupOf[tag] = at
		w.groups = append(w.groups, redisops.SetChange{Key: w.prefix + tag, Remove: !add})
	}
	w.groups[at].Members = append(w.groups[at].Members, id)
}

func (w *writes) apply(ctx context.Context, changes Changes, may func() error) error {
	counts, err := w.client.ChangeSets(ctx, w.groups, may)
	for i, g := range w.groups {
		change := Change{Added: counts[i]}
		if g.Remove {
			change = Change{Removed: counts[i]}
		}
		changes.add(g.Key[len(w.prefix):], change)
	}
	if err != nil {
		return err
	}
	results, err := w.client.Retag(ctx, w.scripts, may)
	for i, changed := range results {
		if changed == nil {
			w.refused(w.scripted[i], w.scripts[i])
		}
		for j, did := range changed {
			if did {
				changes.add(w.scripts[i].Leave[j][len(w.prefix):], Change{Removed: 1})
			}
		}
	}
	return err
}

// refused has an item looked at again whose script found it changed, and so removed nothing.
func (w *writes) refused(it *item, script redisops.Retag) {
	for i, p := range it.pairs {
		it.pairs[i].present = p.present || slices.Contains(script.Leave, w.prefix+p.tag)
	}
	if it.actedOn == nil {
		w.written = append(w.written, it)
	}
	it.actedOn = nil
}
