package tagindex

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"steward/internal/problem"
	"steward/internal/redisops"
)

// facetTags returns the tags that begin with any of a query's prefixes: those that are known, and its own.
func (x *Index) facetTags(ctx context.Context, q Query) ([]string, error) {
	prefixes := q.Facets
	if len(prefixes) == 0 {
		return nil, nil
	}
	if len(prefixes) > MaxQueryTags {
		return nil, problem.Field("facets", "tagindex.too_many_tags", MaxQueryTags)
	}
	names, err := x.tagNames(ctx, time.Second)
	if err != nil {
		return nil, err
	}
	own := x.clean(slices.Concat(q.All, slices.Concat(q.Any...)))
	var tags []string
	for _, prefix := range prefixes {
		prefix = x.source.tag(prefix)
		tags = slices.Concat(tags, withPrefix(names, prefix), withPrefix(own, prefix))
	}
	slices.Sort(tags)
	if tags = slices.Compact(tags); len(tags) > MaxFacets {
		return nil, problem.Field("facets", "tagindex.too_many_facets", len(tags), MaxFacets)
	}
	return tags, nil
}

// A tally counts some sets among a condition's matches, each as far as most and one more.
type tally struct {
	*Index
	condition
	most   int
	spent  *budget
	sets   group
	counts []int
}

// countFacets is given the first matches, which are all there are unless they are more than most.
func (x *Index) countFacets(ctx context.Context, c condition, matches, tags []string, most int, spent *budget) (map[string]string, error) {
	sets, err := x.setsOf(ctx, tags)
	if err != nil {
		return nil, err
	}
	t := tally{Index: x, condition: c, most: most, spent: spent, sets: sets, counts: make([]int, len(sets))}
	var held []int  // positions in sets
	var least int64 // of the work, so that too much is refused before any is done
	for i, s := range sets {
		if s.size > 0 {
			held = append(held, i)
			least += min(s.size, int64(len(matches)))
		}
	}
	if least > MaxLookups {
		return nil, errTooMuchWork
	}
	if len(matches) <= most {
		err = t.amongAll(ctx, held, matches)
	} else {
		err = t.amongMany(ctx, held, matches[:min(len(matches), usualCount)])
	}
	if err != nil {
		return nil, err
	}
	facets := map[string]string{}
	for i, count := range t.counts {
		if count > 0 {
			facets[tags[i]] = countUpTo(count, most)
		}
	}
	return facets, nil
}

// each counts some of the sets, a few at a time. Those for which it is given no matches walk their own members.
func (t tally) each(ctx context.Context, which []int, matches func(set) []string) error {
	counters, ctx := errgroup.WithContext(ctx)
	counters.SetLimit(redisops.Connections)
	for _, i := range which {
		counters.Go(func() (err error) {
			var found []string
			own := group{t.sets[i]}
			if among := matches(t.sets[i]); among != nil {
				found, err = condition{groups: []group{own}}.filter(ctx, t.client, among, t.spent)
			} else {
				found, err = t.walk(t.and(own), t.spent).peek(ctx, t.most+1)
			}
			t.counts[i] = len(found)
			return err
		})
	}
	return counters.Wait()
}

// amongAll asks each set about all the matches, unless it is so small that walking it is less work.
func (t tally) amongAll(ctx context.Context, which []int, matches []string) error {
	if len(matches) == 0 {
		return nil
	}
	return t.each(ctx, which, func(s set) []string {
		if s.size*int64(1+len(t.groups)) < int64(len(matches)) {
			return nil
		}
		return matches
	})
}

// amongMany lets each set that is common in a sample walk until it has enough. The others may have to be walked to
// their ends, as the sizes that a query has ruled out do. If that is more work than finding every match once, it does that.
func (t tally) amongMany(ctx context.Context, which []int, sample []string) error {
	if err := t.each(ctx, which, func(set) []string { return sample }); err != nil {
		return err
	}
	var common, rare []int
	var walks int64
	driver := t.groups[0].size()
	for _, i := range which {
		if t.counts[i] > 0 {
			common = append(common, i)
		} else {
			rare = append(rare, i)
			walks += min(t.sets[i].size, driver)
		}
	}
	byWalking := func(set) []string { return nil }
	if walks <= driver {
		return t.each(ctx, which, byWalking)
	}
	matches, err := t.walk(t.condition, t.spent).peek(ctx, int(driver)+1)
	if err != nil {
		return err
	}
	if err := t.amongAll(ctx, rare, matches); err != nil {
		return err
	}
	return t.each(ctx, common, byWalking)
}
