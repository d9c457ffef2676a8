package inbox

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
)

// A deadline does not wait for an inbox to reach its events, which a backlog or a busier list could put off for ever.
// It reads the lists itself, and takes nothing from them: to the consumer those events are then repeats.

// A Deadline is the end of the time for the events of one type about one thing.
type Deadline struct {
	Type     string
	ID, Name string // of the thing
	// Met has the ids of the inboxes that an earlier call has dealt with.
	Met []string
	// WaitingFor is told what is in the way, if that lasts.
	WaitingFor func(reason message.Message)
	// Passed is told which inboxes are dealt with, before waiting for the others. Whatever they bring from then on is late.
	Passed func(ctx context.Context, inboxIDs []string) error
}

var errDisabled = errors.New("the inbox is disabled")

// Meet returns once every event that was pushed before a deadline has had its effect.
func (s *Service) Meet(ctx context.Context, d Deadline) error {
	for {
		inboxes, err := s.db.Inboxes(ctx)
		if err != nil {
			return err
		}
		metBefore := len(d.Met)
		var obstacles []message.Message
		for _, in := range inboxes {
			if in.Hook != "" || slices.Contains(d.Met, in.ID) {
				continue
			}
			obstacle, err := s.meetIn(ctx, in, d)
			if err != nil {
				return err
			}
			if obstacle == "" {
				d.Met = append(d.Met, in.ID)
				continue
			}
			obstacles = append(obstacles, message.New("inbox.obstacle", in.Name, obstacle))
		}
		if len(obstacles) == 0 {
			return nil
		}
		if len(d.Met) > metBefore {
			if err := d.Passed(ctx, slices.Clone(d.Met)); err != nil {
				return err
			}
		}
		d.WaitingFor(message.Join("inbox.obstacles", obstacles...))
		if err := loop.Sleep(ctx, lookAgain); err != nil {
			return err
		}
	}
}

// meetIn handles the deadline's events that wait in one inbox, or says why that cannot be done now.
func (s *Service) meetIn(ctx context.Context, in store.Inbox, d Deadline) (obstacle message.Message, err error) {
	const unreadable message.Message = "inbox.unreadable"
	if err := s.meetInReplays(ctx, in, d); err != nil {
		return "", err
	}
	client, err := s.runs.Targets.Client(ctx, in.Binding)
	if err != nil {
		return unreadable, context.Cause(ctx)
	}
	var storeErr error
	start := time.Now()
	err = client.Peek(ctx, listsOf(in), func(raws []string) error {
		if time.Since(start) > lookAgain {
			d.WaitingFor(message.New("inbox.backlog", in.Name))
		}
		items := s.itemsFor(d, in, raws)
		if in.PopFrom == "right" {
			slices.Reverse(items) // oldest first, as the consumer would meet them
		}
		if len(items) > 0 && !in.Enabled {
			return errDisabled
		}
		storeErr = s.handleEarly(ctx, in, items)
		return storeErr
	})
	switch {
	case storeErr != nil || err == nil || ctx.Err() != nil:
		return "", errors.Join(storeErr, context.Cause(ctx))
	case errors.Is(err, errDisabled):
		return "inbox.disabled_with_entries", nil
	}
	return unreadable, nil
}

// meetInReplays handles the deadline's events among the dead letters that an unfinished run is to replay.
func (s *Service) meetInReplays(ctx context.Context, in store.Inbox, d Deadline) error {
	runs, err := s.db.UnfinishedRuns(ctx, store.RunFilter{Subject: in.AsSubject(), Kinds: []string{LettersKind}})
	if err != nil {
		return err
	}
	replayed := store.LetterRange{InboxID: in.ID}
	for _, run := range runs {
		params, err := runner.ParamsOf[LettersParams](ctx, s.runs, run)
		if err != nil {
			return err
		}
		if !params.Drop {
			replayed.UpTo = max(replayed.UpTo, params.UpTo)
		}
	}
	for replayed.UpTo != "" {
		letters, err := s.db.WholeDeadLetters(ctx, replayed, defaultEventBatch)
		if err != nil || len(letters) == 0 {
			return err
		}
		replayed.After = letters[len(letters)-1].ID
		raws := make([]string, len(letters))
		for i, letter := range letters {
			raws[i] = string(letter.Item)
		}
		if err := s.handleEarly(ctx, in, s.itemsFor(d, in, raws)); err != nil {
			return err
		}
	}
	return nil
}

// itemsFor picks a deadline's events from some items.
func (s *Service) itemsFor(d Deadline, in store.Inbox, raws []string) (items []*item) {
	name := `"` + d.Name + `"`
	for _, raw := range raws {
		if !strings.Contains(raw, name) && !strings.Contains(raw, d.ID) && !strings.Contains(raw, `\`) { // far quicker than reading it
			continue
		}
		it := s.newItem(in, raw)
		if it.live() && it.eventType.name == d.Type && (it.event.About() == d.ID || it.event.About() == d.Name) {
			items = append(items, it)
		}
	}
	return items
}

// handleEarly gives events their effect. Those that are refused become dead letters when the consumer comes to them.
func (s *Service) handleEarly(ctx context.Context, in store.Inbox, items []*item) error {
	for len(items) > 0 {
		effects, err := s.plan(ctx, in, items)
		if err != nil {
			return err
		}
		err = s.inTurn(ctx, in, func(tx store.Tx) error { return s.apply(tx, effects) })
		if !errors.Is(err, errChanged) { // otherwise the consumer has just taken some of them
			return err
		}
	}
	return nil
}
