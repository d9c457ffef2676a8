package tagindex_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/store"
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
			q := tagindex.Query{
				All: some.Draw(t, "all"), Any: [][]string{some.Draw(t, "any"), some.Draw(t, "and any")}, None: some.Draw(t, "none"),
				Limit: rapid.SampledFrom([]int{11, 50, 100, 1000}).Draw(t, "limit"), CountTo: rapid.SampledFrom([]int{0, 5, 5000}).Draw(t, "count to"), Facets: []string{"3", "7"},
			}
			if q.IsEmpty() {
				q.Any = [][]string{tags}
			}
			var want, got []string
			perTag := map[string]int{}
			for item := range items {
				lacks := func(tag string) bool { return !has(item)(tag) }
				lacksAll := func(group []string) bool { return len(group) > 0 && !slices.ContainsFunc(group, has(item)) }
				if slices.ContainsFunc(q.All, lacks) || slices.ContainsFunc(q.Any, lacksAll) || slices.ContainsFunc(q.None, has(item)) {
					continue
				}
				want = append(want, fmt.Sprint("p", item))
				for _, tag := range slices.DeleteFunc([]string{"3", "300", "7"}, lacks) {
					perTag[tag]++
				}
			}
			written := func(n int) string {
				if most := cmp.Or(q.CountTo, 100); n > most {
					return fmt.Sprint(most, "+")
				}
				return strconv.Itoa(n)
			}
			count, facets := written(len(want)), map[string]string{}
			for tag, n := range perTag {
				facets[tag] = written(n)
			}
			for first := true; first || q.Cursor != ""; first = false {
				page := kit.Must(index.Search(t.Context(), q))(t)
				rest := len(want) - len(got)
				kit.Equal(t, "the page: number of items", len(page.Items), min(q.Limit, rest))
				kit.Equal(t, "the page: count", page.Count, count)
				kit.Equal(t, "the facets", page.Facets, facets)
				if !first {
					q.Facets, facets = nil, nil
				}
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

func TestOnALargeKeyspaceARefreshAnswersAtOnceAndAScanFollows(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	s := kit.New(t, r.URL)
	r.Populate("other", 25_000)
	r.Run("HSET", "product:p1", "tags", "old")
	r.Run("HSET", "product:p2", "tags", "old")
	saved := save(t, s, products)
	s.Do(tagindex.Kind, tagindex.Params{Index: saved.ID})
	r.Run("HSET", "product:p1", "tags", "new")
	r.Run("SADD", "tag:unknown", "p1", "p2", "p3")
	scans := r.Stat("cmdstat_scan")

	kit.Equal(t, "the answer", kit.Must(s.Indexes.RefreshItem(ctx, kit.Admin, saved.ID, "p1"))(t), tagindex.Refreshed{Added: 1, Removed: 1, Pending: true})
	kit.Must(s.Indexes.RefreshItem(ctx, kit.Admin, saved.ID, "p2"))(t)
	index := kit.Must(s.Indexes.Connect(ctx, saved.ID))(t)
	kit.Equal(t, "the tags that are known", kit.Must(index.Tags(ctx, "", "", 10))(t), []tagindex.TagSize{{Tag: "new", Items: 1}, {Tag: "old", Items: 1}})
	found := kit.Must(index.Search(ctx, tagindex.Query{All: []string{"unknown"}, Facets: []string{"un"}, Limit: 1}))(t)
	kit.Equal(t, "the facet of an unknown tag that is asked for", found.Facets, map[string]string{"unknown": "3"})
	kit.Equal(t, "scans so far", r.Stat("cmdstat_scan"), scans)

	waiting := kit.Must(s.Store.Runs(ctx, store.RunFilter{Kinds: []string{tagindex.RefreshKind}}, store.Page{Limit: 10}))(t)
	kit.Equal(t, "runs for the two", len(waiting), 1)
	s.Work()
	s.Await(waiting[0].ID, store.Succeeded)
	kit.Equal(t, "the sets", kit.Sets(t, r.Client, "tag:"), sets{"new": {"p1"}, "old": {"p2"}, "unknown": {"p3"}})
	kit.Equal(t, "the next page of tags", kit.Must(index.Tags(ctx, "", "old", 10))(t), []tagindex.TagSize{{Tag: "unknown", Items: 1}})
}

func TestTooMuchWorkIsRefused(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	s := kit.New(t, r.URL)
	r.Run("CONFIG", "SET", "set-max-intset-entries", 20_000) // which keeps the copies small
	r.Run("EVAL", `for i = 1, 11000 do redis.call('SADD', 'tag:all', i) end for f = 1, 1001 do redis.call('COPY', 'tag:all', 'tag:f' .. f % 2 .. f) end return 0`, 0)
	index := kit.Must(s.Indexes.Connect(ctx, save(t, s, products).ID))(t)
	_, err := index.Search(ctx, tagindex.Query{All: []string{"all"}, Facets: []string{"f"}, Limit: 1})
	kit.Says(t, err, "tagindex.too_many_facets")
	_, err = index.Search(ctx, tagindex.Query{All: []string{"all"}, Facets: []string{"f0", "f11", "f12", "f13", "f14", "f15", "f16", "f17", "f18"}, CountTo: 20_000, Limit: 1})
	kit.Says(t, err, "tagindex.too_much_work")
}

func TestFiltersOfOneFamilyAreAlternatives(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, r.URL)
	for tag, items := range (sets{"size:s": {"a", "b"}, "size:m": {"c"}, "sale": {"a", "c"}, "new": {"c"}}) {
		kit.OK(t, r.SAdd(t.Context(), "tag:"+tag, items).Err())
	}
	index := kit.Must(s.Indexes.Connect(t.Context(), save(t, s, products).ID))(t)
	var got []string
	for _, family := range kit.Must(index.Filters(t.Context(), tagindex.Query{Any: [][]string{{"size:s"}}}))(t) {
		for _, f := range family.Filters {
			got = append(got, fmt.Sprintln(f.Tag, f.Count, f.Toggled.All, f.Toggled.Any))
		}
	}
	kit.Equal(t, "the filters", got, []string{"sale 1 [sale] [[size:s]]\n", "size:s 2 [] []\n", "size:m 1 [] [[size:s size:m]]\n"})
}

func FuzzCursor(f *testing.F) {
	r := kit.StartRedis(f)
	s := kit.New(f, r.URL)
	r.Run("EVAL", `for i = 1, 3000 do redis.call('SADD', 'tag:a', 'p' .. i) end return 0`, 0)
	index := kit.Must(s.Indexes.Connect(f.Context(), kit.Must(s.Indexes.Save(f.Context(), kit.Admin, "", tagindex.Definition{Name: "x", Source: products}))(f).ID))(f)
	f.Add(kit.Must(index.Search(f.Context(), tagindex.Query{All: []string{"a"}, Limit: 5}))(f).Next)
	f.Fuzz(func(t *testing.T, cursor string) {
		if _, err := index.Search(t.Context(), tagindex.Query{All: []string{"a"}, Limit: 5, Cursor: cursor}); err != nil {
			kit.Says(t, err, "tagindex.bad_cursor")
		}
	})
}
