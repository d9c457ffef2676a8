package inbox

import (
	"context"

	"steward/internal/store"
)

// Get returns an inbox by its id or name.
func (s *Service) Get(ctx context.Context, ref string) (store.Inbox, error) {
	return s.db.Inbox(ctx, ref)
}

// All returns the inboxes, by name.
func (s *Service) All(ctx context.Context) ([]store.Inbox, error) { return s.db.Inboxes(ctx) }

// State is an inbox and how many dead letters it has.
type State struct {
	store.Inbox
	Dead int
}

// States returns the inboxes, and counts the dead letters of each as far as most.
func (s *Service) States(ctx context.Context, most int) ([]State, error) {
	inboxes, err := s.All(ctx)
	if err != nil {
		return nil, err
	}
	states := make([]State, len(inboxes))
	for i, in := range inboxes {
		dead, err := s.CountLetters(ctx, in, most)
		if err != nil {
			return nil, err
		}
		states[i] = State{in, dead}
	}
	return states, nil
}

// CountLetters counts an inbox's dead letters as far as most.
func (s *Service) CountLetters(ctx context.Context, in store.Inbox, most int) (int, error) {
	return s.db.CountDeadLetters(ctx, in.ID, most)
}

// DeadLetters returns the beginnings of an inbox's dead letters, newest first.
func (s *Service) DeadLetters(ctx context.Context, in store.Inbox, page store.Page) ([]store.DeadLetter, error) {
	return s.db.DeadLetters(ctx, in.ID, page)
}
