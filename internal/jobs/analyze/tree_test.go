package analyze

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/redisops"

	"pgregory.net/rapid"
)

// grown returns the tree of some names, each of 100 bytes.
func grown(names iter.Seq[string]) *tree {
	t, s := new(tree), new(shape)
	for name := range names {
		f := t.familyOf(name, s)
		f.count(true)
		f.record(redisops.Measure{Bytes: 100})
		if t.crowded {
			t.tidy()
		}
	}
	return t
}

func series(n int, name func(i int) string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < n && yield(name(i)); {
			i++
		}
	}
}

func randomWord(random *rand.Rand) string {
	word := make([]byte, 7)
	for i := range word {
		word[i] = byte('g' + random.IntN(20))
	}
	return string(word)
}

func TestIdsAreFoldedWhateverTheSeparator(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"user:17:cart": "user:*:cart", "user.17.cart": "user.*.cart", "user/17/cart": "user/*/cart", "user_17_cart": "user_*_cart", "user17|cart": "user*|cart",
		"session:550e8400-e29b-41d4-a716-446655440000":       "session:*",
		"session-550E8400-E29B-41D4-A716-446655440000-token": "session-*-token",
		"cache:d41d8cd98f00b204e9800998ecf8427e:html":        "cache:*:html",
		"stats:2027-01-04:views":                             "stats:*:views",
		"log:2027-01-04T10:00:00Z":                           "log:*:*:*",
		"limit:ana.b@example.com:login":                      "limit:*:login",
		"limit:10.0.0.1":                                     "limit:*",
		"api:v2:{42}:feed":                                   "api:v2:{*}:feed",
		"订单:20270104:详情":                                     "订单:*:详情",
		"blob:\xff\x01:a-":                                   "blob:*",
		"list[3]":                                            `list\[*\]`,
		"settings":                                           "settings",
	} {
		if got := slices.Collect(maps.Keys(grown(slices.Values([]string{name})).groups())); !slices.Equal(got, []string{want}) {
			t.Errorf("the family of %q is %q, want %q", name, got, want)
		}
	}
}

func TestWordsThatAreIdsAreFoldedOnceThereAreMany(t *testing.T) {
	t.Parallel()
	for _, n := range []int{600, 50_000} {
		random := rand.New(rand.NewPCG(1, 2))
		groups := grown(series(n, func(i int) string {
			return []string{"profile:" + randomWord(random) + ":name", fmt.Sprint("profile:archive:", i)}[i%2]
		})).groups()
		if got := slices.Sorted(maps.Keys(groups)); !slices.Equal(got, []string{"profile:*:name", "profile:archive:*"}) {
			t.Errorf("the families of %d names are %q", n, got)
		}
	}
}

func TestTheTreeIsBoundedWhateverTheNames(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for what, name := range map[string]func(int) string{
		"no two share a prefix": func(int) string { return randomWord(random) + ":" + randomWord(random) },
		"few words at every depth": func(int) (name string) {
			for range 10 {
				name += randomWord(random)[:1] + ":"
			}
			return name
		},
	} {
		const n = 100_000
		all := grown(series(n, name))
		if keys, _ := all.Root.total(); keys != n || all.Size > 2*mostBranches {
			t.Errorf("%s: %d keys in %d branches", what, keys, all.Size)
		}
	}
}

func TestEveryNameIsCountedOnceAndMatchesItsFamily(t *testing.T) {
	t.Parallel()
	name := rapid.OneOf(rapid.StringMatching(`([ag7:._@*\\\[ -]|v1|é|deadbeef|\x00){0,14}`), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(name, 1, 60).Draw(t, "names")
		var counted int64
		for pattern, g := range grown(slices.Values(names)).groups() {
			counted += g.Keys
			family := glob.Compile(string(numbered(keyname.Name(pattern))))
			if matching := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !family.Match(name) }); int64(len(matching)) < g.Keys {
				t.Fatalf("%q has %d keys, and matches only %q", pattern, g.Keys, matching)
			}
		}
		if counted != int64(len(names)) {
			t.Fatalf("counted %d of %d", counted, len(names))
		}
	})
}
