package tagindex

import (
	"context"
	"slices"

	"steward/internal/problem"
	"steward/internal/redisops"
)

// ErrNoLiveSource is why an index that comes from a file cannot have single items refreshed.
var ErrNoLiveSource = problem.New(problem.Conflict, "tagindex.no_live_source")

// Refreshed is what a refresh did.
type Refreshed struct {
	Added      int64 `json:"added" public:"true" label:"common.added" doc:"Pairs of a tag and an item."`
	Removed    int64 `json:"removed" public:"true" label:"tagindex.removed"`
	Unreadable int64 `json:"unreadable,omitempty" public:"true" label:"tagindex.left_alone" doc:"Items left alone because their tags cannot be read."`
	Untagged   int64 `json:"untagged,omitempty" public:"true" label:"tagindex.untagged" doc:"Items that are in no set, since the source lacks them or gives them no tag."`
	Pending    bool  `json:"pending,omitempty" public:"true" doc:"Only the sets that Steward knows of have been asked. A run in the background scans for any other."`
}

// Refresh repairs some items without a rebuild. No set says which others hold
// an item, so it scans for the tag sets once and asks each of them.
func (x *Index) Refresh(ctx context.Context, ids []string) (Refreshed, error) {
	x, err := x.quiet(ctx)
	if err != nil {
		return Refreshed{}, err
	}
	tags, err := x.scanTags(ctx)
	if err != nil || len(ids) == 0 {
		return Refreshed{}, err
	}
	return x.refreshAmong(ctx, ids, tags)
}

// refreshKnown is Refresh without the scan.
func (x *Index) refreshKnown(ctx context.Context, id string) (Refreshed, error) {
	x, err := x.quiet(ctx)
	if err != nil {
		return Refreshed{}, err
	}
	known, err := x.service.known(ctx, x.saved)
	if err != nil {
		return Refreshed{}, err
	}
	r, err := x.refreshAmong(ctx, []string{id}, known.names)
	r.Pending = true
	return r, err
}

// refreshAmong asks the sets of some tags, and those that the source names.
func (x *Index) refreshAmong(ctx context.Context, ids, known []string) (r Refreshed, _ error) {
	if x.live == nil {
		return r, ErrNoLiveSource
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	readings, err := x.live.read(ctx, ids)
	if err != nil {
		return r, err
	}
	var wanted []string
	for _, reading := range readings {
		tags, _ := x.source.tags(nil, reading)
		wanted = append(wanted, tags...)
	}
	if err := x.remember(ctx, wanted); err != nil {
		return r, err
	}
	named, err := x.setsOf(ctx, slices.Compact(slices.Sorted(slices.Values(wanted))))
	if err != nil {
		return r, err
	}
	foreign := map[string]bool{}
	for _, s := range named {
		foreign[s.key[len(x.prefix):]] = s.size == redisops.NotASet
	}
	sets := x.keys(slices.Compact(slices.Sorted(slices.Values(append(wanted, known...)))))
	holds, err := x.client.Contain(ctx, sets, ids)
	if err != nil {
		return r, err
	}
	items := make([]*item, len(ids))
	for i, id := range ids {
		it := &item{id: id}
		for s, key := range sets {
			if holds[s][i] {
				it.pairs = append(it.pairs, pair{tag: key[len(x.prefix):], found: true, present: true})
			}
		}
		tags, hasSay := x.source.tags(nil, readings[i])
		switch {
		case hasSay && len(tags) == 0:
			r.Untagged++
		case !hasSay && !readings[i].keep:
			r.Unreadable++
		}
		for _, tag := range tags {
			if !foreign[tag] && !slices.ContainsFunc(it.pairs, func(p pair) bool { return p.tag == tag }) {
				it.pairs = append(it.pairs, pair{tag: tag})
			}
		}
		items[i] = it
	}
	changes := Changes{}
	err = x.settle(ctx, items, changes, redisops.Always)
	total := changes.Total()
	r.Added, r.Removed = total.Added, total.Removed
	return r, err
}

// Retag adds and removes an item's tags, in its hash and in the sets, and returns the tags that it has then.
// On one server that is a single step; on a cluster the hash changes first.
func (x *Index) Retag(ctx context.Context, id string, add, remove []string) ([]string, error) {
	if x.source.Type != Hashes {
		return nil, problem.New(problem.Conflict, "tagindex.cannot_tag")
	}
	add = x.clean(add)
	remove = x.clean(remove)
	if len(add)+len(remove) == 0 || len(add)+len(remove) > MaxTagsPerItem ||
		slices.ContainsFunc(add, func(tag string) bool { return len(tag) > MaxTagBytes || slices.Contains(remove, tag) }) {
		return nil, problem.Field("add", "tagindex.bad_retag", MaxTagsPerItem, MaxTagBytes)
	}
	change := redisops.Retag{Key: x.source.keys().key(id), ID: id, Field: x.source.Field}
	if kind, size, err := x.client.Collection(ctx, change.Key); err != nil {
		return nil, err
	} else if kind != "hash" || size == 0 {
		return nil, problem.New(problem.NotFound, "tagindex.no_hash", change.Key)
	}
	if sizes, err := x.client.SetSizes(ctx, x.keys(slices.Concat(add, remove))...); err != nil {
		return nil, err
	} else if slices.Contains(sizes, redisops.NotASet) {
		return nil, problem.New(problem.Conflict, "tagindex.tag_not_set")
	}
	if err := x.remember(ctx, add); err != nil {
		return nil, err
	}
	it := &item{id: id}
	if x.client.Sharded() {
		for _, tag := range slices.Concat(add, remove) {
			leaving := slices.Contains(remove, tag)
			it.pairs = append(it.pairs, pair{tag: tag, found: leaving, present: leaving})
		}
	} else {
		change.Join, change.Leave = x.keys(add), x.keys(remove)
	}
	if err := x.rewrite(ctx, &change, add, remove); err != nil {
		return nil, err
	}
	tags, _ := x.source.parse([]string{}, change.Now)
	if it.pairs == nil {
		return tags, nil
	}
	return tags, x.settle(ctx, []*item{it}, Changes{}, redisops.Always)
}

// rewrite makes a change against the item's present value, reading it again if someone else gets in between.
func (x *Index) rewrite(ctx context.Context, change *redisops.Retag, add, remove []string) error {
	for {
		values, err := x.client.Fields(ctx, []string{change.Key}, change.Field)
		if err != nil {
			return err
		}
		change.Was = values[0]
		if change.Now, err = x.source.edit(change.Was, add, remove); err != nil {
			return err
		}
		results, err := x.client.Retag(ctx, []redisops.Retag{*change}, ctx.Err)
		if err != nil || results[0] != nil {
			return err
		}
	}
}

// clean returns typed tags in the form that names their sets, without blanks or repeats.
func (x *Index) clean(typed []string) []string {
	var tags []string
	for _, text := range typed {
		if tag := x.source.tag(text); tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func (x *Index) keys(tags []string) []string { return keys{before: x.prefix}.all(tags) }
