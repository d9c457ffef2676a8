package lottery

import (
	"cmp"
	"iter"
	"slices"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
)

// sifted is a list's rows, sorted into its entrants and the remarks on all that add nobody.
type sifted struct {
	entrants        []fair.Entrant
	remarks         []Remark // the rejections and then the repeats, each by row
	added, rejected int64
	people, tickets int64 // of the lottery, with this list
	alike           []LookAlikes
}

type row struct {
	fair.Entrant
	number int
}

// sift compares a list's rows with each other, and with the entrants that the lottery had before.
func sift(m Matcher, entries iter.Seq2[Entry, error], before []fair.Entrant) (sifted, error) {
	var s sifted
	rows, err := s.read(entries)
	if err != nil {
		return s, err
	}
	spellings := make([]fair.Entrant, 0, len(rows))
	for _, r := range rows {
		if last := len(spellings) - 1; last >= 0 && spellings[last].ID == r.ID {
			spellings[last] = same(spellings[last], r.Entrant)
		} else {
			spellings = append(spellings, r.Entrant)
		}
	}
	everyone := union(before, spellings)
	found, err := m.findTwins(inOneBatch(everyone), int64(len(everyone)))
	if err != nil {
		return s, err
	}
	s.alike = found.alike
	merger := found.merger(func(a, b fair.Entrant) int { return cmp.Compare(a.ID, b.ID) })
	for _, e := range everyone {
		if whole, twin := merger.into[e.ID]; !twin || whole.ID == e.ID {
			s.people++
			s.tickets += max(e.Weight, whole.Weight)
		}
	}
	s.account(rows, before, merger)
	slices.SortFunc(s.remarks[s.rejected:], func(a, b Remark) int { return a.Row - b.Row })
	return s, nil
}

// read notes the rows that are rejected, and returns the others by id and then by number.
func (s *sifted) read(entries iter.Seq2[Entry, error]) ([]row, error) {
	var rows []row
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		if err := withinLimits(int64(len(rows)+len(s.remarks)+1), 0); err != nil {
			return nil, err
		}
		if e.Fault == "" {
			rows = append(rows, row{e.Entrant, e.Row})
		} else {
			s.remarks = append(s.remarks, Remark{Row: e.Row, Rejected: true, Value: string(e.ID), Reason: e.Fault})
		}
	}
	s.rejected = int64(len(s.remarks))
	switch {
	case len(rows) > 0:
		slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.ID, b.ID), a.number-b.number) })
		return rows, nil
	case s.rejected > 0:
		return nil, problem.Field("entrants", "lottery.all_rejected", s.remarks[0].Row, s.remarks[0].Reason)
	}
	return nil, problem.Field("entrants", "lottery.empty_list")
}

// account goes through the rows a person at a time. Each person is stored as their first row spells them.
func (s *sifted) account(rows []row, before []fair.Entrant, merger merger) {
	s.entrants = make([]fair.Entrant, 0, len(rows))
	twinRows := map[keyname.Name][]row{}
	for len(rows) > 0 {
		id, end := rows[0].ID, 1
		for end < len(rows) && rows[end].ID == id {
			end++
		}
		if whole, twin := merger.into[id]; twin {
			twinRows[whole.ID] = append(twinRows[whole.ID], rows[:end]...)
		} else {
			s.addPerson(rows[:end], before, id)
		}
		rows = rows[end:]
	}
	single := len(s.entrants)
	for id, rows := range twinRows {
		slices.SortFunc(rows, func(a, b row) int { return a.number - b.number })
		s.addPerson(rows, before, merger.spellings[id]...)
	}
	slices.SortFunc(s.entrants[single:], func(a, b fair.Entrant) int { return cmp.Compare(a.ID, b.ID) })
	s.entrants = union(s.entrants[:single], s.entrants[single:])
}

// addPerson takes one person's rows, in order.
func (s *sifted) addPerson(rows []row, before []fair.Entrant, spellings ...keyname.Name) {
	first, person := rows[0], rows[0].Entrant
	known := false
	for _, id := range spellings {
		if at, found := find(before, id); found && !known {
			known = true
			s.repeat(first, before[at], "lottery.already_entered")
		}
	}
	if !known {
		s.added++
	}
	for _, r := range rows[1:] {
		s.repeat(r, person, message.New("lottery.same_as_row", first.number))
		person = same(person, r.Entrant)
	}
	s.entrants = append(s.entrants, person)
}

func (s *sifted) repeat(r row, of fair.Entrant, reason message.Message) {
	if r.Weight != of.Weight {
		reason = message.New("lottery.higher_weight", reason, max(r.Weight, of.Weight))
	}
	s.remarks = append(s.remarks, Remark{Row: r.number, Value: string(r.ID), Reason: reason})
}
