package lottery

import (
	"context"
	"strings"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// MostFound is how many entrants a search returns.
const MostFound = 50

// Found is the first entrants that a search finds, in byte order.
type Found struct {
	Entrants []FoundEntrant `json:"entrants"`
	Count    int            `json:"count" doc:"Of all that match."`
}

// FoundEntrant is an entrant, and why they may not win if that is so.
type FoundEntrant struct {
	Exclusion
	Weight  int64  `json:"weight"`
	Receipt string `json:"receipt_url,omitempty" doc:"Their private page."`
}

// Search finds the entrants whose id or name has some text in it, or who are the person with that id.
func (s *Service) Search(ctx context.Context, l store.Lottery, text string) (Found, error) {
	if !l.ErasedAt.IsZero() {
		return Found{}, CheckHasRecord(l)
	}
	review, err := s.ReviewOf(ctx, l) // first, since it may need the room too
	if err != nil {
		return Found{}, err
	}
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return Found{}, err
	}
	defer release()
	_, entered, err := s.everyone(ctx, l)
	if err != nil {
		return Found{}, err
	}
	m, id := MatcherFor(l), canonical(keyname.Name(strings.TrimSpace(text)))
	part, digest := strings.ToLower(string(id)), m.digest(id)
	var first []fair.Entrant
	found := Found{Entrants: []FoundEntrant{}}
	for some, err := range entered.people(m) {
		if err != nil {
			return found, err
		}
		for _, e := range some {
			named := strings.Contains(strings.ToLower(string(e.ID)), part) || strings.Contains(strings.ToLower(e.Name), part)
			if !named && (m.digest(e.ID) != digest || !m.same(e.ID, id)) {
				continue
			}
			found.Count++
			if found.Count <= MostFound {
				first = append(first, e)
			}
		}
	}
	excluded := map[keyname.Name]Exclusion{}
	for _, exclusion := range review.Excluded {
		excluded[exclusion.Entrant] = exclusion
	}
	base, err := s.BaseURL(ctx)
	if err != nil {
		return found, err
	}
	for _, e := range first {
		exclusion := excluded[e.ID]
		exclusion.Entrant, exclusion.Name = e.ID, e.Name
		entrant := FoundEntrant{Exclusion: exclusion, Weight: e.Weight}
		if path := ReceiptPath(l, e.ID); path != "" {
			entrant.Receipt = base + path
		}
		found.Entrants = append(found.Entrants, entrant)
	}
	return found, nil
}

// Remove keeps an entrant from winning, however their id is spelt and even if they enter again. Entries must be open.
func (s *Service) Remove(ctx context.Context, by access.Actor, ref string, entrant keyname.Name, reason string) error {
	if err := words.Line("reason", "lottery.the_reason", &reason); err != nil {
		return err
	}
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return err
	}
	if entrant, err = s.entrantWithID(ctx, l, entrant); err != nil {
		return err
	}
	return s.whileOpen(ctx, by, l.ID, message.New("lottery.audit_remove_entrant", l.Name), func(tx store.Tx) (bool, error) {
		return s.db.AddRemovals(tx, store.Removal{LotteryID: l.ID, Entrant: entrant, Reason: reason, RemovedBy: by.Name, RemovedAt: store.Now()})
	})
}

// entrantWithID returns a spelling under which a person has entered.
func (s *Service) entrantWithID(ctx context.Context, l store.Lottery, id keyname.Name) (keyname.Name, error) {
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return "", err
	}
	defer release()
	entrants, _, err := s.everyone(ctx, l)
	if err != nil {
		return "", err
	}
	m := MatcherFor(l)
	digest := m.digest(id)
	for _, e := range entrants {
		if m.digest(e.ID) == digest && m.same(e.ID, id) {
			return e.ID, nil
		}
	}
	return "", problem.New(problem.NotFound, "lottery.no_such_entrant")
}

// PutBack takes back the removal of an entrant. Entries must be open.
func (s *Service) PutBack(ctx context.Context, by access.Actor, ref string, entrant keyname.Name) error {
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return err
	}
	return s.whileOpen(ctx, by, l.ID, message.New("lottery.audit_put_back", l.Name), func(tx store.Tx) (changed bool, err error) {
		removals, err := s.db.Removals(tx, l.ID)
		if err != nil {
			return false, err
		}
		m := MatcherFor(l)
		for _, removal := range removals {
			if !m.same(removal.Entrant, entrant) {
				continue
			}
			if changed, err = s.db.DeleteRemoval(tx, l.ID, removal.Entrant); err != nil {
				return false, err
			}
		}
		return changed, nil
	})
}

// whileOpen makes a change to a lottery that takes entries, and audits it if it changed anything.
func (s *Service) whileOpen(ctx context.Context, by access.Actor, id string, audit message.Message, change func(store.Tx) (bool, error)) error {
	_, err := s.edit(ctx, id, func(tx store.Tx, l *store.Lottery) error {
		if err := CheckTakesEntries(*l); err != nil {
			return err
		}
		if changed, err := change(tx); err != nil || !changed {
			return err
		}
		return s.db.Audit(tx, by, l.ID, audit)
	})
	return err
}
