package tagindex

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// Survey is what a comparison found.
type Survey struct {
	Items    int64 `json:"items" doc:"In the source, with at least one tag."`
	Tags     int64 `json:"tags"`
	Pairs    int64 `json:"pairs"`
	Indexed  int64 `json:"indexed" doc:"Pairs in the sets when they were compared."`
	ToAdd    int64 `json:"to_add"`
	ToRemove int64 `json:"to_remove"`

	Unreadable      int64          `json:"unreadable,omitempty" doc:"Items left alone because their tags cannot be read."`
	UnreadableItems []keyname.Name `json:"unreadable_items,omitempty"`
	Foreign         int64          `json:"foreign,omitempty" doc:"Keys under the prefix that are not sets, and were left alone."`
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
	items, tags []string
	differences []difference // sorted, so an item's are together
}

// A difference is an item's number, a tag's number, and in the lowest bit whether the set has the item.
type difference uint64

func differ(item, tag uint32, present bool) difference {
	d := difference(item)<<32 | difference(tag)<<1
	if present {
		d |= 1
	}
	return d
}

func (d difference) item() uint32  { return uint32(d >> 32) }
func (d difference) tag() uint32   { return uint32(d) >> 1 }
func (d difference) present() bool { return d&1 == 1 }

// numbering gives names small numbers, so that a pair takes four bytes.
type numbering struct {
	numbers map[string]uint32
	names   []string
}

func (n *numbering) of(name string) uint32 {
	number, known := n.numbers[name]
	if !known {
		number, name = uint32(len(n.names)), strings.Clone(name)
		n.numbers[name], n.names = number, append(n.names, name)
	}
	return number
}

// comparison holds both sides, as the items of each tag.
type comparison struct {
	items, tags      numbering
	indexed, sourced [][]uint32
	foreign          map[uint32]bool // tags whose key is not a set
	kept             []bool          // items to leave alone
}

func (c *comparison) tag(name string) uint32 {
	number := c.tags.of(name)
	if int(number) == len(c.indexed) {
		c.indexed, c.sourced = append(c.indexed, nil), append(c.sourced, nil)
	}
	return number
}

// UnreadableSource is the lasting failure to read a source, as opposed to the sets.
type UnreadableSource struct{ error }

// Stage is which side a comparison is reading: 0 and then 1.
type Stage int

const (
	readingSets Stage = iota
	readingSource
)

func (s Stage) String() string { return [...]string{"the tag sets", "the source"}[s] }

// Compare reads the sets and then the source. In that order, whatever the shop
// writes meanwhile can only look like drift, and is checked again before it is repaired.
func (x *Index) Compare(ctx context.Context, progress func(stage Stage, done, total int64)) (*Drift, error) {
	c := &comparison{items: numbering{numbers: map[string]uint32{}}, tags: numbering{numbers: map[string]uint32{}}, foreign: map[uint32]bool{}}
	d := &Drift{index: x, Planned: Changes{}}
	if err := x.client.Steadily(ctx, func(nodes redisops.Nodes) error { return d.readSets(ctx, c, nodes, progress) }); err != nil {
		return nil, err
	}
	var tags []string
	var read int64
	expected := int64(len(c.items.names))
	err := x.reader.readAll(ctx, c.items.names, func(id string, r reading) {
		if read++; read%8192 == 0 {
			progress(readingSource, read, expected)
		}
		var ok bool
		if tags, ok = x.source.tags(tags, r); ok && len(tags) == 0 {
			return
		}
		item := c.items.of(id)
		if !ok {
			d.leaveAlone(c, item, r)
			return
		}
		for _, name := range tags {
			tag := c.tag(name)
			c.sourced[tag] = append(c.sourced[tag], item)
		}
	})
	if err = redisops.Explain(err); problem.Lasting(err) {
		return nil, UnreadableSource{err}
	} else if err != nil {
		return nil, err
	}
	if d.Unreadable > 0 && !slices.ContainsFunc(c.sourced, func(items []uint32) bool { return len(items) > 0 }) {
		return nil, UnreadableSource{problem.New(problem.Invalid, "No item's tags can be read. Check the format against the item %s.", d.UnreadableItems[0])}
	}
	d.items, d.tags, c.items.numbers = c.items.names, c.tags.names, nil
	d.subtract(c)
	return d, nil
}

func (d *Drift) readSets(ctx context.Context, c *comparison, nodes redisops.Nodes, progress func(Stage, int64, int64)) error {
	progress(readingSets, 0, 0)
	keys, sizes, err := d.index.sets(ctx, nodes)
	if err != nil {
		return err
	}
	var done, total int64
	for i, key := range keys { // the keys are distinct, so tag i is key i
		if c.tag(key[len(d.index.prefix):]); sizes[i] != redisops.NotASet {
			c.indexed[i], total = make([]uint32, 0, sizes[i]), total+sizes[i]
		} else if c.foreign[uint32(i)], d.Foreign = true, d.Foreign+1; d.Foreign <= examples {
			d.ForeignKeys = append(d.ForeignKeys, keyname.Name(key))
		}
	}
	return d.index.client.ReadSets(ctx, keys, sizes, func(set int, members []string) {
		for _, id := range members {
			c.indexed[set] = append(c.indexed[set], c.items.of(id))
		}
		done += int64(len(members))
		progress(readingSets, done, total)
	})
}

func (d *Drift) leaveAlone(c *comparison, item uint32, r reading) {
	if missing := int(item) + 1 - len(c.kept); missing > 0 {
		c.kept = append(c.kept, make([]bool, missing)...)
	}
	if !r.keep && !c.kept[item] {
		if d.Unreadable++; d.Unreadable <= examples {
			d.UnreadableItems = append(d.UnreadableItems, keyname.Name(c.items.names[item]))
		}
	}
	c.kept[item] = true
}

// subtract finds the differences in one pass over each side. Either side may list an item twice.
func (d *Drift) subtract(c *comparison) {
	// An item's stamps say for which tag, plus one, it was last seen on each side.
	type stamps struct{ indexed, sourced uint32 }
	seen := make([]stamps, len(d.items))
	kept, counted := make([]bool, len(d.items)), make([]bool, len(d.items))
	copy(kept, c.kept)
	var sizes []TagSize
	for t, name := range d.tags {
		tag, stamp, size, change := uint32(t), uint32(t)+1, int64(0), Change{}
		inSource := func(item uint32) {
			if seen[item].sourced, size = stamp, size+1; !counted[item] {
				counted[item], d.Items = true, d.Items+1
			}
		}
		indexed := c.indexed[t][:0]
		for _, item := range c.indexed[t] {
			if seen[item].indexed != stamp {
				seen[item].indexed, indexed = stamp, append(indexed, item)
			}
		}
		for _, item := range c.sourced[t] {
			if kept[item] || seen[item].sourced == stamp {
				continue
			}
			if inSource(item); seen[item].indexed != stamp && !c.foreign[tag] {
				d.differences, change.Added = append(d.differences, differ(item, tag, false)), change.Added+1
			}
		}
		for _, item := range indexed {
			if kept[item] {
				inSource(item)
			} else if seen[item].sourced != stamp {
				d.differences, change.Removed = append(d.differences, differ(item, tag, true)), change.Removed+1
			}
		}
		d.Indexed, d.Pairs, d.ToAdd, d.ToRemove = d.Indexed+int64(len(indexed)), d.Pairs+size, d.ToAdd+change.Added, d.ToRemove+change.Removed
		if d.Planned.add(name, change); size > 0 {
			sizes = append(sizes, TagSize{keyname.Name(name), size})
		}
		c.indexed[t], c.sourced[t] = nil, nil
	}
	slices.Sort(d.differences)
	d.describeTags(sizes)
}

func (s *Survey) describeTags(sizes []TagSize) {
	slices.SortFunc(sizes, func(a, b TagSize) int { return cmp.Or(cmp.Compare(b.Items, a.Items), cmp.Compare(a.Tag, b.Tag)) })
	s.Tags, s.Largest = int64(len(sizes)), slices.Clone(sizes[:min(10, len(sizes))])
	spellings := map[string][]keyname.Name{}
	for _, size := range sizes {
		folded := strings.ToLower(string(size.Tag))
		spellings[folded] = append(spellings[folded], size.Tag)
	}
	for _, size := range sizes {
		if twins := spellings[strings.ToLower(string(size.Tag))]; len(twins) > 1 && twins[0] == size.Tag && len(s.CaseTwins) < examples {
			s.CaseTwins = append(s.CaseTwins, twins)
		}
	}
}
