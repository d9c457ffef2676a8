package tagindex

import "hash/maphash"

// numbering gives names small numbers, so that a pair takes four bytes. It is a hash table over one
// buffer: for millions of ids that is a quarter of a map's memory, and nothing for the collector to trace.
type numbering struct {
	text  []byte
	ends  []int    // of each name in text
	slots []uint32 // a name's number plus one, or 0; at most half are taken
}

var numberingSeed = maphash.MakeSeed()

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
	if 2*n.count() >= len(n.slots) {
		n.slots = make([]uint32, max(2*len(n.slots), 1024))
		for number := range uint32(n.count()) {
			*n.slot(n.name(number)) = number + 1
		}
	}
	slot := n.slot(name)
	if *slot == 0 {
		n.text = append(n.text, name...)
		n.ends = append(n.ends, len(n.text))
		*slot = uint32(n.count())
	}
	return *slot - 1
}

// slot returns where a name is, or else where it would go.
func (n *numbering) slot(name string) *uint32 {
	for at := maphash.String(numberingSeed, name); ; at++ {
		if slot := &n.slots[at&uint64(len(n.slots)-1)]; *slot == 0 || string(n.bytes(*slot-1)) == name {
			return slot
		}
	}
}
