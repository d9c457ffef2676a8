package tagindex

import (
	"cmp"
	"context"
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
	Added   int64        `json:"added" public:"true" label:"common.added"`
	Removed int64        `json:"removed" public:"true" label:"tagindex.removed"`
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
		total.Added += c.Added
		total.Removed += c.Removed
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
			rest = rest[n:]
			if !yield(b) {
				return
			}
		}
	}
}

// Servers is the identity of the masters whose sets were read.
func (d *Drift) Servers() string { return d.servers }

// Confirm fails if Redis may have lost writes since its sets were read, so that they must be compared afresh.
func (d *Drift) Confirm(ctx context.Context) error { return d.index.client.Confirm(ctx, d.servers) }

// Repair makes the batch's changes, as far as the source still calls for them. It asks may before each write.
func (b Batch) Repair(ctx context.Context, may func() error) (Changes, error) {
	var made [redisops.Connections]Changes
	var group errgroup.Group
	for i, rest := 0, b.differences; len(rest) > 0; i++ {
		part := rest[:wholeItems(rest, max(len(rest)/(len(made)-i), 1))]
		rest = rest[len(part):]
		group.Go(func() (err error) {
			made[i], err = b.drift.repair(ctx, b.drift.itemsOf(part), may)
			return err
		})
	}
	err, changes := group.Wait(), Changes{}
	for _, some := range made {
		changes.Include(slices.Collect(maps.Values(some))...)
	}
	return changes, err
}

// repair writes some items' differences. They are not checked beforehand if the source is a file, which says now
// what it said before, or if the sets were empty, and so have no reader who relies on them yet.
func (d *Drift) repair(ctx context.Context, items []*item, may func() error) (Changes, error) {
	x, changes := d.index, Changes{}
	if x.live == nil || d.Indexed == 0 {
		if err := x.planUnchecked(items).apply(ctx, changes, may); err != nil || x.live == nil {
			return changes, err
		}
	}
	return changes, x.settle(ctx, items, changes, may)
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
