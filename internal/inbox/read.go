package inbox

import (
	"context"

	"steward/internal/access"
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

// RevisionOf returns an inbox's revision.
func RevisionOf(in store.Inbox) access.Revision {
	return access.NewRevision(in.ID, SpecOf(in), in.Binding)
}

// getAsSeen is Get that refuses an inbox which has been changed since the actor saw it.
func (s *Service) getAsSeen(ctx context.Context, by access.Actor, ref string) (store.Inbox, error) {
	in, err := s.Get(ctx, ref)
	if err != nil {
		return in, err
	}
	return in, by.CheckRevision(RevisionOf(in))
}

// lockUnchanged refuses an inbox that has been changed or deleted since it was read. The zero Inbox passes.
func (s *Service) lockUnchanged(tx store.Tx, read store.Inbox) error {
	if err := s.db.Lock(tx, "inboxes"); err != nil || read.ID == "" {
		return err
	}
	_, err := s.getAsSeen(tx, access.Actor{Saw: []access.Revision{RevisionOf(read)}}, read.ID)
	return err
}
