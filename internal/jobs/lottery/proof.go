package lottery

import (
	"context"
	"encoding/hex"
	"slices"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/store"
)

// ReceiptPath is an entrant's private page, or "" for a lottery that can have none.
func ReceiptPath(l store.Lottery, id keyname.Name) string {
	if l.State == store.Drawn && CheckHasProof(l) != nil {
		return ""
	}
	return receiptLink.path(l, string(id), "")
}

// EntrantReceipt is what one entrant may know of a draw.
type EntrantReceipt struct {
	Lottery store.Lottery
	Entrant keyname.Name
	// Withheld is set if the link's holder has not shown that the id is theirs, and did not make its only entry.
	Withheld bool
	// Proof is nil until the list is frozen, and for someone who is not in it.
	Proof *Proof
	// Place is nil unless they were drawn.
	Place *store.Place
	// Next is the path of their receipt for the next round, if they have stayed in for that.
	Next string
}

// A Proof shows that an id is in a list, by the method in docs/draw-method.md.
type Proof struct {
	ID     string      `json:"id_hex"`
	Salt   string      `json:"salt"`
	Tag    fair.Hash   `json:"tag"`
	Weight int64       `json:"weight"`
	Leaf   int         `json:"leaf"` // from 1
	Leaves int64       `json:"leaves"`
	Path   []fair.Hash `json:"path"`
	Root   string      `json:"list_sha256"`
}

// EntrantReceipt follows a receipt's link. It takes no longer for a long list than for a short one.
func (s *Service) EntrantReceipt(ctx context.Context, token string) (EntrantReceipt, error) {
	l, values, err := s.follow(ctx, receiptLink, token)
	if err != nil {
		return EntrantReceipt{}, err
	}
	r := EntrantReceipt{Lottery: l, Entrant: keyname.Name(values[0])}
	if l.Edition == "" {
		return r, nil
	}
	if form := values[1]; form != "" {
		entry, err := s.db.SignUp(ctx, l.ID, MatcherFor(l).key(r.Entrant))
		if err != nil && !problem.Is(err, problem.NotFound) {
			return r, err
		}
		if r.Withheld = entry.Form != form; r.Withheld {
			return r, nil
		}
	}
	if r.Next, err = s.nextReceipt(ctx, l, r.Entrant, values[1]); err != nil {
		return r, err
	}
	if r.Proof, err = s.prove(ctx, l, r.Entrant); err != nil {
		return r, err
	}
	if r.Proof == nil {
		if r.Entrant, err = s.listedAs(ctx, l, r.Entrant); err != nil {
			return r, err
		}
		if r.Proof, err = s.prove(ctx, l, r.Entrant); err != nil {
			return r, err
		}
	}
	places, err := s.db.PlacesOf(ctx, l.ID, r.Entrant)
	if len(places) > 0 {
		r.Place = &places[0]
	}
	return r, err
}

func (s *Service) nextReceipt(ctx context.Context, l store.Lottery, id keyname.Name, form string) (string, error) {
	next, err := s.db.NextRound(ctx, l.ID)
	if problem.Is(err, problem.NotFound) || err == nil && next.Secret == "" {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	entry, err := s.db.SignUp(ctx, next.ID, MatcherFor(next).key(id))
	if problem.Is(err, problem.NotFound) || err == nil && entry.ConsentedAt.After(next.CreatedAt.Time) { // that would show who has entered anew
		return "", nil
	}
	return receiptLink.path(next, string(id), form), err
}

func (s *Service) prove(ctx context.Context, l store.Lottery, id keyname.Name) (*Proof, error) {
	g, err := s.groupFor(ctx, l, id)
	at, found := find(g.entrants, id)
	if !found {
		return nil, err
	}
	key := saltKey(l)
	salt, leaf := key.Salt(string(id)), key.Leaf(g.entrants[at])
	return &Proof{
		ID: hex.EncodeToString([]byte(id)), Salt: hex.EncodeToString(salt[:]), Tag: leaf.Tag, Weight: leaf.Weight,
		Leaf: g.first + at + 1, Leaves: l.Entrants, Path: append(key.PathInGroup(g.entrants, at), g.path...), Root: l.ListHash,
	}, nil
}

// listedAs returns the spelling that stands for a person in the frozen list.
func (s *Service) listedAs(ctx context.Context, l store.Lottery, id keyname.Name) (keyname.Name, error) {
	var people [][]keyname.Name
	err := s.getJSON(ctx, spellingsBlob(l), &people)
	for _, spellings := range people {
		if slices.Contains(spellings, id) {
			return spellings[0], nil
		}
	}
	return id, err
}
