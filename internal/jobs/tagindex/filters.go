package tagindex

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"steward/internal/redisops"
)

// A Family is the tags that have one prefix up to a colon, such as size:. Those with none are a family too.
type Family struct {
	Prefix  string
	Filters []Filter
}

// A Filter is a tag to click.
type Filter struct {
	Tag    string
	Count  string // of the matches that it stands for; empty if that would be too much work
	Chosen bool
	// Toggled is the query with the tag, or without it if it is chosen.
	Toggled Query
}

func familyOf(tag string) string { return tag[:strings.IndexByte(tag, ':')+1] }

// IsEmpty reports whether the query has no tag that items must have.
func (q Query) IsEmpty() bool { return len(q.All)+len(slices.Concat(q.Any...)) == 0 }

// groupOf returns where the group is that has only tags of one family, or -1.
func (q Query) groupOf(family string) int {
	return slices.IndexFunc(q.Any, func(tags []string) bool {
		return family != "" && !slices.ContainsFunc(tags, func(tag string) bool { return familyOf(tag) != family })
	})
}

func (q Query) has(tag string) bool {
	return slices.Contains(q.All, tag) || slices.Contains(slices.Concat(q.Any...), tag)
}

// toggle makes the tags of one family alternatives, as shops do with sizes. Tags with no family narrow each other.
func (q Query) toggle(tag string) Query {
	without := func(tags []string) []string {
		return slices.DeleteFunc(slices.Clone(tags), func(other string) bool { return other == tag })
	}
	next := Query{All: without(q.All), None: without(q.None)}
	for _, tags := range q.Any {
		if rest := without(tags); len(rest) > 0 {
			next.Any = append(next.Any, rest)
		}
	}
	switch at := next.groupOf(familyOf(tag)); {
	case q.has(tag):
	case familyOf(tag) == "":
		next.All = append(next.All, tag)
	case at < 0:
		next.Any = append(next.Any, []string{tag})
	default:
		next.Any[at] = append(next.Any[at], tag)
	}
	return next
}

// Filters returns the largest tags by family, and those that the query has. A family's counts leave out what is chosen in that family.
func (x *Index) Filters(ctx context.Context, q Query) ([]Family, error) {
	const mostFamilies, mostInFamily = 8, 15
	tags, err := x.Tags(ctx, "", "", MaxListed)
	if err != nil {
		return nil, err
	}
	q.All = x.clean(q.All)
	q.Any = slices.Clone(q.Any)
	for i, tags := range q.Any {
		q.Any[i] = x.clean(tags)
	}
	slices.SortStableFunc(tags, func(a, b TagSize) int { return cmp.Compare(b.Items, a.Items) })
	var families []Family
	for _, t := range tags {
		tag := string(t.Tag)
		at := slices.IndexFunc(families, func(f Family) bool { return f.Prefix == familyOf(tag) })
		if at < 0 && (len(families) < mostFamilies || q.has(tag)) {
			at = len(families)
			families = append(families, Family{Prefix: familyOf(tag)})
		}
		if at >= 0 && (len(families[at].Filters) < mostInFamily || q.has(tag)) {
			families[at].Filters = append(families[at].Filters, Filter{Tag: tag, Count: strconv.FormatInt(t.Items, 10), Chosen: q.has(tag), Toggled: q.toggle(tag)})
		}
	}
	slices.SortFunc(families, func(a, b Family) int { return cmp.Compare(a.Prefix, b.Prefix) })
	spent := new(budget)
	spent.lookups.Store(MaxLookups * 19 / 20) // a page does without counts sooner than keep its reader waiting
	for i := range families {
		if err := x.countFilters(ctx, q, &families[i], spent); err != nil {
			return nil, redisops.Explain(err)
		}
	}
	return families, nil
}

func (x *Index) countFilters(ctx context.Context, q Query, f *Family, spent *budget) error {
	if at := q.groupOf(f.Prefix); at >= 0 {
		q.Any = slices.Delete(slices.Clone(q.Any), at, at+1)
	}
	if q.IsEmpty() {
		if len(q.None) > 0 { // the sizes of their sets would count what is left out
			f.setCounts(nil)
		}
		return nil
	}
	var tags []string
	for _, filter := range f.Filters {
		tags = append(tags, filter.Tag)
	}
	q.Limit, q.Cursor = 1, ""
	found, err := x.search(ctx, q, tags, spent)
	if err != nil && !errors.Is(err, errTooMuchWork) {
		return err
	}
	f.setCounts(found.Facets)
	if err == nil {
		f.Filters = slices.DeleteFunc(f.Filters, func(filter Filter) bool { return filter.Count == "" && !filter.Chosen })
	}
	return nil
}

func (f *Family) setCounts(counts map[string]string) {
	for i, filter := range f.Filters {
		f.Filters[i].Count = counts[filter.Tag]
	}
}
