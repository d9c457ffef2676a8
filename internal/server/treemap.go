package server

import "slices"

// A box is a rectangle.
type box struct{ X, Y, Width, Height float64 }

// treemap parts a box among some sizes, which are positive and largest first. It lays them in rows along the
// shorter side, and ends each row when one more would make its boxes less square (Bruls, Huizing and van Wijk, 2000).
func treemap(sizes []float64, space box) (boxes []box) {
	for len(sizes) > 0 {
		scale, side := space.Width*space.Height/sum(sizes), min(space.Width, space.Height)
		n := 1
		for n < len(sizes) && worstShape(sizes[:n+1], scale, side) <= worstShape(sizes[:n], scale, side) {
			n++
		}
		thickness, along := sum(sizes[:n])*scale/side, 0.0
		upright := space.Width >= space.Height
		for _, size := range sizes[:n] {
			length := size * scale / thickness
			if upright {
				boxes = append(boxes, box{space.X, space.Y + along, thickness, length})
			} else {
				boxes = append(boxes, box{space.X + along, space.Y, length, thickness})
			}
			along += length
		}
		if upright {
			space.X, space.Width = space.X+thickness, space.Width-thickness
		} else {
			space.Y, space.Height = space.Y+thickness, space.Height-thickness
		}
		sizes = sizes[n:]
	}
	return boxes
}

func sum(sizes []float64) (total float64) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// worstShape is the largest ratio of long side to short among the boxes of a row.
func worstShape(row []float64, scale, side float64) float64 {
	thickness := sum(row) * scale / side
	square := thickness * thickness / scale
	return max(slices.Max(row)/square, square/slices.Min(row))
}
