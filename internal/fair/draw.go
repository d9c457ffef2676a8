package fair

import (
	"context"
	"time"

	"steward/internal/beacon"
	"steward/internal/keyname"
)

// PoolSize is the most tickets that go in the pool.
const PoolSize = 10_000

// TicketPool hands out ticket numbers in an order that need not be uniform, so long as it knows nothing of the deal.
type TicketPool interface {
	Fill(ctx context.Context, first, end int) error
	Pop(ctx context.Context, n int) ([]int, error)
}

// Place is one entrant who was drawn.
type Place struct {
	Ticket  int          `json:"ticket"`
	Leaf    int          `json:"leaf,omitempty"` // from 1
	Entrant keyname.Name `json:"entrant,omitempty"`
	Name    string       `json:"name,omitempty"`
	Prize   string       `json:"prize,omitempty"` // empty for a reserve
}

// BeaconDelay is how long after a draw's time its round comes, which leaves time to publish the commitment.
const BeaconDelay = 15 * time.Second

// Beacon is the round of a public chain that a draw has promised to use.
type Beacon struct {
	Chain       beacon.Chain `json:"chain"`
	DrawAt      time.Time    `json:"draw_at"` // as published, or when it was started by hand
	Round       int64        `json:"round"`
	CommittedAt time.Time    `json:"committed_at"`
	Signature   string       `json:"signature,omitempty"`
}

// NewBeacon chooses the round that follows from the draw's time. If that is too near or past, it takes the one that follows from now.
func NewBeacon(chain beacon.Chain, drawAt, now time.Time) *Beacon {
	const leastNotice = 3 * time.Second
	b := &Beacon{Chain: chain, DrawAt: drawAt.UTC().Truncate(time.Millisecond), CommittedAt: now.UTC().Truncate(time.Millisecond)}
	b.Round = b.dueRound()
	if b.RoundTime().Sub(now) < leastNotice {
		b.Round = chain.RoundAfter(now.Add(BeaconDelay))
	}
	return b
}

func (b Beacon) dueRound() int64 { return b.Chain.RoundAfter(b.DrawAt.Add(BeaconDelay)) }

// Postponed reports whether the commitment came too late for the round that follows from the draw's time.
func (b Beacon) Postponed() bool { return b.Round != b.dueRound() }

// RoundTime is when the round appears.
func (b Beacon) RoundTime() time.Time { return b.Chain.TimeOf(b.Round) }

// Freeze starts the record of a draw from a list with at least one entrant, and fixes the order
// of the tickets. Seal, Commit and Deal complete it; a rehearsal needs only the last.
func Freeze(ctx context.Context, pool TicketPool, lottery, seed string, l List) (r Record, err error) {
	r = Record{Format: format, Version: version, Lottery: lottery, Seed: seed, SeedHash: SeedHash(seed), List: l}
	r.Order, err = popOrder(ctx, pool, int(min(l.Tickets(), PoolSize)), r.places())
	return r, err
}

// Seal hashes the list, and returns the tree over its groups.
func (r *Record) Seal(key SaltKey) Tree {
	r.SaltKey = key
	tree := groupTree(len(r.Entrants), r.leaf)
	r.ListHash = tree.Root().String()
	r.NamesHash = r.namesHash()
	return tree
}

// popOrder takes more tickets than there are places, since one entrant may hold several of them.
func popOrder(ctx context.Context, pool TicketPool, tickets, places int) (order []int, _ error) {
	const spare, mostAtOnce = 20, 1000
	if err := pool.Fill(ctx, 0, tickets); err != nil {
		return nil, err
	}
	for wanted := min(2*places+spare, tickets); len(order) < wanted; {
		popped, err := pool.Pop(ctx, min(wanted-len(order), mostAtOnce))
		if err != nil {
			return nil, err
		}
		order = append(order, popped...)
	}
	return order, nil
}

// Commit fixes the beacon's round, or with nil that there is none.
func (r *Record) Commit(b *Beacon) {
	r.Beacon = b
	r.Commitment = r.commitment()
}

// Deal fills the places. A record with a beacon must have the round's signature by now.
func (r *Record) Deal(at time.Time) {
	r.DrawnAt = at
	r.Places = r.winners()
	r.ResultHash = r.resultHash()
}

// winners goes through the tickets in order, skipping holders already drawn. Whichever
// tickets the pool has favoured, the shuffle makes each one's holder uniform.
func (r *Record) winners() []Place {
	key := r.Seed + r.Commitment
	if r.Beacon != nil {
		key += beacon.Randomness(r.Beacon.Signature)
	}
	d := newDeal(key, r.Size(), r.weight)
	places := make([]Place, 0, r.places())
	drawn := map[int]bool{}
	for turn := 0; len(places) < cap(places); turn++ {
		ticket := turn - len(r.Order) // past the order, they follow by number
		if turn < len(r.Order) {
			ticket = r.Order[turn]
		}
		holder := d.holder(ticket)
		if drawn[holder] {
			continue
		}
		drawn[holder] = true
		place := r.place(len(places), ticket, holder)
		place.Leaf = holder + 1
		places = append(places, place)
	}
	return places
}

func (r *Record) place(position, ticket, holder int) Place {
	p := Place{Ticket: ticket}
	if !r.IsPublic() {
		p.Entrant, p.Name = r.Entrants[holder].ID, r.Entrants[holder].Name
	}
	if tier := r.Tier(position); tier > 0 {
		p.Prize = r.Prizes[tier-1].Name
	}
	return p
}

// namesHash covers what the tree does not, and what only an auditor sees.
func (r *Record) namesHash() string {
	d := newDigest("steward-names-2")
	d.text(Hash(r.SaltKey).String())
	d.number(int64(len(r.Excluded)))
	for _, id := range r.Excluded {
		d.text(string(id))
	}
	for _, e := range r.Entrants {
		d.text(e.Name)
	}
	return d.sum()
}

func (r *Record) commitment() string {
	d := newDigest("steward-commitment-2")
	d.text(r.Lottery)
	d.text(r.ListHash)
	d.text(r.NamesHash)
	d.prizes(r.List)
	d.number(int64(len(r.Order)))
	for _, ticket := range r.Order {
		d.number(int64(ticket))
	}
	d.text(r.SeedHash)
	if b := r.Beacon; b != nil {
		d.text(b.Chain.Hash)
		d.text(b.Chain.PublicKey)
		for _, n := range []int64{b.Chain.Genesis, b.Chain.Period, b.DrawAt.UnixMilli(), b.Round, b.CommittedAt.UnixMilli()} {
			d.number(n)
		}
	}
	return d.sum()
}

func (r *Record) resultHash() string {
	d := newDigest("steward-result-2")
	d.text(r.Commitment)
	d.outcome(r)
	return d.sum()
}
