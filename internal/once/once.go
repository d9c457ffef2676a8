// Package once makes a form that is sent twice act once, whichever process each copy reaches.
package once

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"time"

	"steward/internal/loop"
	"steward/internal/problem"
	"steward/internal/store"
)

// longestWait is how long after the first copy of a form a second waits for its answer.
const longestWait = time.Minute

// Service remembers the forms of the last day.
type Service struct{ db *store.Store }

// NewService returns a service that keeps them in a database.
func NewService(db *store.Store) *Service { return &Service{db: db} }

// Do calls act, unless a request with the same text has had an effect, and returns the answer of the one that had.
// act returns no answer if it had no effect, and then the same request may act again.
//
// The request must hold a secret that only its sender knows. An answer may hold a new session or token,
// so it is stored encrypted under the request, of which only a hash is kept.
func (s *Service) Do(ctx context.Context, request string, act func() (answer []byte, err error)) ([]byte, error) {
	key := sha256.Sum256([]byte(request))
	hash := sha256.Sum256(key[:])
	id := hex.EncodeToString(hash[:])
	box, err := newBox(key[:])
	if err != nil {
		return nil, err
	}
	for {
		claimed, err := s.db.ClaimForm(ctx, id)
		if store.OutOfSpace(err) { // the form may be the one that frees some
			return act()
		}
		if err != nil {
			return nil, fmt.Errorf("record the form: %w", err)
		}
		if claimed {
			answer, err := act()
			s.record(ctx, id, box, answer)
			return answer, err
		}
		sealed, err := s.await(ctx, id)
		if problem.Is(err, problem.NotFound) { // the first copy had no effect
			continue
		}
		if err != nil {
			return nil, err
		}
		return box.Open(nil, nil, sealed, nil)
	}
}

func newBox(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// record only logs a failure, since the form has had its effect whether or not that can be noted.
func (s *Service) record(ctx context.Context, id string, box cipher.AEAD, answer []byte) {
	var err error
	if answer == nil {
		err = s.db.ReleaseForm(ctx, id)
	} else {
		err = s.db.AnswerForm(ctx, id, box.Seal(nil, nil, answer, nil))
	}
	if err != nil {
		slog.Warn("cannot record the answer to a form", "error", err)
	}
}

// await returns the answer to the first copy of a form, once there is one.
func (s *Service) await(ctx context.Context, id string) ([]byte, error) {
	for {
		first, err := s.db.SentForm(ctx, id)
		if err != nil || len(first.Answer) > 0 {
			return first.Answer, err
		}
		if time.Since(first.At.Time) > longestWait {
			return nil, problem.New(problem.Conflict, "page.sent_before")
		}
		if err := loop.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
