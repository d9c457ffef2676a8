package fair

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"steward/internal/keyname"
)

const (
	format  = "steward-draw"
	version = 2
)

// Record lets its holder recompute a draw's winners. The auditor's has the entrants and the key to their
// salts. The public one has leaves in their place, and names nobody.
type Record struct {
	Format     string    `json:"format"`
	Version    int       `json:"version"`
	Lottery    string    `json:"lottery"`
	DrawnAt    time.Time `json:"drawn_at"`
	Seed       string    `json:"seed"`
	SeedHash   string    `json:"seed_sha256"`
	ListHash   string    `json:"list_sha256"` // the Merkle root
	NamesHash  string    `json:"names_sha256"`
	Order      []int     `json:"order"`
	Beacon     *Beacon   `json:"beacon,omitempty"`
	Commitment string    `json:"commitment_sha256"`
	ResultHash string    `json:"result_sha256"`
	Places     []Place   `json:"places"`
	SaltKey    SaltKey   `json:"salt_key,omitzero"`
	List
	Leaves []Leaf `json:"leaves,omitempty"`
}

// IsPublic reports whether it has leaves in place of entrants.
func (r *Record) IsPublic() bool { return r.Leaves != nil }

// Size is how many could win.
func (r *Record) Size() int { return len(r.Entrants) + len(r.Leaves) }

// places is how many entrants the draw picks.
func (r *Record) places() int { return min(Awards(r.Prizes)+r.Reserves, r.Size()) }

func (r *Record) weight(i int) int64 {
	if i < len(r.Leaves) {
		return r.Leaves[i].Weight
	}
	return r.Entrants[i-len(r.Leaves)].Weight
}

func (r *Record) leaf(i int) Leaf {
	if r.IsPublic() {
		return r.Leaves[i]
	}
	return r.SaltKey.Leaf(r.Entrants[i])
}

// Write writes the auditor's record, and returns the SHA-256 of its bytes.
func (r Record) Write(w io.Writer) (hash string, err error) {
	entrants := r.Entrants
	r.Entrants = nil
	sum := sha256.New()
	all := func(yield func([]Entrant, error) bool) { yield(entrants, nil) }
	err = r.writeWith(io.MultiWriter(w, sum), "entrants", all, Entrant.appendJSON)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// WritePublic writes the public record. The entrants come in batches, so that it need not hold them all.
func (r Record) WritePublic(w io.Writer, entrants iter.Seq2[[]Entrant, error]) error {
	key := r.SaltKey
	r.SaltKey, r.Excluded, r.Entrants = SaltKey{}, nil, nil
	r.Places = slices.Clone(r.Places)
	for i := range r.Places {
		r.Places[i].Entrant, r.Places[i].Name = "", ""
	}
	return r.writeWith(w, "leaves", entrants, func(e Entrant, line []byte) ([]byte, error) {
		leaf := key.Leaf(e)
		line = hex.AppendEncode(append(line, `{"tag":"`...), leaf.Tag[:])
		return append(strconv.AppendInt(append(line, `","weight":`...), leaf.Weight, 10), '}'), nil
	})
}

// writeWith writes the record as JSON, with a last field that has a line for each entrant.
func (r Record) writeWith(w io.Writer, field string, entrants iter.Seq2[[]Entrant, error], appendLine func(Entrant, []byte) ([]byte, error)) error {
	head, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 1<<16)
	line := fmt.Appendf(bytes.TrimSuffix(head, []byte("\n}")), ",\n  %q: [", field)
	for some, err := range entrants {
		if err != nil {
			return err
		}
		for _, e := range some {
			if line, err = appendLine(e, append(line, "\n    "...)); err != nil {
				return err
			}
			if _, err := out.Write(line); err != nil {
				return err
			}
			line = append(line[:0], ',')
		}
	}
	if _, err := out.WriteString("\n  ]\n}\n"); err != nil {
		return err
	}
	return out.Flush()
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
