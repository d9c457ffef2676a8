package tagindex

import (
	"slices"
	"strconv"
	"testing"
)

// Among 400,000 names, some twenty pairs share a 32-bit hash.
func TestNumberingTellsAllNamesApart(t *testing.T) {
	names := make([]string, 400_000)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	var n numbering
	for round := range 2 {
		var numbers []uint32
		for some := range slices.Chunk(names, 999) {
			numbers = n.appendAll(numbers, some)
		}
		for i, number := range numbers {
			if int(number) != i || n.name(number) != names[i] {
				t.Fatalf("in round %d, %s has the number %d, which stands for %s", round, names[i], number, n.name(number))
			}
		}
	}
}
