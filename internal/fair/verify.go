package fair

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"

	"steward/internal/problem"
)

// MaxRecordBytes is above the size of any record that Steward writes.
const MaxRecordBytes = 4 << 30

// Verify reads a record of either version, public or not, and recomputes its winners. It returns the record and the SHA-256 of its bytes.
func Verify(file io.Reader) (r Record, hash string, err error) {
	sum := sha256.New()
	decoder := json.NewDecoder(io.TeeReader(io.LimitReader(file, MaxRecordBytes), sum))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&r)
	switch {
	case r.Format == format && r.Version > version:
		return r, "", problem.Flag("", "The record has version %d, from a newer Steward. Upgrade this program.", r.Version)
	case err != nil:
		return r, "", problem.Flag("", "This is not a draw record: %v.", err)
	case r.Format != format || r.Version < 1:
		return r, "", problem.Flag("", "This is not a draw record.")
	}
	if _, err := decoder.Token(); err != io.EOF {
		return r, "", problem.Flag("", "Something has been added after the end of the record.")
	}
	if fault := r.fault(); fault != "" {
		return r, "", problem.Flag("", "The record does not verify: %s.", fault)
	}
	return r, hex.EncodeToString(sum.Sum(nil)), nil
}

const (
	listFault   = "the entrants, prizes or exclusions do not match the list's hash"
	countFault  = "the number of winners and reserves is wrong"
	resultFault = "the tickets, name or time do not match the result's hash"
)

// fault returns the first thing in the record that does not follow from the rest.
func (r *Record) fault() string {
	switch {
	case SeedHash(r.Seed) != r.SeedHash:
		return "the seed does not match its hash"
	case !r.withinLimits() || !r.inOrder():
		return "the list is out of order, repeats an entrant, or is past the limits"
	case r.Version == 1:
		return r.faultInVersion1()
	case r.IsPublic() && (r.Entrants != nil || r.Excluded != nil || r.SaltKey != SaltKey{}):
		return "it has both leaves and names"
	case groupTree(r.Size(), r.leaf).Root().String() != r.ListHash || !r.IsPublic() && r.namesHash() != r.NamesHash:
		return listFault
	case r.commitment() != r.Commitment:
		return "the name, list, prizes, order of tickets or round do not match the commitment"
	}
	if fault := r.Beacon.fault(); fault != "" {
		return fault
	}
	switch {
	case !slices.Equal(r.Places, r.winners()):
		return "the winners and reserves do not follow from the commitment"
	case r.resultHash() != r.ResultHash:
		return resultFault
	}
	return ""
}

func (b *Beacon) fault() string {
	switch {
	case b == nil:
		return ""
	case !b.Chain.Sound():
		return "the beacon's chain is malformed, or has quicknet's hash and not its key"
	case b.Round != NewBeacon(b.Chain, b.DrawAt, b.CommittedAt).Round:
		return "the beacon's round does not follow from the times of the draw and the commitment"
	case !b.Chain.Signed(b.Round, b.Signature):
		return "the beacon's signature is wrong"
	}
	return ""
}

func (r *Record) withinLimits() bool {
	var tickets int64
	for i := range r.Size() {
		if r.weight(i) < 1 || r.weight(i) > MaxTickets {
			return false
		}
		tickets += r.weight(i)
	}
	for _, prize := range r.Prizes {
		if prize.Quantity < 1 || prize.Quantity > MaxPlaces {
			return false
		}
	}
	noTicket := func(ticket int) bool { return ticket < 0 || int64(ticket) >= tickets }
	return r.Reserves >= 0 && r.Reserves <= MaxPlaces && tickets > 0 && tickets <= MaxTickets && !slices.ContainsFunc(r.Order, noTicket)
}

func (l List) inOrder() bool {
	for i, e := range l.Entrants {
		if _, excluded := slices.BinarySearch(l.Excluded, e.ID); excluded || i > 0 && l.Entrants[i-1].ID >= e.ID {
			return false
		}
	}
	return slices.IsSorted(l.Excluded)
}
