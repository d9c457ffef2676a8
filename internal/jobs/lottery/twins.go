package lottery

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"steward/internal/fair"
	"steward/internal/keyname"
)

// Twins are different spellings of one person's id. They are found as the entrants are read, so it does not matter how or when each came in.
type twins struct {
	// people has each person who has several spellings, in the order in which those were read.
	people [][]fair.Entrant
	// alike has some ids that count as different people, and may not be.
	alike []LookAlikes
}

// LookAlikes are ids that differ only by letter case or, where the region does not make them phone numbers, by how a number is written.
type LookAlikes struct {
	IDs     []keyname.Name `json:"ids"`
	Numbers bool           `json:"numbers,omitempty"`
}

const mostLookAlikes = 20

// findTwins reads about so many entrants twice: to see which digests come more than once, and to compare the ids that have them.
func (m Matcher) findTwins(entrants entrantBatches, about int64) (twins, error) {
	words := 1 << bits.Len64(uint64(about/2)) // 32 to 64 bits an entrant
	once, again := make([]uint64, words), make([]uint64, words)
	place := func(digest uint64) (word int, bit uint64) { return int(digest>>6) & (words - 1), 1 << (digest & 63) }
	for some, err := range entrants {
		if err != nil {
			return twins{}, err
		}
		for _, e := range some {
			word, bit := place(m.digest(e.ID))
			again[word] |= once[word] & bit
			once[word] |= bit
		}
	}
	suspects := map[uint64][]fair.Entrant{}
	for some, err := range entrants {
		if err != nil {
			return twins{}, err
		}
		for _, e := range some {
			digest := m.digest(e.ID)
			if word, bit := place(digest); again[word]&bit != 0 {
				suspects[digest] = append(suspects[digest], e)
			}
		}
	}
	var found twins
	for _, group := range suspects {
		found.compare(m, group)
	}
	slices.SortFunc(found.alike, func(a, b LookAlikes) int { return cmp.Compare(a.IDs[0], b.IDs[0]) })
	found.alike = found.alike[:min(len(found.alike), mostLookAlikes)]
	return found, nil
}

// compare sorts entrants who share a digest into people.
func (t *twins) compare(m Matcher, group []fair.Entrant) {
	const few = 16
	if len(group) <= few {
		group = slices.DeleteFunc(slices.Clone(group), func(e fair.Entrant) bool {
			return !slices.ContainsFunc(group, func(other fair.Entrant) bool { return other.ID != e.ID && couldBeOne(e.ID, other.ID) })
		})
	}
	if len(group) < 2 {
		return
	}
	people := map[keyname.Name][]fair.Entrant{}
	for _, e := range group {
		key := m.key(e.ID)
		people[key] = append(people[key], e)
	}
	var ids []keyname.Name
	for _, key := range slices.Sorted(maps.Keys(people)) {
		ids = append(ids, people[key][0].ID)
		if len(people[key]) > 1 {
			t.people = append(t.people, people[key])
		}
	}
	if len(ids) > 1 && len(ids) <= few && m.lookAlike(ids[0], ids[1]) {
		t.alike = append(t.alike, LookAlikes{IDs: ids, Numbers: appendDigits(nil, canonical(ids[0])) != nil})
	}
}

func (m Matcher) lookAlike(a, b keyname.Name) bool {
	a, b = canonical(a), canonical(b)
	if appendDigits(nil, a) == nil {
		return strings.EqualFold(string(a), string(b))
	}
	first, second := longDigits(a), longDigits(b)
	written := strings.ContainsFunc(string(a+b), func(r rune) bool { return !unicode.IsDigit(r) })
	nested := first != "" && second != "" && (strings.HasSuffix(first, second) || strings.HasSuffix(second, first))
	return m.Region != NoRegion && written && nested && (m.phone(a) == "" || m.phone(b) == "")
}

// A merger makes one entrant of each person's spellings.
type merger struct {
	// into has every such spelling, and the entrant that it becomes.
	into map[keyname.Name]fair.Entrant
	// spellings has, by the id that stands for each such person, all of theirs.
	spellings map[keyname.Name][]keyname.Name
}

// merger keeps the id that comes first in an order, with the highest weight and the first name given.
func (t twins) merger(order func(a, b fair.Entrant) int) merger {
	m := merger{map[keyname.Name]fair.Entrant{}, map[keyname.Name][]keyname.Name{}}
	for _, person := range t.people {
		slices.SortStableFunc(person, order)
		whole := person[0]
		for _, e := range person {
			whole = same(whole, e)
		}
		for _, e := range person {
			m.into[e.ID] = whole
			m.spellings[whole.ID] = append(m.spellings[whole.ID], e.ID)
		}
	}
	return m
}

// apply merges some entrants in place.
func (m merger) apply(entrants []fair.Entrant) []fair.Entrant {
	if len(m.into) == 0 {
		return entrants
	}
	kept := entrants[:0]
	for _, e := range entrants {
		whole, twin := m.into[e.ID]
		if !twin {
			kept = append(kept, e)
		} else if whole.ID == e.ID {
			kept = append(kept, whole)
		}
	}
	return kept
}
