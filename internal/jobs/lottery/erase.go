package lottery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/keyname"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Erase removes a drawn lottery's entrant data wherever it is held, and keeps its counts and hashes. It reports
// whether that is complete. If a long reader of the database keeps a trace of it, FinishErasures completes it later.
func (s *Service) Erase(ctx context.Context, by access.Actor, ref string) (complete bool, err error) {
	return s.erase(ctx, by, ref, s.beginErasure)
}

// erase has begin work on the locked lottery, which may be after a wait for memory.
func (s *Service) erase(ctx context.Context, by access.Actor, ref string, begin func(store.Tx, access.Actor, *store.Lottery) error) (complete bool, err error) {
	const patience = 2 * time.Second
	if err := by.Need(access.Manage); err != nil {
		return false, err
	}
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return false, err
	}
	if err := s.erasable(ctx, l); err != nil {
		return false, err
	}
	if err := s.eraseLetters(ctx, l); err != nil { // first, since it takes the entrants' ids
		return false, err
	}
	if _, err := s.edit(ctx, l.ID, func(tx store.Tx, l *store.Lottery) error { return begin(tx, by, l) }); err != nil {
		return false, err
	}
	var deadline time.Time
	for {
		if complete, err := s.finishErasure(ctx, l.ID); complete || err != nil {
			return complete, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(patience)
		}
		if time.Now().After(deadline) {
			return false, nil
		}
		if err := loop.Sleep(ctx, patience/10); err != nil {
			return false, err
		}
	}
}

func (s *Service) erasable(ctx context.Context, l store.Lottery) error {
	if !l.ErasedAt.IsZero() {
		return nil
	}
	if err := CheckHasRecord(l); err != nil {
		return err
	}
	return s.unreferenced(ctx, l)
}

func (s *Service) eraseLetters(ctx context.Context, l store.Lottery) error {
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return err
	}
	defer release()
	entrants := sync.OnceValues(func() (roster[bool], error) {
		everyone := newRoster[bool](MatcherFor(l))
		if !l.ErasedAt.IsZero() {
			return everyone, nil
		}
		all, err := s.Entered(ctx, l)
		for _, e := range all {
			everyone.add(e.ID, true)
		}
		return everyone, err
	})
	entered := func(id string) (bool, error) {
		everyone, err := entrants()
		return everyone.find(keyname.Name(id)) != nil, err
	}
	return s.Inboxes.EraseLetters(ctx, func(raw string, e inbox.Event) (bool, error) { return namesEntrant(raw, e, l, entered) })
}

// beginErasure works on a locked lottery.
func (s *Service) beginErasure(tx store.Tx, by access.Actor, l *store.Lottery) error {
	if err := s.db.Lock(tx, "lotteries"); err != nil {
		return err
	}
	if err := s.erasable(tx, *l); err != nil {
		return err
	}
	if err := s.eraseResults(tx, *l); err != nil {
		return err
	}
	if err := s.db.BeginErasure(tx, l.ID, ImportKind); err != nil {
		return err
	}
	if l.ErasedAt.IsZero() {
		l.ErasedAt = store.Now()
	}
	l.Secret = ""
	l.EraseAt, l.RepeatAt = store.Time{}, store.Time{}
	return s.save(tx, by, *l, "lottery.audit_erase", l.Name)
}

func (s *Service) eraseResults(tx store.Tx, l store.Lottery) error {
	draws, err := s.db.Runs(tx, store.RunFilter{Subject: l.AsSubject(), Kinds: []string{DrawKind}}, store.Page{Limit: 1000})
	if err != nil {
		return err
	}
	for _, listed := range draws {
		run, err := s.db.LockRun(tx, listed.ID)
		if err != nil {
			return err
		}
		if runner.Active(run.State) {
			return problem.New(problem.Conflict, "lottery.still_finishing")
		}
		if run.Result == "" {
			continue
		}
		var result Result
		if err := run.Result.Decode(&result); err != nil {
			return err
		}
		result.Winners, result.Reserves = []Award{}, nil
		if run.Result, err = store.NewDoc(result); err != nil {
			return err
		}
		if err := s.db.SaveRun(tx, run); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) finishErasure(ctx context.Context, id string) (bool, error) {
	if err := s.db.EraseBulk(ctx, id); err != nil {
		return false, err
	}
	if scrubbed, err := s.db.Scrub(ctx); !scrubbed || err != nil {
		return false, err
	}
	return true, s.db.EndErasure(ctx, id)
}

// FinishErasures completes what it can of the erasures and deletions that are under way.
func (s *Service) FinishErasures(ctx context.Context) error {
	ids, err := s.db.Erasures(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if complete, err := s.finishErasure(ctx, id); !complete {
			return err
		}
	}
	return nil
}

// Erasing reports whether a lottery's erasure has begun and is not complete.
func (s *Service) Erasing(ctx context.Context, l store.Lottery) (bool, error) {
	if l.ErasedAt.IsZero() {
		return false, nil
	}
	ids, err := s.db.Erasures(ctx)
	return slices.Contains(ids, l.ID), err
}

// ErasureHold says what a lottery's own erasure would have to wait for, if anything.
func (s *Service) ErasureHold(ctx context.Context, l store.Lottery, places []store.Place) (message.Message, error) {
	if err := s.unreferenced(ctx, l); err != nil {
		if !problem.Is(err, problem.Conflict) {
			return "", err
		}
		return message.Of(err), nil
	}
	toDeliver := min(l.EraseAfter.Duration, 7*day)
	for _, p := range places {
		mayClaim := p.ClaimedAt.IsZero() && (l.ClaimWithin.Duration > 0 || p.Mail == store.MailFailed && p.ToldAt.IsZero())
		if p.HoldsPrize() && (mayClaim || p.Mail == store.MailWaiting || time.Since(p.ClaimedAt.Time) < toDeliver) {
			return "lottery.erasure_waits", nil
		}
	}
	if !l.RepeatAt.IsZero() {
		return "lottery.erasure_waits_for_round", nil
	}
	return "", nil
}

// eraseIfDue erases a lottery whose time for that has come, or else looks again later.
func (s *Service) eraseIfDue(ctx context.Context, due store.Lottery) error {
	var free bool
	err := s.editResult(ctx, due.ID, func(tx store.Tx, l store.Lottery, places []store.Place) error {
		if !l.EraseAt.Equal(due.EraseAt.Time) { // it was changed, or another process is at it
			return nil
		}
		hold, err := s.ErasureHold(tx, l, places)
		if err != nil {
			return err
		}
		free = hold == ""
		l.EraseAt = store.At(time.Now().Add(min(l.EraseAfter.Duration, time.Hour)))
		return s.db.SaveLottery(tx, l)
	})
	if err != nil || !free {
		return err
	}
	_, err = s.erase(ctx, steward, due.ID, func(tx store.Tx, by access.Actor, l *store.Lottery) error {
		places, err := s.db.Places(tx, l.ID)
		if err != nil {
			return err
		}
		hold, err := s.ErasureHold(tx, *l, places)
		if err != nil {
			return err
		}
		if hold != "" || l.EraseAfter != due.EraseAfter {
			return errCalledOff
		}
		return s.beginErasure(tx, by, l)
	})
	if errors.Is(err, errCalledOff) {
		return nil
	}
	return err
}

var errCalledOff = errors.New("the lottery changed while its erasure waited")
