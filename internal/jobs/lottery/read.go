package lottery

import (
	"context"
	"io"

	"steward/internal/access"
	"steward/internal/store"
)

// Get returns a lottery by its id or name.
func (s *Service) Get(ctx context.Context, ref string) (store.Lottery, error) {
	return s.db.Lottery(ctx, ref)
}

// Recorded is Get for a lottery that must have a result to show.
func (s *Service) Recorded(ctx context.Context, ref string) (store.Lottery, error) {
	l, err := s.Get(ctx, ref)
	if err != nil {
		return l, err
	}
	return l, CheckHasRecord(l)
}

// Public returns the published lottery that has this token in its address.
func (s *Service) Public(ctx context.Context, token string) (store.Lottery, error) {
	return s.db.PublicLottery(ctx, token)
}

// All returns lotteries, newest first.
func (s *Service) All(ctx context.Context, page store.Page) ([]store.Lottery, error) {
	return s.db.Lotteries(ctx, page)
}

// Next returns the lotteries that this process will draw soonest.
func (s *Service) Next(ctx context.Context, most int) ([]store.Lottery, error) {
	return s.db.NextLotteries(ctx, s.runs.Targets.Bindings(), most)
}

// Waiting returns the lotteries whose draws are waiting for entries.
func (s *Service) Waiting(ctx context.Context) ([]store.Lottery, error) {
	return s.db.WaitingLotteries(ctx)
}

// WithUntold returns the lotteries whose prizes wait until someone tells a winner.
func (s *Service) WithUntold(ctx context.Context) ([]store.Lottery, error) {
	return s.db.LotteriesWithUntold(ctx, 20)
}

// Places returns who was drawn, in order.
func (s *Service) Places(ctx context.Context, l store.Lottery) ([]store.Place, error) {
	return s.db.Places(ctx, l.ID)
}

// Lists returns the pasted and imported lists.
func (s *Service) Lists(ctx context.Context, l store.Lottery) ([]store.EntrantList, error) {
	return s.db.Lists(ctx, l.ID)
}

// History returns what people have done to a lottery, newest first.
func (s *Service) History(ctx context.Context, l store.Lottery, page store.Page) ([]store.AuditEntry, error) {
	return s.db.AuditLog(ctx, store.AuditFilter{Subject: l.ID}, page)
}

// Uploaded returns a file that waits to be imported.
func (s *Service) Uploaded(ctx context.Context, l store.Lottery, id string) (store.Upload, error) {
	return s.db.Upload(ctx, l.ID, id)
}

// ReadUpload streams an uploaded file.
func (s *Service) ReadUpload(ctx context.Context, upload store.Upload) io.ReadCloser {
	return s.db.ReadBlob(ctx, upload.Content())
}

// RevisionOf returns the revision of a lottery that has these rules.
func RevisionOf(l store.Lottery, rules Rules) access.Revision {
	return access.NewRevision(l.ID, rules, l.Binding)
}

// checkRevision refuses a locked lottery whose rules have been changed since the actor saw them.
func (s *Service) checkRevision(tx store.Tx, by access.Actor, l store.Lottery) error {
	rules, err := s.Rules(tx, l)
	if err != nil {
		return err
	}
	return by.CheckRevision(RevisionOf(l, rules))
}

// AwaitedLotteries returns the undrawn lotteries whose winners this one excludes. Its draw waits for theirs.
func (s *Service) AwaitedLotteries(ctx context.Context, l store.Lottery) ([]store.Lottery, error) {
	var awaited []store.Lottery
	for _, id := range l.ExcludeWinnersOf {
		other, err := s.db.Lottery(ctx, id)
		if err != nil {
			return nil, err
		}
		if other.State != store.Drawn {
			awaited = append(awaited, other)
		}
	}
	return awaited, nil
}
