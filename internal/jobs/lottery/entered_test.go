package lottery

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"steward/internal/fair"
	"steward/internal/keyname"
)

func TestRollsMergeAsTheirWholesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var failure error
		draw := func(name string) ([]fair.Entrant, entrantBatches) {
			var whole []fair.Entrant
			for _, id := range slices.Compact(slices.Sorted(slices.Values(rapid.SliceOf(rapid.StringMatching(`[ab\x00]{1,3}`)).Draw(t, name)))) {
				whole = append(whole, fair.Entrant{ID: keyname.Name(id), Name: name, Weight: rapid.Int64Range(1, 3).Draw(t, "weight")})
			}
			size, breaks := rapid.IntRange(1, 5).Draw(t, "size"), rapid.IntRange(0, 9).Draw(t, "fault") == 9
			if breaks {
				failure = errors.ErrUnsupported
			}
			return whole, func(yield func([]fair.Entrant, error) bool) {
				for some := range slices.Chunk(whole, size) {
					if !yield(some, nil) {
						return
					}
				}
				if breaks {
					yield(nil, failure)
				}
			}
		}
		a, first := draw("first")
		b, second := draw("second")
		got, err := gather(merged(first, second))
		if !errors.Is(err, failure) || err == nil && !slices.Equal(got, union(a, b)) {
			t.Fatalf("got %v, %v; want %v, %v", got, err, union(a, b), failure)
		}
	})
}
