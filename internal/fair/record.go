package fair

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"steward/internal/keyname"
	"steward/internal/problem"
)

const (
	format  = "steward-draw"
	version = 1

	// MaxRecordBytes is above the size of any record that Steward writes.
	MaxRecordBytes = 4 << 30
)

// Record lets its holder recompute a draw's winners.
type Record struct {
	Format     string    `json:"format"`
	Version    int       `json:"version"`
	Lottery    string    `json:"lottery"`
	DrawnAt    time.Time `json:"drawn_at"`
	Seed       string    `json:"seed"`
	SeedHash   string    `json:"seed_sha256"`
	ListHash   string    `json:"list_sha256"`
	ResultHash string    `json:"result_sha256"`
	Places     []Place   `json:"places"`
	List
}

// resultHash covers what the list's hash and the seed do not determine.
func (r Record) resultHash() string {
	d := newDigest("steward-result-1")
	d.text(r.ListHash)
	d.text(r.Lottery)
	d.number(r.DrawnAt.UnixMilli())
	for _, p := range r.Places {
		d.number(int64(p.Ticket))
	}
	return d.sum()
}

// Write writes the record as JSON, one entrant a line, and returns the SHA-256 of those bytes.
func (r Record) Write(w io.Writer) (hash string, err error) {
	entrants := r.Entrants
	r.Entrants, r.ResultHash = nil, r.resultHash()
	head, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 1<<16)
	line := append(bytes.TrimSuffix(head, []byte("\n}")), ",\n  \"entrants\": ["...)
	for i, e := range entrants {
		if i > 0 {
			line = append(line, ',')
		}
		if line, err = e.appendJSON(append(line, "\n    "...)); err != nil {
			return "", err
		}
		if _, err := out.Write(line); err != nil {
			return "", err
		}
		line = line[:0]
	}
	if _, err := out.Write(append(line, "\n  ]\n}\n"...)); err != nil {
		return "", err
	}
	err = out.Flush()
	return hex.EncodeToString(sum.Sum(nil)), err
}

// appendJSON is several times quicker than json.Marshal for the usual entrant, which needs no escapes.
func (e Entrant) appendJSON(line []byte) ([]byte, error) {
	if !plain(string(e.ID)) || !plain(e.Name) {
		data, err := json.Marshal(e)
		return append(line, data...), err
	}
	line = append(append(line, `{"id":"`...), e.ID...)
	if e.Name != "" {
		line = append(append(line, `","name":"`...), e.Name...)
	}
	return append(strconv.AppendInt(append(line, `","weight":`...), e.Weight, 10), '}'), nil
}

func plain(s string) bool {
	for _, r := range s {
		if r < ' ' || r == '"' || r == '\\' || r == '\uFFFD' {
			return false
		}
	}
	return true
}

// ReadExcluded returns the ids that a record has as excluded. They come before its entrants, which it does not read.
func ReadExcluded(record io.Reader) (ids []keyname.Name, err error) {
	decoder := json.NewDecoder(record)
	if _, err := decoder.Token(); err != nil {
		return nil, fmt.Errorf("read the record: %w", err)
	}
	for {
		field, err := decoder.Token()
		if err != nil {
			return nil, fmt.Errorf("read the record: %w", err)
		}
		if field == "excluded" {
			err := decoder.Decode(&ids)
			return ids, err
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("read the record: %w", err)
		}
	}
}

// Verify reads a record and recomputes its winners. It returns the record and the SHA-256 of its bytes.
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
	case r.Format != format || r.Version != version:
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

// fault returns the first thing in the record that does not follow from the rest.
func (r Record) fault() string {
	switch {
	case SeedHash(r.Seed) != r.SeedHash:
		return "the seed does not match its hash"
	case r.Hash() != r.ListHash:
		return "the entrants, prizes or exclusions do not match the list's hash"
	case !r.wellFormed():
		return "the list is out of order, repeats an entrant, or is past the limits"
	case len(r.Places) != r.places():
		return "the number of winners and reserves is wrong"
	}
	d, drawn, covered := newDeal(r.Seed, r.ListHash, r.List), map[int]bool{}, 0
	for i, p := range r.Places {
		if p.Ticket < covered || p.Ticket >= len(d.holders) {
			return "ticket " + strconv.Itoa(p.Ticket) + " was not in the hat"
		}
		for ; covered < p.Ticket/Block*Block; covered++ {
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
	if r.resultHash() != r.ResultHash {
		return "the tickets, name or time do not match the result's hash"
	}
	return ""
}

func (l List) wellFormed() bool {
	for i, e := range l.Entrants {
		_, excluded := slices.BinarySearch(l.Excluded, e.ID)
		if excluded || e.Weight < 1 || e.Weight > MaxTickets || i > 0 && l.Entrants[i-1].ID >= e.ID {
			return false
		}
	}
	for _, prize := range l.Prizes {
		if prize.Quantity < 1 || prize.Quantity > MaxPlaces {
			return false
		}
	}
	return l.Reserves >= 0 && l.Reserves <= MaxPlaces && l.Tickets() <= MaxTickets && slices.IsSorted(l.Excluded)
}
