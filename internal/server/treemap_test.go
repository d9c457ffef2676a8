package server

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestATreemapGivesEachSizeItsShareAndNoOverlap(t *testing.T) {
	t.Parallel()
	const slack = 1e-3
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.Float64Range(1, 1e6), 1, 40).Draw(t, "sizes")
		slices.Sort(sizes)
		slices.Reverse(sizes)
		boxes := treemap(sizes, box{Width: mapWidth, Height: mapHeight})
		for i, size := range sizes {
			b := boxes[i]
			if share := b.Width * b.Height / (mapWidth * mapHeight); math.Abs(share-size/sum(sizes)) > slack {
				t.Fatalf("size %v has %v of the area", size, share)
			}
			if b.X+b.Width > mapWidth+slack || b.Y+b.Height > mapHeight+slack {
				t.Fatalf("%v is outside", b)
			}
			for _, a := range boxes[:i] {
				if min(a.X+a.Width, b.X+b.Width)-max(a.X, b.X) > slack && min(a.Y+a.Height, b.Y+b.Height)-max(a.Y, b.Y) > slack {
					t.Fatalf("%v overlaps %v", a, b)
				}
			}
		}
	})
}
