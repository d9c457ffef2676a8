package tagindex_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	kit "steward/internal/testkit"
)

func TestPagingGivesEveryMatchOnce(t *testing.T) {
	onEachTopology(t, func(t *testing.T, s *kit.Steward, client redis.UniversalClient) {
		// The tag n has every nth item, so the sets are large and small, dense and sparse.
		const items = 3300
		tags := []string{"2", "3", "7", "40", "300", "1700", "9999"}
		has := func(item int) func(string) bool {
			return func(tag string) bool { n, _ := strconv.Atoi(tag); return (item+1)%n == 0 }
		}
		kit.Pipelined(t, client, items, func(pipe redis.Pipeliner, item int) {
			for _, tag := range slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !has(item)(tag) }) {
				pipe.SAdd(t.Context(), "tag:"+tag, fmt.Sprint("p", item))
			}
		})
		index := kit.Must(s.Indexes.Connect(t.Context(), save(t, s, products).Name))(t)
		some := rapid.SliceOfN(rapid.SampledFrom(tags), 0, 2)
		rapid.Check(t, func(t *rapid.T) {
			q := tagindex.Query{All: some.Draw(t, "all"), Any: some.Draw(t, "any"), None: some.Draw(t, "none"), Limit: rapid.SampledFrom([]int{11, 50, 100, 1000}).Draw(t, "limit")}
			if len(q.All)+len(q.Any) == 0 {
				q.Any = tags
			}
			var want, got []string
			for item := range items {
				lacks := func(tag string) bool { return !has(item)(tag) }
				if !slices.ContainsFunc(q.All, lacks) && (len(q.Any) == 0 || slices.ContainsFunc(q.Any, has(item))) && !slices.ContainsFunc(q.None, has(item)) {
					want = append(want, fmt.Sprint("p", item))
				}
			}
			count := strconv.Itoa(len(want))
			if len(want) > 100 {
				count = "100+"
			}
			for first := true; first || q.Cursor != ""; first = false {
				page := kit.Must(index.Search(t.Context(), q))(t)
				rest := len(want) - len(got)
				kit.Equal(t, "the page: number of items", len(page.Items), min(q.Limit, rest))
				kit.Equal(t, "the page: count", page.Count, count)
				kit.Equal(t, "the page", page.Next != "", rest > q.Limit)
				kit.Equal(t, "the page", len(page.Next) < 1000, true)
				got = append(got, keyname.Convert[string](page.Items)...)
				q.Cursor = page.Next
			}
			kit.Equal(t, "items", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		})
	})
}

func TestTaggingAndRefreshingOneItem(t *testing.T) {
	onEachTopology(t, func(t *testing.T, s *kit.Steward, client redis.UniversalClient) {
		ctx := t.Context()
		index := kit.Must(s.Indexes.Connect(ctx, save(t, s, products).ID))(t)
		for id, change := range map[string][2]string{"text": {"1, 2", " 2,3"}, "json": {`["1", "2"]`, `["2","3"]`}, "numbers": {"[1, 2]", "[2,3]"}} {
			client.HSet(ctx, "product:"+id, "tags", change[0])
			client.SAdd(ctx, "tag:1", id)
			kit.Equal(t, "tags", kit.Must(index.Retag(ctx, id, []string{" 3"}, []string{"1"}))(t), []string{"2", "3"})
			kit.Equal(t, "the field", client.HGet(ctx, "product:"+id, "tags").Val(), change[1])
		}
		kit.Equal(t, "the sets", kit.Sets(t, client, "tag:"), sets{"3": {"json", "numbers", "text"}})
		_, missing := index.Retag(ctx, "nobody", []string{"a"}, nil)
		_, comma := index.Retag(ctx, "text", []string{"a,b"}, nil)
		kit.Contains(t, fmt.Sprint(missing, comma), "no hash", "separator")

		client.SAdd(ctx, "tag:stale", "text", "json")
		kit.Equal(t, "the refresh", kit.Must(index.Refresh(ctx, []string{"text"}))(t), tagindex.Refreshed{Added: 1, Removed: 1})
		kit.Equal(t, "the sets", kit.Sets(t, client, "tag:"), sets{"2": {"text"}, "3": {"json", "numbers", "text"}, "stale": {"json"}})
	})
}
