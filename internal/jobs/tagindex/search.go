package tagindex

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// Limits on a search.
const (
	MaxQueryTags = 100
	MaxPage      = 1000
	countCap     = 100
	largestPart  = redisops.SmallSet / 2
)

// Query asks for the items that have all of some tags, any of others, and none of the rest.
type Query struct {
	All, Any, None []string
	Limit          int
	Cursor         string // the Next of the previous page
}

// Found is a page of items.
type Found struct {
	Items []keyname.Name `json:"items"`
	Count string         `json:"count" doc:"Of all pages: a number up to 100, or 100+."`
	Next  string         `json:"next,omitempty" doc:"The cursor of the next page. Present only if that page has items."`
}

// Search returns a page of a query. Paging through an unchanged index gives every item once.
func (x *Index) Search(ctx context.Context, q Query) (Found, error) {
	all, anyOf, none := x.keys(x.clean(q.All)), x.keys(x.clean(q.Any)), x.keys(x.clean(q.None))
	switch {
	case len(all)+len(anyOf) == 0:
		return Found{}, problem.Field("all", "tagindex.no_tags")
	case len(all)+len(anyOf)+len(none) > MaxQueryTags:
		return Found{}, problem.Field("all", "tagindex.too_many_tags", MaxQueryTags)
	case q.Limit < 1 || q.Limit > MaxPage:
		return Found{}, problem.Field("limit", "tagindex.bad_limit", MaxPage)
	}
	s, err := x.newSearch(ctx, all, anyOf, none)
	if err != nil {
		return Found{}, err
	}
	count, err := s.at.decode(q.Cursor)
	if err != nil {
		return Found{}, err
	}
	items, err := s.take(ctx, q.Limit)
	if err != nil {
		return Found{}, err
	}
	next, ahead := s.at, 1
	if q.Cursor == "" {
		ahead = max(ahead, countCap+1-len(items))
	}
	s.peeking = true
	more, err := s.take(ctx, ahead)
	if q.Cursor == "" {
		count = len(items) + len(more)
	}
	found := Found{Items: keyname.Convert[keyname.Name](items), Count: strconv.Itoa(count)}
	if count > countCap {
		found.Count = strconv.Itoa(countCap) + "+"
	}
	if len(more) > 0 {
		found.Next = next.encode(count)
	}
	return found, redisops.Explain(err)
}

// A search walks one set after another, and asks the other sets about what it finds. SINTER
// on large sets would hold the server for as long as it took, whatever LIMIT it was given.
type search struct {
	client  *redisops.Client
	legs    []leg
	at      place
	peeking bool // the place will not be handed out
}

// A leg is one set to walk, and what its members must also satisfy.
type leg struct {
	key              string
	size             int64
	all, anyOf, none []string
	// Where all the sets are small and on one server, a set command on these keys does the whole leg.
	command redisops.SetCommand
	keys    []string
}

func (x *Index) newSearch(ctx context.Context, all, anyOf, none []string) (*search, error) {
	keys := slices.Concat(all, anyOf, none)
	sizes, err := x.client.SetSizes(ctx, keys...)
	if err != nil {
		return nil, err
	}
	size, total := map[string]int64{}, int64(0)
	for i, key := range keys {
		if sizes[i] == redisops.NotASet {
			return nil, problem.New(problem.Conflict, "tagindex.not_a_set", keyname.Name(key))
		}
		if tag := key[len(x.prefix):]; sizes[i] == 0 && strings.Contains(tag, ",") {
			return nil, problem.Field("all", "tagindex.comma_in_tag", tag)
		}
		size[key] = sizes[i]
		total += sizes[i]
	}
	s := &search{client: x.client}
	slices.SortStableFunc(all, func(a, b string) int { return cmp.Compare(size[a], size[b]) })
	var union int64
	for _, key := range anyOf {
		union += size[key]
	}
	small := total <= redisops.SmallSet && !x.client.Sharded()
	switch {
	case small && len(anyOf)+len(none) == 0:
		s.legs = []leg{{command: redisops.Intersection, keys: all}}
	case small && len(all)+len(none) == 0:
		s.legs = []leg{{command: redisops.Union, keys: anyOf}}
	case small && len(all)+len(anyOf) == 1:
		s.legs = []leg{{command: redisops.Difference, keys: keys}}
	case len(all) > 0 && (len(anyOf) == 0 || size[all[0]] <= union):
		s.legs = []leg{{key: all[0], size: size[all[0]], all: all[1:], anyOf: anyOf, none: none}}
	default:
		for i, key := range anyOf { // an item that is in an earlier set has been given already
			s.legs = append(s.legs, leg{key: key, size: size[key], all: all, none: slices.Concat(none, anyOf[:i])})
		}
	}
	return s, nil
}

// take returns up to n more items.
func (s *search) take(ctx context.Context, n int) ([]string, error) {
	var items []string
	for count := min(n+8, largestPart); len(items) < n; {
		need := n - len(items)
		if len(s.at.spare) > 0 {
			taken := min(need, len(s.at.spare))
			items = append(items, s.at.spare[:taken]...)
			s.at.spare = s.at.spare[taken:]
			continue
		}
		if s.at.leg >= len(s.legs) {
			break
		}
		matches, next, err := s.legs[s.at.leg].read(ctx, s.client, s.at.cursor, count)
		if err != nil {
			return nil, err
		}
		const mostSpare = 24
		switch whole := s.at.cursor == "" && next.Done(); {
		case whole: // sorted, so the last item given marks the place
			slices.Sort(matches)
			matches = slices.DeleteFunc(matches, func(id string) bool { return s.at.after != nil && id <= *s.at.after })
			if len(matches) > need {
				s.at.after = &matches[need-1]
				return append(items, matches[:need]...), nil
			}
		case len(matches) > need+mostSpare && count > 1 && !s.peeking: // too many to carry in a cursor
			count = max(count*need/len(matches), 1)
			continue
		default: // ask for what should yield the rest, and a few more
			count = min(count*(max(need-len(matches), 0)+8)/(len(matches)+1)+1, largestPart)
		}
		s.at.spare, s.at.cursor = matches, next
		if next.Done() {
			s.at = place{leg: s.at.leg + 1, spare: matches}
		}
	}
	return items, nil
}

// read returns the matches in the next part of a leg.
func (l leg) read(ctx context.Context, client *redisops.Client, from redisops.Cursor, count int) ([]string, redisops.Cursor, error) {
	if l.command != "" {
		members, err := client.Combine(ctx, l.command, l.keys)
		return members, "0", err
	}
	if l.size <= largestPart && from == "" {
		count = redisops.SmallSet
	}
	page, err := client.ScanSet(ctx, l.key, from, count)
	if err != nil || len(page.Names) == 0 {
		return nil, page.Next, err
	}
	holds, err := client.Contain(ctx, slices.Concat(l.all, l.anyOf, l.none), page.Names)
	if err != nil {
		return nil, "", err
	}
	var matches []string
	for i, id := range page.Names {
		has := func(set []bool) bool { return set[i] }
		lacks := func(set []bool) bool { return !set[i] }
		anyOf, none := holds[len(l.all):len(l.all)+len(l.anyOf)], holds[len(l.all)+len(l.anyOf):]
		if !slices.ContainsFunc(holds[:len(l.all)], lacks) && (len(anyOf) == 0 || slices.ContainsFunc(anyOf, has)) && !slices.ContainsFunc(none, has) {
			matches = append(matches, id)
		}
	}
	return matches, page.Next, nil
}

// A place is where a search stands. It carries the matches that did not fit on the
// page, because reading a part again need not end where it did the first time.
type place struct {
	leg    int
	cursor redisops.Cursor
	after  *string // in a leg that is read whole
	spare  []string
}

func (p place) encode(count int) string {
	data := pack.String(pack.Int(pack.Int(nil, int64(count)), int64(p.leg)), string(p.cursor))
	if p.after != nil {
		data = pack.String(pack.Int(data, 1), *p.after)
	} else {
		data = pack.Int(data, 0)
	}
	return base64.RawURLEncoding.EncodeToString(append(data, pack.Strings(p.spare)...))
}

func (p *place) decode(cursor string) (count int, err error) {
	if cursor == "" {
		return 0, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	r := pack.NewReader(data)
	count, p.leg, p.cursor = int(r.Int()), int(r.Int()), redisops.Cursor(r.Text())
	if r.Int() == 1 {
		p.after = new(r.Text())
	}
	for r.More() {
		p.spare = append(p.spare, r.Text())
	}
	if err != nil || r.Err() != nil || p.leg < 0 {
		return 0, problem.Field("cursor", "tagindex.bad_cursor")
	}
	return count, nil
}

// Typed reads tags that a person has separated with commas. A comma in a tag is written \,.
func Typed(text string) []string {
	tags, _ := Source{Separator: ","}.parse(nil, text)
	return tags
}
