package lottery

import (
	"context"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

const joinEventType = "lottery.join"

// joinEvent enters one person.
type joinEvent struct {
	inbox.Head
	Lottery string       `json:"lottery"`
	Entrant inbox.Scalar `json:"entrant"`
	Name    string       `json:"name"`
	Weight  *int64       `json:"weight"`
}

func (e joinEvent) About() string { return e.Lottery }

// JoinEvents is the type of event that enters a lottery.
func (s *Service) JoinEvents() inbox.EventType {
	t := inbox.NewEventType(joinEventType, s.planJoins)
	t.Owner = s.letterOwner
	return t
}

func (s *Service) letterOwner(ctx context.Context, ref string) (inbox.Owner, error) {
	l, err := s.db.Lottery(ctx, ref)
	if problem.Is(err, problem.NotFound) {
		return inbox.Owner{}, nil
	}
	return inbox.Owner{ID: l.ID, Erased: !l.ErasedAt.IsZero()}, err
}

func (s *Service) planJoins(_ context.Context, _ access.Actor, events []joinEvent) (inbox.Effect, error) {
	faults := make([]error, len(events))
	joins := make([]store.Join, 0, len(events))
	positions := make([]int, 0, len(events)) // of the joins, among the events
	for i, e := range events {
		join, err := NewJoin(string(e.Entrant), e.Name, e.Weight)
		if err != nil {
			faults[i] = err
			continue
		}
		joins = append(joins, join)
		positions = append(positions, i)
	}
	write := func(tx store.Tx, inboxID string) ([]error, error) {
		refusals, err := s.admit(tx, inboxID, events[0].Lottery, joins)
		for i, refusal := range refusals {
			faults[positions[i]] = refusal
		}
		return faults, err
	}
	return inbox.Effect{Faults: faults, Write: write}, nil
}

// admit stores entries that have waited in an inbox, which count until the draw has read that inbox.
// After that it returns a refusal for each, except those who are in already: the draw took them itself.
func (s *Service) admit(ctx context.Context, inboxID, ref string, joins []store.Join) (refusals []error, err error) {
	_, err = s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		closed, err := s.closedTo(tx, *l, inboxID)
		if err != nil {
			return err
		}
		if !closed {
			return s.addJoins(tx, *l, joins)
		}
		entrants := make([]keyname.Name, len(joins))
		for i, join := range joins {
			entrants[i] = join.Entrant
		}
		joined, err := s.db.HaveJoined(tx, l.ID, entrants)
		refusals = make([]error, len(joins))
		for i, entrant := range entrants {
			if !joined[entrant] {
				refusals[i] = CheckTakesEntries(*l)
			}
		}
		return err
	})
	return refusals, err
}

// closedTo reports whether an inbox's entries are late. While a timed draw waits for one inbox, those of the others are.
func (s *Service) closedTo(ctx context.Context, l store.Lottery, inboxID string) (bool, error) {
	if l.State != store.Open || l.WaitingFor == "" {
		return l.State != store.Open, nil
	}
	draw, err := s.LatestDraw(ctx, l)
	if err != nil || !runner.Active(draw.State) {
		return false, err
	}
	if draw, err = s.db.Run(ctx, draw.ID); err != nil {
		return false, err
	}
	var state drawCheckpoint
	err = draw.Checkpoint.Decode(&state)
	return slices.Contains(state.InboxesRead, inboxID), err
}

// namesEntrant searches a dead letter that is not filed under any lottery for this one's name and its entrants' ids.
func namesEntrant(raw string, e inbox.Event, l store.Lottery, entered func(id string) (bool, error)) (bool, error) {
	const shortestID = 7 // a shorter one, such as 1, could be anything
	join, isJoin := e.(joinEvent)
	if e != nil && !isJoin { // other work, which an erasure must not lose
		return false, nil
	}
	if join.Lottery == l.Name || strings.Contains(raw, l.ID) || strings.Contains(raw, `"`+l.Name+`"`) {
		return true, nil
	}
	candidates := strings.FieldsFunc(raw, func(r rune) bool { return strings.ContainsRune("\"',;:=&{}[]<> \t\r\n", r) })
	for _, id := range append(candidates, string(join.Entrant)) {
		if len(id) < shortestID && !strings.Contains(id, "@") {
			continue
		}
		if is, err := entered(id); is || err != nil {
			return is, err
		}
	}
	return false, nil
}
