package redisops

import (
	"context"
	"math"
	"math/bits"
	"strconv"
)

// A Window is the names in one stretch of a hash table.
type Window struct {
	Names []string
	// Width is the share of the table that the stretch covers; 0 if the server's cursors are of an unknown form.
	Width float64
}

// Window reads one page, from a point between 0 and 1 in the order of a scan. The scan's filters are not applied.
//
// Redis and Valkey count a cursor up with its bits reversed, so a cursor tells where in the table it is, though not how
// many names lie before it. A proxy may do otherwise: check what the widths add up to before trusting them.
func (n *Node) Window(ctx context.Context, s Scan, from float64) (Window, error) {
	const count = 500
	s.Match = ""
	order := tableOrder{}
	if s.Key == "" {
		s.Type = ""
		order = n.keyOrder()
	}
	start := order.cursor(from)
	cmd := s.command(ctx, Cursor(strconv.FormatUint(start, 10)), count)
	_ = n.scanner.Process(ctx, cmd)
	page, err := s.page(cmd)
	if err != nil {
		return Window{}, optional(err)
	}
	end := 1.0
	if _, next := cmd.Val(); next != 0 {
		end = order.position(next)
	}
	return Window{Names: page.Names, Width: max(end-order.position(start), 0)}, nil
}

// tableOrder maps cursors to points between 0 and 1. With slots, each has a table of
// its own, they are scanned one after another, and a cursor's low bits are the slot.
type tableOrder struct{ slots [][2]int }

const slotBits = 14

// keyOrder knows that clusters have had a table for each slot since Redis 7.4 and Valkey 8.
func (n *Node) keyOrder() tableOrder {
	if n.greeting.olderThan(7, 4) {
		return tableOrder{}
	}
	return tableOrder{n.slots}
}

// slotsBefore counts the node's slots below one.
func (o tableOrder) slotsBefore(slot int) (count int) {
	for _, span := range o.slots {
		count += max(min(span[1]+1, slot)-span[0], 0)
	}
	return count
}

func (o tableOrder) cursor(position float64) uint64 {
	if o.slots == nil {
		const precision = 32
		return bits.Reverse64(uint64(math.Ldexp(position, precision)) << (64 - precision))
	}
	skip := int(position * float64(o.slotsBefore(slotCount)))
	for _, span := range o.slots {
		if span[0]+skip <= span[1] {
			return uint64(span[0] + skip)
		}
		skip -= span[1] - span[0] + 1
	}
	return 0
}

func (o tableOrder) position(cursor uint64) float64 {
	inTable := func(cursor uint64) float64 { return math.Ldexp(float64(bits.Reverse64(cursor)), -64) }
	if o.slots == nil {
		return inTable(cursor)
	}
	before := o.slotsBefore(int(cursor % slotCount))
	return (float64(before) + inTable(cursor>>slotBits)) / float64(o.slotsBefore(slotCount))
}
