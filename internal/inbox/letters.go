package inbox

import (
	"context"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// Letter returns an inbox and one of its dead letters.
func (s *Service) Letter(ctx context.Context, ref, id string) (store.Inbox, store.DeadLetter, error) {
	in, err := s.db.Inbox(ctx, ref)
	if err != nil {
		return in, store.DeadLetter{}, err
	}
	letter, err := s.db.DeadLetter(ctx, in.ID, id)
	return in, letter, err
}

// Replay handles a dead letter again. If that fails, it is replaced by one with the new reason.
func (s *Service) Replay(ctx context.Context, by access.Actor, ref, id string) (result LettersResult, err error) {
	in, letter, err := s.Letter(ctx, ref, id)
	if err != nil {
		return result, err
	}
	err = s.replay(ctx, in, []store.DeadLetter{letter}, func(tx store.Tx, o outcome) error {
		result = result.plus(1, o)
		return s.db.Audit(tx, by, in.ID, "inbox.audit_replay", id, in.Name)
	})
	return result, notify.Explain(err)
}

// replay handles dead letters of one list as a batch, and removes them. also runs in its transaction.
func (s *Service) replay(ctx context.Context, in store.Inbox, letters []store.DeadLetter, also func(store.Tx, outcome) error) error {
	batch := redisops.Batch{ID: letters[0].ID, List: letters[0].List}
	if len(letters) > 1 {
		batch.ID += "-" + letters[len(letters)-1].ID
	}
	for _, letter := range letters {
		batch.Items = append(batch.Items, string(letter.Item))
	}
	return s.handle(ctx, in, batch, new(patientTries), func(tx store.Tx, o outcome) error {
		if err := s.discard(tx, letters); err != nil {
			return err
		}
		return also(tx, o)
	})
}

// Drop throws a dead letter away.
func (s *Service) Drop(ctx context.Context, by access.Actor, ref, id string) error {
	in, letter, err := s.Letter(ctx, ref, id)
	if err != nil {
		return err
	}
	return s.db.Audited(ctx, by, in.ID, message.New("inbox.audit_drop", id, in.Name), func(tx store.Tx) error {
		return s.discard(tx, []store.DeadLetter{letter})
	})
}

var errDealtWith = problem.New(problem.NotFound, "inbox.letter_gone")

func (s *Service) discard(ctx context.Context, letters []store.DeadLetter) error {
	all, err := s.db.DeleteDeadLetters(ctx, letters)
	if err == nil && !all {
		return errDealtWith
	}
	return err
}

// EraseLetters removes the dead letters that are filed under no owner, and for which doomed is true.
// doomed gets an item's text, and its event if that is of a known type.
func (s *Service) EraseLetters(ctx context.Context, doomed func(raw string, e Event) (bool, error)) error {
	inboxes, err := s.db.Inboxes(ctx)
	if err != nil {
		return err
	}
	for _, in := range inboxes {
		if in.Hook != "" {
			continue
		}
		if err := s.eraseLettersOf(ctx, in, doomed); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) eraseLettersOf(ctx context.Context, in store.Inbox, doomed func(raw string, e Event) (bool, error)) error {
	unfiled := store.LetterRange{InboxID: in.ID, UpTo: store.NewID(), Unattributed: true}
	for {
		letters, err := s.db.WholeDeadLetters(ctx, unfiled, 500)
		if err != nil || len(letters) == 0 {
			return err
		}
		unfiled.After = letters[len(letters)-1].ID
		var found []store.DeadLetter
		for _, letter := range letters {
			_, e, _ := s.parse(string(letter.Item)) // what is wrong with it does not matter here
			erase, err := doomed(string(letter.Item), e)
			if err != nil {
				return err
			}
			if erase {
				found = append(found, letter)
			}
		}
		if _, err := s.db.DeleteDeadLetters(ctx, found); err != nil {
			return err
		}
	}
}
