// Package fair is the method of a draw and its record. It needs no database
// and no server; docs/draw-method.md specifies it so that it can be redone in any language.
package fair

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math"
	"strconv"

	"steward/internal/keyname"
	"steward/internal/store"
)

// Limits on a draw.
const (
	MaxEntrants = 5_000_000
	MaxTickets  = 10_000_000
	MaxPlaces   = 10_000 // prizes and reserves together
)

// Block is how many tickets are in the pool at a time.
const Block = 10_000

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
	Excluded []keyname.Name `json:"excluded"`           // entered, but may not win; in byte order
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

// places is how many entrants a draw picks.
func (l List) places() int { return min(Awards(l.Prizes)+l.Reserves, len(l.Entrants)) }

// Hash returns the SHA-256 of the list, in hex.
func (l List) Hash() string {
	d := newDigest("steward-list-1")
	d.number(int64(len(l.Prizes)))
	for _, prize := range l.Prizes {
		d.text(prize.Name)
		d.number(int64(prize.Quantity))
	}
	d.number(int64(l.Reserves))
	d.number(int64(len(l.Excluded)))
	for _, id := range l.Excluded {
		d.text(string(id))
	}
	d.number(int64(len(l.Entrants)))
	for _, e := range l.Entrants {
		d.text(string(e.ID))
		d.text(e.Name)
		d.number(e.Weight)
	}
	return d.sum()
}

// digest hashes a sequence of netstrings: "3:abc,".
type digest struct {
	hash hash.Hash
	out  *bufio.Writer
}

func newDigest(label string) digest {
	h := sha256.New()
	d := digest{h, bufio.NewWriterSize(h, 1<<15)}
	d.text(label)
	return d
}

func (d digest) text(s string) {
	framed := append(strconv.AppendInt(d.out.AvailableBuffer(), int64(len(s)), 10), ':')
	_, _ = d.out.Write(append(append(framed, s...), ',')) // a hash takes everything
}

func (d digest) number(n int64) { d.text(strconv.FormatInt(n, 10)) }

func (d digest) sum() string {
	_ = d.out.Flush()
	return hex.EncodeToString(d.hash.Sum(nil))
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

func newDeal(seed, listHash string, l List) *deal {
	d := &deal{holders: make([]int32, 0, l.Tickets())}
	key := sha256.Sum256([]byte(seed + listHash))
	copy(d.block[:], key[:])
	for i, e := range l.Entrants {
		for range e.Weight {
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

// TicketPool hands out ticket numbers in an order that need not be uniform, so long as it knows nothing of the seed.
type TicketPool interface {
	Fill(ctx context.Context, first, end int) error
	Pop(ctx context.Context, n int) ([]int, error)
}

// Place is one entrant who was drawn.
type Place struct {
	Ticket  int          `json:"ticket"`
	Entrant keyname.Name `json:"entrant"`
	Name    string       `json:"name,omitempty"`
	Prize   string       `json:"prize,omitempty"` // empty for a reserve
}

func (l List) place(position, ticket, holder int) Place {
	p := Place{Ticket: ticket, Entrant: l.Entrants[holder].ID, Name: l.Entrants[holder].Name}
	if tier := l.Tier(position); tier > 0 {
		p.Prize = l.Prizes[tier-1].Name
	}
	return p
}

// Draw takes tickets from the pool until prizes and reserves are filled, skipping holders
// already drawn. Whichever tickets the pool favours, the shuffle has made each one's holder uniform.
func Draw(ctx context.Context, pool TicketPool, seed string, l List) (Record, error) {
	r := Record{Format: format, Version: version, Seed: seed, SeedHash: SeedHash(seed), ListHash: l.Hash(), List: l}
	d, drawn, wanted := newDeal(seed, r.ListHash, l), map[int]bool{}, l.places()
	for loaded, inPool, misses := 0, 0, 0; len(r.Places) < wanted; {
		if inPool == 0 {
			inPool = min(Block, len(d.holders)-loaded)
			if err := pool.Fill(ctx, loaded, loaded+inPool); err != nil {
				return r, err
			}
			loaded += inPool
		}
		const mostAtOnce = 1000
		tickets, err := pool.Pop(ctx, min(wanted-len(r.Places)+misses, inPool, mostAtOnce))
		if err != nil {
			return r, err
		}
		inPool -= len(tickets)
		for _, ticket := range tickets {
			if holder := d.holder(ticket); drawn[holder] {
				misses++
			} else if len(r.Places) < wanted {
				drawn[holder] = true
				r.Places = append(r.Places, l.place(len(r.Places), ticket, holder))
			}
		}
	}
	return r, nil
}
