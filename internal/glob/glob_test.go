package glob_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"steward/internal/glob"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

func bytesOf(alphabet ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(alphabet), 0, 7), func(parts []string) string { return strings.Join(parts, "") })
}

// A generator is not safe for concurrent use, so the tests that share these do not run in parallel.
var (
	letters  = []string{"a", "b", "c", "-", "]", "[", "^", `\`, "*", "\x00", "\n", "\xff"}
	names    = bytesOf(letters...)
	patterns = bytesOf(append([]string{"*", "*", "?", "[", "[^", "[a-c]", "]"}, letters...)...)
)

// oracle asks a real server which of some names match.
func oracle(tb testing.TB) func(t kit.Fataler, pattern string, names ...string) []string {
	redis := kit.StartRedis(tb)
	return func(t kit.Fataler, pattern string, names ...string) []string {
		pipe := redis.Pipeline()
		pipe.Del(context.Background(), "names")
		pipe.SAdd(context.Background(), "names", names)
		scan := pipe.Do(context.Background(), "SSCAN", "names", 0, "COUNT", 10000, "MATCH", pattern)
		kit.Must(pipe.Exec(context.Background()))(t)
		var matched []string
		for _, name := range scan.Val().([]any)[1].([]any) {
			matched = append(matched, name.(string))
		}
		slices.Sort(matched)
		return matched
	}
}

func matching(match func(string) bool, names []string) []string {
	return slices.Compact(slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return !match(name) }))
}

func TestMatchAgreesWithRedis(t *testing.T) {
	t.Parallel()
	redis := oracle(t)
	rapid.Check(t, func(t *rapid.T) {
		candidates := append(rapid.SliceOfN(names, 40, 40).Draw(t, "names"), letters...)
		for _, pattern := range rapid.SliceOfN(patterns, 10, 10).Draw(t, "patterns") {
			kit.Equal(t, "the matches of "+pattern, matching(glob.Compile(pattern).Match, candidates), redis(t, pattern, candidates...))
		}
	})
}

func TestASetIsTheUnionOfItsPatternsAndItsCoverLosesNothing(t *testing.T) {
	redis := oracle(t)
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SampledFrom([]string{"", "a", "ab"}).Draw(t, "prefix")
		prefixed := func(s string) string { return prefix + s }
		globs := rapid.SliceOfN(rapid.Map(patterns, prefixed), 1, 12).Draw(t, "globs")
		candidates := append(rapid.SliceOfN(rapid.Map(names, prefixed), 60, 60).Draw(t, "names"), globs...)
		set := glob.NewSet(globs...)
		want := matching(func(name string) bool {
			return slices.ContainsFunc(globs, func(g string) bool { return glob.Compile(g).Match(name) })
		}, candidates)
		kit.Equal(t, "matches", matching(set.Match, candidates), want)
		kit.Equal(t, "matches through the cover "+set.Cover(), matching(set.Match, redis(t, set.Cover(), candidates...)), want)
	})
}

func TestEscapedTextMatchesOnlyItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, other := patterns.Draw(t, "text"), names.Draw(t, "other")
		p := glob.Compile(glob.Escape(text))
		kit.Equal(t, "matches", p.Match(text), true)
		kit.Equal(t, "matches", p.Match(other), other == text)
	})
}

func TestUnbounded(t *testing.T) {
	t.Parallel()
	for pattern, want := range map[string]bool{"*": true, "**": true, "?*": true, "[a-z]*": true, "[a": true, "a*": false, `\**`: false, "*:*": false} {
		kit.Equal(t, pattern, glob.Compile(pattern).Unbounded(), want)
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("a[^b-]\\*", "a-*")
	f.Add("[\x7f-\x80]", "a")
	redis := oracle(f)
	f.Fuzz(func(t *testing.T, pattern, name string) {
		kit.Equal(t, "matches", matching(glob.Compile(pattern).Match, []string{name}), redis(t, pattern, name))
	})
}

func TestOnlyABackslashThatDoesNothingIsDoubled(t *testing.T) {
	for pattern, want := range map[string]string{`App\Models\*`: `App\\Models\*`, `App\\Models`: `App\\Models`, `a\\\b\`: `a\\\\b\`} {
		if got := glob.WithLiteralBackslashes(pattern); got != want {
			t.Errorf("%s became %s, not %s", pattern, got, want)
		}
	}
}
