package inbox

import (
	"context"
	"errors"
	"slices"

	"steward/internal/access"
	"steward/internal/notify"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Letter returns an inbox and one of its dead letters.
func (s *Service) Letter(ctx context.Context, ref, id string) (store.Inbox, store.DeadLetter, error) {
	in, err := s.Store.Inbox(ctx, ref)
	if err != nil {
		return in, store.DeadLetter{}, err
	}
	letter, err := s.Store.DeadLetter(ctx, in.ID, id)
	return in, letter, err
}

// Replay handles a dead letter again. If it fails again, it is replaced by one with the new reason.
func (s *Service) Replay(ctx context.Context, by access.Actor, ref, id string) error {
	in, letter, err := s.Letter(ctx, ref, id)
	if err != nil {
		return err
	}
	err = s.handle(ctx, in, redisops.Batch{ID: letter.ID, List: letter.List, Items: []string{string(letter.Item)}}, new(hookTries),
		func(ctx context.Context) error { return s.discard(ctx, by, in, id, "Replayed") })
	return notify.Explain(err)
}

// ReplayAll replays an inbox's latest 1,000 dead letters in the order in which they came, and returns how many.
func (s *Service) ReplayAll(ctx context.Context, by access.Actor, ref string) (int, error) {
	in, err := s.Store.Inbox(ctx, ref)
	if err != nil {
		return 0, err
	}
	letters, err := s.Store.DeadLetters(ctx, in.ID, store.Page{Limit: 1000})
	for _, letter := range slices.Backward(letters) {
		if err := s.Replay(ctx, by, in.ID, letter.ID); err != nil {
			return 0, err
		}
	}
	return len(letters), err
}

// Drop throws a dead letter away.
func (s *Service) Drop(ctx context.Context, by access.Actor, ref, id string) error {
	in, _, err := s.Letter(ctx, ref, id)
	if err != nil {
		return err
	}
	return s.Store.Tx(ctx, func(ctx context.Context) error { return s.discard(ctx, by, in, id, "Dropped") })
}

func (s *Service) discard(ctx context.Context, by access.Actor, in store.Inbox, id, action string) error {
	found, err := s.Store.DeleteDeadLetter(ctx, id)
	if err == nil && !found {
		err = problem.New(problem.NotFound, "That dead letter has already been dealt with.")
	}
	return errors.Join(err, s.Store.Audit(ctx, by, in.ID, "%s dead letter %s of inbox %q", action, id, in.Name))
}
