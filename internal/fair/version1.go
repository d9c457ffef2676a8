package fair

import "strconv"

// Version 1 has a plain hash of the list, and its tickets were popped after the deal, a pool at a time. Steward only verifies it.

func (r *Record) faultInVersion1() string {
	switch {
	case r.IsPublic() || r.Beacon != nil || r.Order != nil || r.Commitment+r.NamesHash != "" || r.SaltKey != SaltKey{}:
		return "it has fields that version 1 lacks"
	case r.listHash1() != r.ListHash:
		return listFault
	case len(r.Places) != r.places():
		return countFault
	}
	d := newDeal(r.Seed+r.ListHash, r.Size(), r.weight)
	drawn, covered := map[int]bool{}, 0
	for i, p := range r.Places {
		if p.Ticket < covered || p.Ticket >= len(d.holders) {
			return "ticket " + strconv.Itoa(p.Ticket) + " was not in the pool"
		}
		for ; covered < p.Ticket/PoolSize*PoolSize; covered++ {
			if !drawn[d.holder(covered)] {
				return "ticket " + strconv.Itoa(covered) + " was passed over"
			}
		}
		holder := d.holder(p.Ticket)
		if drawn[holder] || p != r.place(i, p.Ticket, holder) {
			return "place " + strconv.Itoa(i+1) + " does not follow from its ticket"
		}
		drawn[holder] = true
	}
	if r.resultHash1() != r.ResultHash {
		return resultFault
	}
	return ""
}

func (l List) listHash1() string {
	d := newDigest("steward-list-1")
	d.prizes(l)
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

func (r *Record) resultHash1() string {
	d := newDigest("steward-result-1")
	d.text(r.ListHash)
	d.text(r.Lottery)
	d.outcome(r)
	return d.sum()
}
