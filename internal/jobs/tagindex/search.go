package tagindex

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// Limits on a search.
const (
	MaxQueryTags = 100
	MaxPage      = 1000
	MaxCount     = 1_000_000
	MaxFacets    = 1000
	// MaxLookups is how many members a search may read, or ask a set about: a few seconds of Redis's time, in short calls.
	MaxLookups = 10_000_000

	usualCount = 100
)

// Query asks for the items that have all of some tags, at least one of each group of others, and none of the rest.
type Query struct {
	All     []string   `json:"all,omitempty"`
	Any     [][]string `json:"any,omitempty" doc:"Groups of tags. An item needs one from each."`
	None    []string   `json:"none,omitempty"`
	Facets  []string   `json:"facets,omitempty" doc:"Prefixes of the tags to count among the matches."`
	CountTo int        `json:"count_to,omitempty" doc:"How far to count: 100 by default."`
	Limit   int        `json:"limit,omitempty" default:"50"`
	Cursor  string     `json:"cursor,omitempty" doc:"The next of the page before."`
}

// Found is a page of items.
type Found struct {
	Items  []keyname.Name    `json:"items"`
	Count  string            `json:"count" doc:"Of all pages: a number up to count_to, or that with a plus, as in 100+."`
	Facets map[string]string `json:"facets,omitempty" doc:"For each such tag that a match has, how many have it, written as count is."`
	Next   string            `json:"next,omitempty" doc:"The cursor of the next page. Present only if that page has items."`
}

// Search returns a page of a query. Paging through an unchanged index gives every item once.
func (x *Index) Search(ctx context.Context, q Query) (Found, error) {
	facets, err := x.facetTags(ctx, q)
	if err != nil {
		return Found{}, redisops.Explain(err)
	}
	found, err := x.search(ctx, q, facets, new(budget))
	return found, redisops.Explain(err)
}

func (x *Index) search(ctx context.Context, q Query, facets []string, spent *budget) (Found, error) {
	q.CountTo = cmp.Or(q.CountTo, usualCount)
	switch {
	case q.Limit < 1 || q.Limit > MaxPage:
		return Found{}, problem.Field("limit", "tagindex.bad_limit", MaxPage)
	case q.CountTo < 1 || q.CountTo > MaxCount:
		return Found{}, problem.Field("count_to", "tagindex.bad_count", MaxCount)
	}
	c, err := x.conditionOf(ctx, q)
	if err != nil {
		return Found{}, err
	}
	w := x.walk(c, spent)
	var found Found
	if found.Count, err = w.at.decode(q.Cursor); err != nil {
		return found, err
	}
	items, err := w.take(ctx, q.Limit)
	if err != nil {
		return found, err
	}
	found.Items = keyname.Convert[keyname.Name](items)
	next, ahead := w.at, 1
	if q.Cursor == "" {
		ahead = max(ahead, q.CountTo+1-len(items))
	}
	more, err := w.peek(ctx, ahead)
	if err != nil {
		return found, err
	}
	matches := slices.Concat(items, more)
	if q.Cursor == "" {
		found.Count = countUpTo(len(matches), q.CountTo)
	}
	if len(more) > 0 {
		found.Next = next.encode(found.Count)
	}
	if len(facets) == 0 {
		return found, nil
	}
	if q.Cursor != "" {
		if matches, err = x.walk(c, spent).peek(ctx, q.CountTo+1); err != nil {
			return found, err
		}
	}
	found.Facets, err = x.countFacets(ctx, c, matches, facets, q.CountTo, spent)
	return found, err
}

func countUpTo(n, most int) string {
	if n > most {
		return strconv.Itoa(most) + "+"
	}
	return strconv.Itoa(n)
}

// Typed reads tags that a person has separated with commas. A comma in a tag is written \,.
func Typed(text string) []string {
	tags, _ := Source{Separator: ","}.parse(nil, text)
	return tags
}

// AsTyped is the inverse of Typed.
func AsTyped(tags []string) string {
	escaped := make([]string, len(tags))
	for i, tag := range tags {
		escaped[i] = strings.ReplaceAll(tag, ",", `\,`)
	}
	return strings.Join(escaped, ", ")
}
