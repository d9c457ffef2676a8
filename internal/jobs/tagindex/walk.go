package tagindex

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/redisops"
)

const largestPart = redisops.SmallSet / 2

// A walk goes through the sets of a condition's smallest group, and asks the other sets about what it finds.
// SINTER on large sets would hold the server for as long as it took, whatever LIMIT it was given.
type walk struct {
	client  *redisops.Client
	spent   *budget
	legs    []leg
	at      place
	peeking bool // the place will not be handed out
}

// A leg is one set to walk, and what its members must also satisfy.
type leg struct {
	set
	rest condition
	// Where all the sets are small and on one server, a set command on these keys does the whole leg.
	command redisops.SetCommand
	keys    []string
}

func (x *Index) walk(c condition, spent *budget) *walk {
	w := &walk{client: x.client, spent: spent}
	if command, keys := c.command(); command != "" && !x.client.Sharded() {
		w.legs = []leg{{command: command, keys: keys}}
		return w
	}
	for i, s := range c.groups[0] { // an item that is in an earlier set has been given already
		w.legs = append(w.legs, leg{set: s, rest: condition{c.groups[1:], slices.Concat(c.none, c.groups[0][:i])}})
	}
	return w
}

// peek is take for a walk whose place is of no more use.
func (w *walk) peek(ctx context.Context, n int) ([]string, error) {
	w.peeking = true
	return w.take(ctx, n)
}

// take returns up to n more items.
func (w *walk) take(ctx context.Context, n int) ([]string, error) {
	var items []string
	for count := min(n+8, largestPart); len(items) < n; {
		need := n - len(items)
		if len(w.at.spare) > 0 {
			taken := min(need, len(w.at.spare))
			items = append(items, w.at.spare[:taken]...)
			w.at.spare = w.at.spare[taken:]
			continue
		}
		if w.at.leg >= len(w.legs) {
			break
		}
		matches, next, err := w.read(ctx, count)
		if err != nil {
			return nil, err
		}
		const mostSpare = 24
		switch whole := w.at.cursor == "" && next.Done(); {
		case whole: // sorted, so the last item given marks the place
			slices.Sort(matches)
			matches = slices.DeleteFunc(matches, func(id string) bool { return w.at.after != nil && id <= *w.at.after })
			if len(matches) > need {
				w.at.after = &matches[need-1]
				return append(items, matches[:need]...), nil
			}
		case len(matches) > need+mostSpare && count > 1 && !w.peeking: // too many to carry in a cursor
			count = max(count*need/len(matches), 1)
			continue
		default: // ask for what should yield the rest, and a few more
			count = min(count*(max(need-len(matches), 0)+8)/(len(matches)+1)+1, largestPart)
		}
		w.at.spare, w.at.cursor = matches, next
		if next.Done() {
			w.at = place{leg: w.at.leg + 1, spare: matches}
		}
	}
	return items, nil
}

// read returns the matches in the next part of the present leg.
func (w *walk) read(ctx context.Context, count int) ([]string, redisops.Cursor, error) {
	l := w.legs[w.at.leg]
	if l.command != "" {
		members, err := w.client.Combine(ctx, l.command, l.keys)
		return members, "0", err
	}
	if l.size <= largestPart && w.at.cursor == "" {
		count = redisops.SmallSet
	}
	page, rest, err := w.scan(ctx, l, count)
	if err != nil {
		return nil, "", err
	}
	matches, err := rest.filter(ctx, w.client, page.Names, w.spent)
	return matches, page.Next, err
}

// scan returns a page of a leg, and what its members have yet to satisfy. On a long walk the server checks the next group itself.
func (w *walk) scan(ctx context.Context, l leg, count int) (redisops.Page, condition, error) {
	read := int(min(int64(count), l.size))
	if err := w.spent.add(read); err != nil {
		return redisops.Page{}, l.rest, err
	}
	if count == largestPart && len(l.rest.groups) > 0 {
		next := l.rest.groups[0]
		page, done, err := w.client.ScanSetAmong(ctx, l.key, next.keys(), w.at.cursor, count)
		if done || err != nil {
			return page, condition{l.rest.groups[1:], l.rest.none}, cmp.Or(err, w.spent.add(read*len(next)))
		}
	}
	page, err := w.client.ScanSet(ctx, l.key, w.at.cursor, count)
	return page, l.rest, err
}

// A place is where a walk stands. It carries the matches that did not fit on the
// page, because reading a part again need not end where it did the first time.
type place struct {
	leg    int
	cursor redisops.Cursor
	after  *string // in a leg that is read whole
	spare  []string
}

func (p place) encode(count string) string {
	data := pack.String(pack.Int(pack.String(nil, count), int64(p.leg)), string(p.cursor))
	if p.after != nil {
		data = pack.String(pack.Int(data, 1), *p.after)
	} else {
		data = pack.Int(data, 0)
	}
	return base64.RawURLEncoding.EncodeToString(append(data, pack.Strings(p.spare)...))
}

func (p *place) decode(cursor string) (count string, err error) {
	if cursor == "" {
		return "", nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	r := pack.NewReader(data)
	count, p.leg, p.cursor = r.Text(), int(r.Int()), redisops.Cursor(r.Text())
	if r.Int() == 1 {
		p.after = new(r.Text())
	}
	for r.More() {
		p.spare = append(p.spare, r.Text())
	}
	_, notCursor := strconv.ParseUint(cmp.Or(string(p.cursor), "0"), 10, 64)
	_, notCount := strconv.Atoi(strings.TrimSuffix(count, "+"))
	if cmp.Or(err, r.Err(), notCursor, notCount) != nil || p.leg < 0 {
		return "", problem.Field("cursor", "tagindex.bad_cursor")
	}
	return count, nil
}
