package tagindex

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// Survey is what a comparison found.
type Survey struct {
	Items     int64 `json:"items" public:"true" doc:"In the source, with at least one tag."`
	Tags      int64 `json:"tags" public:"true"`
	Pairs     int64 `json:"pairs" public:"true"`
	Indexed   int64 `json:"indexed" public:"true" doc:"Pairs in the sets when they were compared."`
	ToAdd     int64 `json:"to_add" public:"true"`
	ToRemove  int64 `json:"to_remove" public:"true"`
	Unrelated bool  `json:"unrelated,omitempty" public:"true" doc:"The sets hold items, and the source has none of them."`

	Unreadable      int64          `json:"unreadable,omitempty" public:"true" doc:"Items left alone because their tags cannot be read."`
	UnreadableItems []keyname.Name `json:"unreadable_items,omitempty"`
	Foreign         int64          `json:"foreign,omitempty" public:"true" doc:"Keys under the prefix that are not sets, and were left alone."`
	ForeignKeys     []keyname.Name `json:"foreign_keys,omitempty"`

	Largest   []TagSize        `json:"largest,omitempty"`
	CaseTwins [][]keyname.Name `json:"case_twins,omitempty" doc:"Tags that differ only by letter case."`
}

// TagSize is a tag and how many items the source gives it.
type TagSize struct {
	Tag   keyname.Name `json:"tag"`
	Items int64        `json:"items"`
}

const examples = 20

// Drift is how the sets differ from the source.
type Drift struct {
	Survey
	// Planned is the differences by tag.
	Planned Changes

	index       *Index
	servers     string // the identity of the masters whose sets were read
	items       numbering
	tags        []string
	differences []difference // sorted, so an item's are together
}

// A difference is an item's number, a tag's number, and in the lowest bit whether the set has the item.
type difference uint64

func (d difference) item() uint32  { return uint32(d >> 32) }
func (d difference) tag() uint32   { return uint32(d) >> 1 }
func (d difference) present() bool { return d&1 == 1 }

// comparison holds both sides, as the items of each tag.
type comparison struct {
	items, tags      numbering
	indexed, sourced [][]uint32
	foreign          map[uint32]bool // tags whose key is not a set
	kept             []bool          // items to leave alone
	untagged         []uint32        // items that the source has, with no tags
	parsed           []string        // room for one item's tags
}

func (c *comparison) tag(name string) uint32 {
	number := c.tags.of(name)
	if int(number) == len(c.indexed) {
		c.indexed = append(c.indexed, nil)
		c.sourced = append(c.sourced, nil)
	}
	return number
}

// UnreadableSource is the lasting failure to read a source, as opposed to the sets.
type UnreadableSource struct{ error }

// Compare reads the sets and the source. Whatever the shop writes meanwhile
// can only look like drift, and is checked again before it is repaired.
func (x *Index) Compare(ctx context.Context, progress func(fraction float64, pairs int64)) (*Drift, error) {
	c := &comparison{foreign: map[uint32]bool{}}
	d := &Drift{index: x, Planned: Changes{}}
	var fraction float64
	var read, reported int64
	count := func(pairs int) {
		read += int64(pairs)
		if read > reported+20_000 {
			reported = read
			progress(fraction, read)
		}
	}
	emit := func(id string, r reading) { count(d.takeItem(c, id, r)) }

	err := x.client.Steadily(ctx, func(nodes redisops.Nodes) error {
		d.servers = nodes.Identity()
		keys, err := x.scan(ctx, nodes, func(scanned float64) { fraction = scanned / 2 }, emit)
		if err != nil {
			return err
		}
		sizes, err := x.client.SetSizes(ctx, keys...)
		if err != nil {
			return err
		}
		tags, total := d.takeSets(c, keys, sizes)
		return x.client.ReadSets(ctx, keys, sizes, func(set int, members []string) {
			c.indexed[tags[set]] = c.items.appendAll(c.indexed[tags[set]], members)
			fraction += float64(len(members)) / float64(total) / 2
			count(len(members))
		})
	})
	if err != nil {
		return nil, fmt.Errorf("read the tag sets: %w", err)
	}
	if x.whole != nil {
		if err := redisops.Explain(x.whole.readAll(ctx, &c.items, emit)); problem.Lasting(err) {
			return nil, UnreadableSource{err}
		} else if err != nil {
			return nil, fmt.Errorf("read the source: %w", err)
		}
	}
	if d.Unreadable > 0 && !slices.ContainsFunc(c.sourced, func(items []uint32) bool { return len(items) > 0 }) {
		return nil, UnreadableSource{problem.New(problem.Invalid, "tagindex.all_unreadable", d.UnreadableItems[0])}
	}
	d.items = c.items // a copy, so that the rest of the comparison can be freed
	d.Unrelated = x.source.Type != Prune && c.unrelated()
	d.subtract(c)
	return d, x.rememberScan(ctx, d.tags)
}

// unrelated reports whether the sets hold items, none of which the source mentions.
func (c *comparison) unrelated() bool {
	mentioned := make([]bool, c.items.count())
	copy(mentioned, c.kept)
	for _, items := range append([][]uint32{c.untagged}, c.sourced...) {
		for _, item := range items {
			mentioned[item] = true
		}
	}
	held := false
	for _, items := range c.indexed {
		for _, item := range items {
			if mentioned[item] {
				return false
			}
			held = true
		}
	}
	return held
}

// takeItem notes what the source says of an item, and returns how many pairs that is.
func (d *Drift) takeItem(c *comparison, id string, r reading) int {
	var ok bool
	if c.parsed, ok = d.index.source.tags(c.parsed, r); !ok {
		d.leaveAlone(c, c.items.of(id), r)
	} else if len(c.parsed) > 0 {
		item := c.items.of(id)
		for _, name := range c.parsed {
			tag := c.tag(name)
			c.sourced[tag] = append(c.sourced[tag], item)
		}
	} else {
		c.untagged = append(c.untagged, c.items.of(id))
	}
	return len(c.parsed)
}

// takeSets makes room for the sets' members, and returns each key's tag and the members in all.
func (d *Drift) takeSets(c *comparison, keys []string, sizes []int64) (tags []uint32, total int64) {
	for i, key := range keys {
		tag := c.tag(key[len(d.index.prefix):])
		tags = append(tags, tag)
		if sizes[i] != redisops.NotASet {
			c.indexed[tag] = make([]uint32, 0, sizes[i])
			total += sizes[i]
			continue
		}
		c.foreign[tag] = true
		d.Foreign++
		if d.Foreign <= examples {
			d.ForeignKeys = append(d.ForeignKeys, keyname.Name(key))
		}
	}
	return tags, total
}

func (d *Drift) leaveAlone(c *comparison, item uint32, r reading) {
	if missing := int(item) + 1 - len(c.kept); missing > 0 {
		c.kept = append(c.kept, make([]bool, missing)...)
	}
	if !r.keep && !c.kept[item] {
		d.Unreadable++
		if d.Unreadable <= examples {
			d.UnreadableItems = append(d.UnreadableItems, keyname.Name(c.items.name(item)))
		}
	}
	c.kept[item] = true
}

// subtract leaves on each side only what the other lacks, in one pass over each. Either side may list an item twice.
func (d *Drift) subtract(c *comparison) {
	// An item's stamps say for which tag, plus one, it was last seen on each side.
	type stamps struct{ indexed, sourced uint32 }
	seen := make([]stamps, d.items.count())
	kept, counted := make([]bool, d.items.count()), make([]bool, d.items.count())
	copy(kept, c.kept)
	var sizes []TagSize
	for t := range c.tags.count() {
		name, stamp, size, foreign := c.tags.name(uint32(t)), uint32(t)+1, int64(0), c.foreign[uint32(t)]
		inSource := func(item uint32) {
			seen[item].sourced = stamp
			size++
			if !counted[item] {
				counted[item] = true
				d.Items++
			}
		}
		indexed, missing, stale := c.indexed[t][:0], c.sourced[t][:0], c.indexed[t][:0]
		for _, item := range c.indexed[t] {
			if seen[item].indexed != stamp {
				seen[item].indexed = stamp
				indexed = append(indexed, item)
			}
		}
		for _, item := range c.sourced[t] {
			if kept[item] || seen[item].sourced == stamp {
				continue
			}
			inSource(item)
			if seen[item].indexed != stamp && !foreign {
				missing = append(missing, item)
			}
		}
		for _, item := range indexed {
			if kept[item] {
				inSource(item)
			} else if seen[item].sourced != stamp {
				stale = append(stale, item)
			}
		}
		change := Change{Added: int64(len(missing)), Removed: int64(len(stale))}
		d.Indexed += int64(len(indexed))
		d.Pairs += size
		d.ToAdd += change.Added
		d.ToRemove += change.Removed
		d.Planned.add(name, change)
		if size > 0 {
			sizes = append(sizes, TagSize{keyname.Name(name), size})
		}
		d.tags = append(d.tags, name)
		c.indexed[t] = stale
		c.sourced[t] = missing
	}
	d.sortByItem(c.sourced, c.indexed)
	d.describeTags(sizes)
}

// sortByItem makes the differences from each tag's missing and stale items, by a counting sort.
func (d *Drift) sortByItem(missing, stale [][]uint32) {
	next := make([]uint32, d.items.count()+1)
	for _, items := range slices.Concat(missing, stale) {
		for _, item := range items {
			next[item+1]++
		}
	}
	for item := range d.items.count() {
		next[item+1] += next[item]
	}
	d.differences = make([]difference, d.ToAdd+d.ToRemove)
	for present, side := range [][][]uint32{missing, stale} {
		for tag, items := range side {
			for _, item := range items {
				d.differences[next[item]] = difference(item)<<32 | difference(tag<<1|present)
				next[item]++
			}
		}
	}
}

func (s *Survey) describeTags(sizes []TagSize) {
	slices.SortFunc(sizes, func(a, b TagSize) int { return cmp.Or(cmp.Compare(b.Items, a.Items), cmp.Compare(a.Tag, b.Tag)) })
	s.Tags, s.Largest = int64(len(sizes)), slices.Clone(sizes[:min(10, len(sizes))])
	spellings := map[string][]keyname.Name{}
	for _, size := range sizes {
		folded := foldCase(string(size.Tag))
		spellings[folded] = append(spellings[folded], size.Tag)
	}
	for _, size := range sizes {
		if twins := spellings[foldCase(string(size.Tag))]; len(twins) > 1 && twins[0] == size.Tag && len(s.CaseTwins) < examples {
			s.CaseTwins = append(s.CaseTwins, twins)
		}
	}
}
