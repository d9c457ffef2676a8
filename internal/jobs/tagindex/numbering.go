package tagindex

import (
	"hash/maphash"
	"slices"
)

// numbering gives names small numbers, so that a pair takes four bytes. It is a hash table over one
// buffer: for millions of ids that is a third of a map's memory, and nothing for the collector to trace.
type numbering struct {
	text  []byte
	ends  []int  // of each name in text
	slots []slot // at most half are taken
}

// A slot holds a name's hash, and its number plus one. An empty one is zero.
type slot struct{ hash, taken uint32 }

var numberingSeed = maphash.MakeSeed()

func hashOf(name string) uint32 { return uint32(maphash.String(numberingSeed, name)) }

func (n *numbering) count() int { return len(n.ends) }

func (n *numbering) bytes(number uint32) []byte {
	if number == 0 {
		return n.text[:n.ends[0]]
	}
	return n.text[n.ends[number-1]:n.ends[number]]
}

func (n *numbering) name(number uint32) string { return string(n.bytes(number)) }

// of returns a name's number, which is the next free one if the name is new.
func (n *numbering) of(name string) uint32 {
	n.grow()
	hash := hashOf(name)
	at := n.probe(hash, hash)
	for n.slots[at].taken != 0 && string(n.bytes(n.slots[at].taken-1)) != name {
		at = n.probe(hash, at+1)
	}
	if n.slots[at].taken == 0 {
		n.text = append(n.text, name...)
		n.ends = append(n.ends, len(n.text))
		n.slots[at] = slot{hash, uint32(n.count())}
	}
	return n.slots[at].taken - 1
}

// appendAll appends the number of each name. A look-up is three waits for memory, one
// after another; taking all the names through each step lets the processor overlap them.
func (n *numbering) appendAll(numbers []uint32, names []string) []uint32 {
	n.grow()
	numbers = slices.Grow(numbers, len(names))[:len(numbers)+len(names)]
	work := numbers[len(numbers)-len(names):]
	for i, name := range names {
		work[i] = hashOf(name)
	}
	for i, hash := range work {
		work[i] = n.slots[n.probe(hash, hash)].taken
	}
	for i, taken := range work {
		work[i] = taken - 1
		if taken == 0 || string(n.bytes(taken-1)) != names[i] {
			work[i] = n.of(names[i])
		}
	}
	return numbers
}

// probe returns the first slot, from a position on, that has the hash or is empty.
func (n *numbering) probe(hash, at uint32) uint32 {
	for mask := uint32(len(n.slots) - 1); ; at++ {
		if s := n.slots[at&mask]; s.hash == hash || s.taken == 0 {
			return at & mask
		}
	}
}

// grow makes sure of room for one more name.
func (n *numbering) grow() {
	if 2*n.count() < len(n.slots) {
		return
	}
	old := n.slots
	n.slots = make([]slot, max(2*len(old), 1024))
	for _, s := range old {
		if s.taken != 0 {
			at := n.probe(s.hash, s.hash)
			for n.slots[at].taken != 0 {
				at = n.probe(s.hash, at+1)
			}
			n.slots[at] = s
		}
	}
}
