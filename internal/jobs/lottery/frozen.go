package lottery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/store"
)

// A draw freezes its list before it deals. Each try writes an edition of its own, and the one that commits makes that the lottery's.

// headOf holds the record without its entrants.
func headOf(l store.Lottery) store.Blob { return store.Blob{Owner: l.ID, Name: "head " + l.Edition} }

// notesOf holds, for a draw that waits for a beacon, what the roll knew besides its list.
func notesOf(l store.Lottery) store.Blob { return store.Blob{Owner: l.ID, Name: "notes " + l.Edition} }

// spellingsBlob holds all the ids of each person who entered under several, the one in the list first.
func spellingsBlob(l store.Lottery) store.Blob {
	return store.Blob{Owner: l.ID, Name: "spellings " + l.Edition}
}

func (s *Service) putJSON(ctx context.Context, blob store.Blob, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.db.PutChunk(ctx, blob, 0, data)
}

func (s *Service) getJSON(ctx context.Context, blob store.Blob, value any) error {
	chunk, err := s.db.Chunk(ctx, blob, 0)
	if err != nil {
		return err
	}
	return json.Unmarshal(chunk.Data, value)
}

func (s *Service) writeHead(ctx context.Context, l store.Lottery, record fair.Record) error {
	record.Entrants = nil
	return s.putJSON(ctx, headOf(l), record)
}

// writeGroups stores each group as its path, and then its entrants.
func (s *Service) writeGroups(ctx context.Context, l store.Lottery, entrants []fair.Entrant, tree fair.Tree) error {
	const groupsPerWrite = 400
	seq := 0
	for many := range slices.Chunk(entrants, groupsPerWrite*fair.GroupSize) {
		var groups []store.ListGroup
		for some := range slices.Chunk(many, fair.GroupSize) {
			var path []byte
			for _, sibling := range tree.Path(seq) {
				path = append(path, sibling[:]...)
			}
			data := packEntrants(pack.String(make([]byte, 0, 1<<13), string(path)), some)
			groups = append(groups, store.ListGroup{LotteryID: l.ID, Edition: l.Edition, Start: some[0].ID, Seq: seq, Data: data})
			seq++
		}
		if err := s.db.AddListGroups(ctx, groups); err != nil {
			return fmt.Errorf("store the frozen list: %w", err)
		}
	}
	return nil
}

// A group is a few neighbours in a frozen list.
type group struct {
	first    int // the position of its first entrant
	entrants []fair.Entrant
	path     []fair.Hash
}

func readGroup(stored store.ListGroup) group {
	r := pack.NewReader(stored.Data)
	g := group{first: stored.Seq * fair.GroupSize}
	for sibling := range slices.Chunk([]byte(r.Text()), len(fair.Hash{})) {
		g.path = append(g.path, fair.Hash(sibling))
	}
	g.entrants = unpackEntrants(make([]fair.Entrant, 0, fair.GroupSize), r)
	return g
}

// frozenEntrants streams a frozen list.
func (s *Service) frozenEntrants(ctx context.Context, l store.Lottery) entrantBatches {
	return func(yield func([]fair.Entrant, error) bool) {
		for last, left := (store.ListGroup{Seq: -1}), l.Entrants; left > 0; {
			groups, err := s.db.ListGroupsAfter(ctx, l, last)
			if len(groups) == 0 {
				yield(nil, errors.Join(err, errErased))
				return
			}
			for _, last = range groups {
				some := readGroup(last).entrants
				left -= int64(len(some))
				if !yield(some, nil) {
					return
				}
			}
		}
	}
}

// groupFor returns the group that an id is in if it is in any. That has no entrants if the id comes before them all.
func (s *Service) groupFor(ctx context.Context, l store.Lottery, id keyname.Name) (group, error) {
	for below := math.MaxInt32; ; {
		found, err := s.db.ListGroupBefore(ctx, l, id, below)
		if len(found) == 0 {
			return group{}, err
		}
		if g := readGroup(found[0]); g.entrants[0].ID <= id {
			return g, nil
		}
		below = found[0].Seq // very long ids can begin alike
	}
}

// CheckHasProof refuses a lottery that has no public record: one that is undrawn or erased, or whose record has version 1.
func CheckHasProof(l store.Lottery) error {
	if l.State == store.Drawn && l.Edition == "" {
		return problem.New(problem.NotFound, "lottery.no_proof")
	}
	return CheckHasRecord(l)
}

// WritePublicRecord writes the record that names nobody. It is worked out afresh, a little at a time.
func (s *Service) WritePublicRecord(ctx context.Context, l store.Lottery, w io.Writer) error {
	if err := CheckHasProof(l); err != nil {
		return err
	}
	var record fair.Record
	if err := s.getJSON(ctx, headOf(l), &record); err != nil {
		return fmt.Errorf("read the record: %w", err)
	}
	return record.WritePublic(w, s.frozenEntrants(ctx, l))
}
