package tagindex

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// A set is a tag's key, and its size.
type set struct {
	key  string
	size int64
}

// A group is some sets, of which an item must be in one or in none.
type group []set

func (g group) keys() []string {
	keys := make([]string, len(g))
	for i, s := range g {
		keys[i] = s.key
	}
	return keys
}

func (g group) size() (total int64) {
	for _, s := range g {
		total += s.size
	}
	return total
}

// A condition is a query in terms of sets. A tag that is required is a group of one.
type condition struct {
	groups []group // the smallest first
	none   group
}

// and returns the condition with more groups.
func (c condition) and(groups ...group) condition {
	c.groups = slices.Concat(c.groups, groups)
	slices.SortStableFunc(c.groups, func(a, b group) int { return cmp.Compare(a.size(), b.size()) })
	return c
}

func (x *Index) conditionOf(ctx context.Context, q Query) (condition, error) {
	var groups [][]string
	for _, tag := range x.clean(q.All) {
		groups = append(groups, []string{tag})
	}
	for _, typed := range q.Any {
		if tags := x.clean(typed); len(tags) > 0 {
			groups = append(groups, tags)
		}
	}
	tags := append(slices.Concat(groups...), x.clean(q.None)...)
	switch {
	case len(groups) == 0:
		return condition{}, problem.Field("all", "tagindex.no_tags")
	case len(tags) > MaxQueryTags:
		return condition{}, problem.Field("all", "tagindex.too_many_tags", MaxQueryTags)
	}
	sets, err := x.setsOf(ctx, tags)
	if err != nil {
		return condition{}, err
	}
	for i, s := range sets {
		if s.size == redisops.NotASet {
			return condition{}, problem.New(problem.Conflict, "tagindex.not_a_set", keyname.Name(s.key))
		}
		if s.size == 0 && strings.Contains(tags[i], ",") {
			return condition{}, problem.Field("all", "tagindex.comma_in_tag", tags[i])
		}
	}
	var c condition
	for _, tags := range groups {
		c = c.and(sets[:len(tags)])
		sets = sets[len(tags):]
	}
	c.none = sets
	return c, nil
}

func (x *Index) setsOf(ctx context.Context, tags []string) (group, error) {
	keys := x.keys(tags)
	sizes, err := x.client.SetSizes(ctx, keys...)
	if err != nil {
		return nil, err
	}
	sets := make(group, len(keys))
	for i, key := range keys {
		sets[i] = set{key, sizes[i]}
	}
	return sets, nil
}

// command returns the one set command that does all of a condition, if there is one and the sets are small.
func (c condition) command() (redisops.SetCommand, []string) {
	all := append(slices.Concat(c.groups...), c.none...)
	required := len(all) - len(c.none)
	switch {
	case all.size() > redisops.SmallSet:
		return "", nil
	case len(c.none) == 0 && required == len(c.groups):
		return redisops.Intersection, all.keys()
	case len(c.none) == 0 && len(c.groups) == 1:
		return redisops.Union, all.keys()
	case required == 1:
		return redisops.Difference, all.keys()
	}
	return "", nil
}

// filter returns those of some items that meet the condition. Each group is asked only about what the smaller ones have left.
func (c condition) filter(ctx context.Context, client *redisops.Client, items []string, spent *budget) ([]string, error) {
	for i, g := range append(slices.Clip(c.groups), c.none) {
		if len(items) == 0 || len(g) == 0 {
			break
		}
		if err := spent.add(len(g) * len(items)); err != nil {
			return nil, err
		}
		holds, err := client.Contain(ctx, g.keys(), items)
		if err != nil {
			return nil, err
		}
		wanted := i < len(c.groups)
		var kept []string
		for j, item := range items {
			if slices.ContainsFunc(holds, func(has []bool) bool { return has[j] }) == wanted {
				kept = append(kept, item)
			}
		}
		items = kept
	}
	return items, nil
}

// A budget counts the lookups of one request.
type budget struct{ lookups atomic.Int64 }

var errTooMuchWork = problem.New(problem.TooLarge, "tagindex.too_much_work", MaxLookups)

// add is called before the work.
func (b *budget) add(lookups int) error {
	if b.lookups.Add(int64(lookups)) > MaxLookups {
		return errTooMuchWork
	}
	return nil
}
