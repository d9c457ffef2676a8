package server

import (
	"reflect"
	"slices"

	"steward/internal/message"
	"steward/internal/store"
)

// pageSize is the length of the lists on pages.
const pageSize = 25

// page asks for one row more than is shown, to learn whether there is a next page.
func (r *request) page() store.Page {
	return store.Page{After: r.form.Get("after"), Limit: pageSize + 1}
}

// A listing is a page of rows.
type listing[T any] struct {
	Rows  []T
	Pages pager
}

// A pager has the addresses of the pages around one. Any may be empty.
type pager struct{ First, Previous, Next string }

// longestTrail is how many pages back an address remembers.
const longestTrail = 20

func paged[T any](r *request, rows []T, cursor func(T) string) listing[T] {
	if len(rows) <= pageSize {
		return listing[T]{rows, r.pager("after", "")}
	}
	return listing[T]{rows[:pageSize], r.pager("after", cursor(rows[pageSize-1]))}
}

// pager is for a list whose cursor has that name in its address. The way back is there too: "before" has the cursors that led here.
func (r *request) pager(name, next string) (p pager) {
	query := r.Request().URL.Query()
	current, trail := query.Get(name), query["before"]
	address := func(cursor string, trail []string) string {
		query[name], query["before"] = nil, trail
		if cursor != "" {
			query.Set(name, cursor)
		}
		return "?" + query.Encode()
	}
	if last := len(trail) - 1; last >= 0 {
		p.Previous = address(trail[last], trail[:last])
	}
	if current != "" && !slices.Equal(trail, []string{""}) {
		p.First = address("", nil)
	}
	if next != "" {
		trail = append(trail, current)
		p.Next = address(next, trail[max(0, len(trail)-longestTrail):])
	}
	return p
}

// rest says how many of a list are left out by showing its first n, or nothing if none are.
func rest(n int, list any) message.Message {
	if length := reflect.ValueOf(list).Len(); length > n {
		return message.New("lottery.first_of", n, length)
	}
	return ""
}
