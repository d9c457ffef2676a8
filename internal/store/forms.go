package store

import "context"

// SentForm is a form that a browser has sent, and the answer that any further copy of it gets.
type SentForm struct {
	ID     string
	At     Time
	Answer []byte // empty while the first copy is being dealt with
}

// ClaimForm records that a form is being dealt with. Of all who claim one, one is told true.
func (s *Store) ClaimForm(ctx context.Context, id string) (bool, error) {
	n, err := insert(ctx, s, "sent_forms", "DO NOTHING", SentForm{ID: id, At: Now(), Answer: []byte{}})
	return n > 0, err
}

// SentForm returns a form that has been claimed.
func (s *Store) SentForm(ctx context.Context, id string) (SentForm, error) {
	return one[SentForm](ctx, s, "store.row", "SELECT * FROM sent_forms WHERE id = $1", id)
}

// AnswerForm stores the answer to a claimed form.
func (s *Store) AnswerForm(ctx context.Context, id string, answer []byte) error {
	return s.exec(ctx, "UPDATE sent_forms SET answer = $2 WHERE id = $1", id, answer)
}

// ReleaseForm lets a form that had no effect be sent again.
func (s *Store) ReleaseForm(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM sent_forms WHERE id = $1", id)
}
