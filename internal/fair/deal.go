// Package fair is the method of a draw and its record. It needs no database
// and no server; docs/draw-method.md specifies it so that it can be redone in any language.
package fair

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"

	"steward/internal/keyname"
	"steward/internal/store"
)

// Limits on a draw.
const (
	MaxEntrants = 5_000_000
	MaxTickets  = 10_000_000
	MaxPlaces   = 10_000 // prizes and reserves together
)

// Entrant is someone who can win. An entrant of weight w holds w tickets.
type Entrant struct {
	ID     keyname.Name `json:"id"`
	Name   string       `json:"name,omitempty"`
	Weight int64        `json:"weight"`
}

// List is everything that is fixed before the tickets are dealt.
type List struct {
	Prizes   []store.Prize  `json:"prizes"`
	Reserves int            `json:"reserves"`
	Excluded []keyname.Name `json:"excluded,omitzero"`  // entered, but may not win; in byte order
	Entrants []Entrant      `json:"entrants,omitempty"` // in byte order of id
}

// Tickets is the sum of the weights.
func (l List) Tickets() (total int64) {
	for _, e := range l.Entrants {
		total += e.Weight
	}
	return total
}

// Awards is the number of prizes in all tiers.
func Awards(prizes []store.Prize) (total int) {
	for _, prize := range prizes {
		total += prize.Quantity
	}
	return total
}

// Tier returns the tier, from 1, of the place drawn at a position from 0; and 0 for a reserve.
func (l List) Tier(position int) int {
	for i, prize := range l.Prizes {
		position -= prize.Quantity
		if position < 0 {
			return i + 1
		}
	}
	return 0
}

// NewSeed returns 256 random bits as 64 hex digits.
func NewSeed() string {
	var seed [32]byte
	rand.Read(seed[:])
	return hex.EncodeToString(seed[:])
}

// SeedHash is the SHA-256 of the seed's 64 characters, which is published before the draw.
func SeedHash(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return hex.EncodeToString(sum[:])
}

// deal is a Fisher-Yates shuffle of the tickets' holders, carried only as far as it is asked about.
type deal struct {
	block   [sha256.Size + 8]byte // the key, then a counter
	counter uint64
	holders []int32
	dealt   int
}

// newDeal takes its random words from the hash of a text.
func newDeal(text string, entrants int, weight func(i int) int64) *deal {
	d := &deal{holders: make([]int32, 0, entrants)}
	key := sha256.Sum256([]byte(text))
	copy(d.block[:], key[:])
	for i := range entrants {
		for range weight(i) {
			d.holders = append(d.holders, int32(i))
		}
	}
	return d
}

// holder returns the position in the list of the entrant who holds a ticket.
func (d *deal) holder(ticket int) int {
	for ; d.dealt <= ticket; d.dealt++ {
		other := d.dealt + int(d.below(uint64(len(d.holders)-d.dealt)))
		d.holders[d.dealt], d.holders[other] = d.holders[other], d.holders[d.dealt]
	}
	return int(d.holders[ticket])
}

// below returns a uniform number under n. It rejects the few words that would favour small numbers.
func (d *deal) below(n uint64) uint64 {
	for {
		binary.BigEndian.PutUint64(d.block[sha256.Size:], d.counter)
		d.counter++
		sum := sha256.Sum256(d.block[:])
		if word := binary.BigEndian.Uint64(sum[:]); word < math.MaxUint64-math.MaxUint64%n {
			return word % n
		}
	}
}
