package inbox

import (
	"context"
	"errors"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Replay handles a dead letter again. If it fails again, it is replaced by one with the new reason.
func (s *Service) Replay(ctx context.Context, by access.Actor, in store.Inbox, id string) error {
	letter, err := s.Store.DeadLetter(ctx, in.ID, id)
	if err != nil {
		return err
	}
	return s.handle(ctx, in, redisops.Batch{ID: letter.ID, List: letter.List, Items: []string{string(letter.Item)}}, hookTries,
		func(ctx context.Context) error { return s.discard(ctx, by, in, id, "Replayed") })
}

// Drop throws a dead letter away.
func (s *Service) Drop(ctx context.Context, by access.Actor, in store.Inbox, id string) error {
	if _, err := s.Store.DeadLetter(ctx, in.ID, id); err != nil {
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
