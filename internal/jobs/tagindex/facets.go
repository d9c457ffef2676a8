package tagindex

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"steward/internal/problem"
	"steward/internal/redisops"
)

// facetTags returns the tags that begin with any of some prefixes.
func (x *Index) facetTags(ctx context.Context, prefixes []string) ([]string, error) {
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
	var tags []string
	for _, prefix := range prefixes {
		tags = append(tags, withPrefix(names, x.source.tag(prefix))...)
	}
	slices.Sort(tags)
	if tags = slices.Compact(tags); len(tags) > MaxFacets {
		return nil, problem.Field("facets", "tagindex.too_many_facets", len(tags), MaxFacets)
	}
	return tags, nil
}

// countFacets counts each tag among a condition's matches, which are all there unless they are more than most.
func (x *Index) countFacets(ctx context.Context, c condition, matches, tags []string, most int, spent *budget) (map[string]string, error) {
	sets, err := x.setsOf(ctx, tags)
	if err != nil {
		return nil, err
	}
	whole := len(matches) <= most
	var least int64 // of the work, so that too much is refused before any is done
	for _, s := range sets {
		least += max(min(s.size, int64(len(matches))), 0)
	}
	if least > MaxLookups {
		return nil, errTooMuchWork
	}
	counts := make([]int, len(sets))
	counters, ctx := errgroup.WithContext(ctx)
	counters.SetLimit(redisops.Connections)
	for i, s := range sets {
		if s.size <= 0 {
			continue
		}
		counters.Go(func() (err error) {
			var found []string
			if whole && int64(len(matches)) <= s.size*int64(1+len(c.groups)) {
				found, err = condition{groups: []group{{s}}}.filter(ctx, x.client, matches, spent)
			} else {
				found, err = x.walk(c.and(group{s}), spent).peek(ctx, most+1)
			}
			counts[i] = len(found)
			return err
		})
	}
	if err := counters.Wait(); err != nil {
		return nil, err
	}
	facets := map[string]string{}
	for i, count := range counts {
		if count > 0 {
			facets[tags[i]] = countUpTo(count, most)
		}
	}
	return facets, nil
}
