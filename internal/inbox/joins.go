package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"steward/internal/loop"
	"steward/internal/store"
)

// A draw does not wait for an inbox to reach its joins, which a backlog or a busier list could put off for ever.
// It reads the lists itself, and takes nothing from them: to the consumer those joins are then repeats.

var errDisabled = errors.New("it is disabled, and holds entries to this lottery")

// AdmitWaiting implements lottery.Intake.
func (s *Service) AdmitWaiting(ctx context.Context, l store.Lottery, waitingFor func(string)) error {
	done := map[string]bool{}
	for {
		inboxes, err := s.Store.Inboxes(ctx)
		if err != nil {
			return err
		}
		var obstacles []string
		for _, in := range inboxes {
			if in.Hook != "" || done[in.ID] {
				continue
			}
			obstacle, err := s.admitFrom(ctx, in, l, waitingFor)
			if err != nil {
				return err
			}
			done[in.ID] = obstacle == ""
			if obstacle != "" {
				obstacles = append(obstacles, fmt.Sprintf("the inbox %q: %s", in.Name, obstacle))
			}
		}
		if len(obstacles) == 0 {
			return nil
		}
		waitingFor(strings.Join(obstacles, "; and "))
		if err := loop.Sleep(ctx, lookAgain); err != nil {
			return err
		}
	}
}

// admitFrom enters the lottery's joins that wait in one inbox, or says why that cannot be done now.
func (s *Service) admitFrom(ctx context.Context, in store.Inbox, l store.Lottery, waitingFor func(string)) (obstacle string, err error) {
	const unreadable = "its Redis cannot be read, and may hold entries"
	client, err := s.Runs.Targets.Client(ctx, in.Binding)
	if err != nil {
		return unreadable, context.Cause(ctx)
	}
	var storeErr error
	start := time.Now()
	err = client.Peek(ctx, listsOf(in), func(raws []string) error {
		if time.Since(start) > lookAgain {
			waitingFor(fmt.Sprintf("the entries that have piled up in the inbox %q, which are being added", in.Name))
		}
		joins := joinsTo(l, in, raws)
		if len(joins) > 0 && !in.Enabled {
			return errDisabled
		}
		storeErr = s.admit(ctx, in, joins)
		return storeErr
	})
	switch {
	case storeErr != nil || err == nil || ctx.Err() != nil:
		return "", errors.Join(storeErr, context.Cause(ctx))
	case errors.Is(err, errDisabled):
		return err.Error(), nil
	}
	return unreadable, nil
}

func joinsTo(l store.Lottery, in store.Inbox, raws []string) (joins []*item) {
	name := `"` + l.Name + `"`
	for _, raw := range raws {
		if !strings.Contains(raw, name) && !strings.Contains(raw, l.ID) && !strings.Contains(raw, `\`) { // far quicker than reading it
			continue
		}
		it := newItem(in, raw)
		if it.live() && it.event.Type == joinLottery && (it.event.Lottery == l.ID || it.event.Lottery == l.Name) {
			joins = append(joins, it)
		}
	}
	if in.PopFrom == "right" {
		slices.Reverse(joins) // oldest first, as the consumer would meet them
	}
	return joins
}

// admit gives joins their effect. Those that are refused become dead letters when the consumer comes to them.
func (s *Service) admit(ctx context.Context, in store.Inbox, joins []*item) error {
	for len(joins) > 0 {
		effects, err := s.plan(ctx, in, joins)
		if err != nil {
			return err
		}
		err = s.inTurn(ctx, in, func(ctx context.Context) error { return s.apply(ctx, effects) })
		if !errors.Is(err, errChanged) { // otherwise the consumer has just taken some of them
			return err
		}
	}
	return nil
}

// EraseLetters implements lottery.Intake. A letter that could not be read as a join to a known
// lottery is not filed under any, so it is searched for the lottery's name and its entrants' ids.
func (s *Service) EraseLetters(ctx context.Context, l store.Lottery, entered func(id string) (bool, error)) error {
	inboxes, err := s.Store.Inboxes(ctx)
	if err != nil {
		return err
	}
	for _, in := range inboxes {
		for r := (store.LetterRange{InboxID: in.ID, UpTo: store.NewID(), Unattributed: true}); in.Hook == ""; {
			letters, err := s.Store.WholeDeadLetters(ctx, r, 500)
			if err != nil {
				return err
			}
			if len(letters) == 0 {
				break
			}
			r.After = letters[len(letters)-1].ID
			if err := s.eraseAmong(ctx, letters, l, entered); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) eraseAmong(ctx context.Context, letters []store.DeadLetter, l store.Lottery, entered func(id string) (bool, error)) error {
	var found []store.DeadLetter
	for _, letter := range letters {
		names, err := namesEntrant(string(letter.Item), l, entered)
		if err != nil {
			return err
		}
		if names {
			found = append(found, letter)
		}
	}
	_, err := s.Store.DeleteDeadLetters(ctx, found)
	return err
}

func namesEntrant(raw string, l store.Lottery, entered func(id string) (bool, error)) (bool, error) {
	const shortestID = 7 // a shorter one, such as 1, could be anything
	e, _ := parseEvent(raw)
	if e.Type == runJob || e.Type == refreshTags { // other work, which an erasure must not lose
		return false, nil
	}
	if e.Lottery == l.Name || strings.Contains(raw, l.ID) || strings.Contains(raw, `"`+l.Name+`"`) {
		return true, nil
	}
	words := strings.FieldsFunc(raw, func(r rune) bool { return strings.ContainsRune("\"',;:=&{}[]<> \t\r\n", r) })
	for _, word := range append(words, string(e.Entrant)) {
		if len(word) < shortestID && !strings.Contains(word, "@") {
			continue
		}
		if is, err := entered(word); is || err != nil {
			return is, err
		}
	}
	return false, nil
}
