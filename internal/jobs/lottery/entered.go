package lottery

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/store"
)

// A list's entrants are stored whole and in byte order, even those that another list has
// too, so that removing one list never takes away an entrant of another.
func entrantsOf(list store.EntrantList) store.Blob {
	return store.Blob{Owner: list.LotteryID, Name: "entrants " + list.ID}
}

const entrantsPerChunk = 20_000

func (s *Service) writeEntrants(ctx context.Context, list *store.EntrantList, entrants []fair.Entrant) error {
	var data []byte
	seq := int64(0)
	for some := range slices.Chunk(entrants, entrantsPerChunk) {
		data = packEntrants(data[:0], some)
		if err := s.db.PutChunk(ctx, entrantsOf(*list), seq, data); err != nil {
			return err
		}
		seq++
	}
	list.Entrants, list.Tickets = int64(len(entrants)), fair.List{Entrants: entrants}.Tickets()
	return nil
}

func packEntrants(data []byte, entrants []fair.Entrant) []byte {
	for _, e := range entrants {
		data = pack.Int(pack.String(pack.String(data, string(e.ID)), e.Name), e.Weight)
	}
	return data
}

func unpackEntrants(entrants []fair.Entrant, r *pack.Reader) []fair.Entrant {
	for r.More() {
		entrants = append(entrants, fair.Entrant{ID: keyname.Name(r.Text()), Name: r.Text(), Weight: r.Int()})
	}
	return entrants
}

// entrantBatches yields non-empty batches of entrants, sorted by id. An error ends it.
type entrantBatches = iter.Seq2[[]fair.Entrant, error]

func (s *Service) listed(ctx context.Context, list store.EntrantList) entrantBatches {
	return func(yield func([]fair.Entrant, error) bool) {
		left := list.Entrants
		for data, err := range s.db.Chunks(ctx, entrantsOf(list)) {
			some := unpackEntrants(make([]fair.Entrant, 0, min(list.Entrants, entrantsPerChunk)), pack.NewReader(data))
			left -= int64(len(some))
			if !yield(some, err) || err != nil {
				return
			}
		}
		if left != 0 {
			yield(nil, problem.New(problem.Unavailable, "lottery.list_changed", list.Name))
		}
	}
}

func (s *Service) joined(ctx context.Context, l store.Lottery) entrantBatches {
	return func(yield func([]fair.Entrant, error) bool) {
		for after := keyname.Name(""); ; {
			joins, err := s.db.Joins(ctx, l.ID, after, entrantsPerChunk)
			some := make([]fair.Entrant, len(joins))
			for i, j := range joins {
				some[i], after = fair.Entrant{ID: j.Entrant, Name: j.Name, Weight: j.Weight}, j.Entrant
			}
			if len(some) == 0 && err == nil || !yield(some, err) || err != nil {
				return
			}
		}
	}
}

// merged is the union of two streams.
func merged(first, second entrantBatches) entrantBatches {
	return func(yield func([]fair.Entrant, error) bool) {
		nextA, stopA := iter.Pull2(first)
		defer stopA()
		nextB, stopB := iter.Pull2(second)
		defer stopB()
		var a, b []fair.Entrant
		var errA, errB error
		for {
			if len(a) == 0 {
				a, errA, _ = nextA()
			}
			if len(b) == 0 {
				b, errB, _ = nextB()
			}
			fromA, fromB, err := len(a), len(b), errors.Join(errA, errB)
			if fromA > 0 && fromB > 0 { // past the earlier of their ends, one of them has more to be read
				last := min(a[fromA-1].ID, b[fromB-1].ID)
				fromA, fromB = countUpTo(a, last), countUpTo(b, last)
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || fromA+fromB == 0 || !yield(union(a[:fromA], b[:fromB]), nil) {
				return
			}
			a = a[fromA:]
			b = b[fromB:]
		}
	}
}

// find returns where an id is among sorted entrants, or else where it would be.
func find(entrants []fair.Entrant, id keyname.Name) (at int, found bool) {
	return slices.BinarySearchFunc(entrants, id, func(e fair.Entrant, id keyname.Name) int { return cmp.Compare(e.ID, id) })
}

func countUpTo(entrants []fair.Entrant, id keyname.Name) int {
	at, _ := find(entrants, id+"\x00")
	return at
}

func gather(r entrantBatches) ([]fair.Entrant, error) {
	var parts [][]fair.Entrant
	for some, err := range r {
		parts = append(parts, some)
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(parts...), nil
}

// union merges sorted entrants. One who is in both has the higher weight, and the first name given.
func union(first, second []fair.Entrant) []fair.Entrant {
	if len(first) == 0 {
		return second
	} else if len(second) == 0 {
		return first
	}
	both := make([]fair.Entrant, 0, len(first)+len(second))
	for len(first) > 0 && len(second) > 0 {
		switch cmp.Compare(first[0].ID, second[0].ID) {
		case -1:
			both = append(both, first[0])
			first = first[1:]
		case 1:
			both = append(both, second[0])
			second = second[1:]
		default:
			both = append(both, same(first[0], second[0]))
			first = first[1:]
			second = second[1:]
		}
	}
	return append(append(both, first...), second...)
}

func same(first, second fair.Entrant) fair.Entrant {
	return fair.Entrant{ID: first.ID, Name: cmp.Or(first.Name, second.Name), Weight: max(first.Weight, second.Weight)}
}

func inOneBatch(entrants []fair.Entrant) entrantBatches {
	return func(yield func([]fair.Entrant, error) bool) {
		if len(entrants) > 0 {
			yield(entrants, nil)
		}
	}
}

// A field is everyone who has entered, with each spelling of an id apart. Its streams can be read again.
type field struct {
	all, members entrantBatches // members are those of the linked set
	most         int64
}

// stored returns the entrants of some lists, the copy of a linked set among them, and those who joined.
func (s *Service) stored(ctx context.Context, l store.Lottery, lists []store.EntrantList) field {
	f := field{all: s.joined(ctx, l), members: inOneBatch(nil), most: sumOf(l, lists).Entrants}
	for _, list := range slices.Backward(lists) {
		if list.FromSet {
			f.members = s.listed(ctx, list)
		}
		f.all = merged(s.listed(ctx, list), f.all)
	}
	return f
}

// unite finds the field's twins. A person is shown as the linked set spells them, since that is how its application knows them.
func (f field) unite(m Matcher) (twins, merger, error) {
	found, err := m.findTwins(f.all, f.most)
	if err != nil || len(found.people) == 0 {
		return found, merger{}, err
	}
	rank := map[keyname.Name]int{} // the lowest is shown
	for _, e := range slices.Concat(found.people...) {
		rank[e.ID] = 2
		if canonical(e.ID) != e.ID {
			rank[e.ID]++
		}
	}
	for some, err := range f.members {
		if err != nil {
			return found, merger{}, err
		}
		for _, member := range some {
			if _, twin := rank[member.ID]; twin {
				rank[member.ID] -= 2
			}
		}
	}
	return found, found.merger(func(a, b fair.Entrant) int { return rank[a.ID] - rank[b.ID] }), nil
}

// people streams the field with each person once.
func (f field) people(m Matcher) entrantBatches {
	return func(yield func([]fair.Entrant, error) bool) {
		_, merger, err := f.unite(m)
		if err != nil {
			yield(nil, err)
			return
		}
		for some, err := range f.all {
			if !yield(merger.apply(slices.Clone(some)), err) {
				return
			}
		}
	}
}

// Entered returns the people who are stored: those on lists, those who joined, and the copy of a linked set.
func (s *Service) Entered(ctx context.Context, l store.Lottery) ([]fair.Entrant, error) {
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	return gather(s.stored(ctx, l, lists).people(MatcherFor(l)))
}
