package tagindex

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"steward/internal/keyname"
	"steward/internal/redisops"
)

// Change is the pairs added to and removed from a tag's set.
type Change struct {
	Tag     keyname.Name `json:"tag,omitempty"`
	Added   int64        `json:"added"`
	Removed int64        `json:"removed"`
}

// Changes are changes by tag.
type Changes map[string]Change

func (all Changes) add(tag string, c Change) {
	if c.Added != 0 || c.Removed != 0 {
		all[tag] = Change{keyname.Name(tag), all[tag].Added + c.Added, all[tag].Removed + c.Removed}
	}
}

// Include adds other changes.
func (all Changes) Include(changes ...Change) {
	for _, c := range changes {
		all.add(string(c.Tag), c)
	}
}

// Total adds up the changes.
func (all Changes) Total() (total Change) {
	for _, c := range all {
		total.Added, total.Removed = total.Added+c.Added, total.Removed+c.Removed
	}
	return total
}

// Largest returns up to n changes, the largest first.
func (all Changes) Largest(n int) []Change {
	list := make([]Change, 0, len(all))
	for _, c := range all {
		list = append(list, c)
	}
	slices.SortFunc(list, func(a, b Change) int {
		return cmp.Or(cmp.Compare(b.Added+b.Removed, a.Added+a.Removed), cmp.Compare(a.Tag, b.Tag))
	})
	return list[:min(n, len(list))]
}

// Batch is the differences of some items. Large ones let the additions to one set share a call.
type Batch struct {
	Change // what it is expected to do

	drift       *Drift
	differences []difference
}

// Batches splits the drift into batches of about size differences.
func (d *Drift) Batches(size int) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for rest := d.differences; len(rest) > 0; {
			n := wholeItems(rest, min(size, len(rest)))
			b := Batch{drift: d, differences: rest[:n]}
			for _, difference := range b.differences {
				if difference.present() {
					b.Removed++
				} else {
					b.Added++
				}
			}
			if rest = rest[n:]; !yield(b) {
				return
			}
		}
	}
}

// Repair makes the batch's changes, as far as the source still calls for them. It asks may before each write.
func (b Batch) Repair(ctx context.Context, may func() error) (Changes, error) {
	var made [redisops.Connections]Changes
	var group errgroup.Group
	for i, rest := 0, b.differences; len(rest) > 0; i++ {
		part := rest[:wholeItems(rest, max(len(rest)/(len(made)-i), 1))]
		rest = rest[len(part):]
		group.Go(func() (err error) {
			made[i], err = b.drift.index.settle(ctx, b.drift.itemsOf(part), may)
			return err
		})
	}
	err, changes := group.Wait(), Changes{}
	for _, some := range made {
		changes.Include(slices.Collect(maps.Values(some))...)
	}
	return changes, err
}

// wholeItems moves a cut in the differences forward to where an item ends.
func wholeItems(differences []difference, cut int) int {
	for cut > 0 && cut < len(differences) && differences[cut].item() == differences[cut-1].item() {
		cut++
	}
	return cut
}

func (d *Drift) itemsOf(differences []difference) []*item {
	pairs := make([]pair, len(differences))
	var items []*item
	for i, difference := range differences {
		pairs[i] = pair{tag: d.tags[difference.tag()], present: difference.present(), found: difference.present()}
		if i == 0 || difference.item() != differences[i-1].item() {
			items = append(items, &item{id: d.items.name(difference.item()), pairs: pairs[i:i]})
		}
		last := items[len(items)-1]
		last.pairs = last.pairs[:len(last.pairs)+1]
	}
	return items
}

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
func (x *Index) settle(ctx context.Context, items []*item, may func() error) (Changes, error) {
	const mostRounds = 100
	changes := Changes{}
	for round := 0; len(items) > 0; round++ {
		if round == mostRounds {
			return changes, errors.New("an item's tags keep changing")
		}
		w, err := x.plan(ctx, items)
		if err != nil {
			return changes, err
		}
		if err := w.apply(ctx, changes, may); err != nil {
			return changes, err
		}
		if items = w.written; x.source.Type == File {
			break
		}
	}
	return changes, nil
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

func (x *Index) plan(ctx context.Context, items []*item) (*writes, error) {
	w := &writes{Index: x, groupOf: [2]map[string]int{{}, {}}}
	if x.live == nil { // a file says now what it said before
		for _, it := range items {
			for _, p := range it.pairs {
				w.group(p.tag, it.id, !p.present)
			}
		}
		return w, nil
	}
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
	atomic, written := hasSay && !w.client.Cluster() && w.source.Type != SQL, false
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
		if p.present = wanted; !wanted && atomic {
			leave = append(leave, w.prefix+p.tag)
		} else {
			written = true
			w.group(p.tag, it.id, wanted)
		}
	}
	if it.actedOn = nil; written {
		it.actedOn, w.written = r, append(w.written, it)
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
		groupOf[tag], w.groups = at, append(w.groups, redisops.SetChange{Key: w.prefix + tag, Remove: !add})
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
