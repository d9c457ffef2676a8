package lottery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"steward/internal/fair"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// Commit runs write in a transaction, or fails without running it.
type Commit func(ctx context.Context, write func(store.Tx) error) error

// Drawable returns a lottery, unless it has a result, has been edited since that revision, or must wait for another's winners.
func (s *Service) Drawable(ctx context.Context, id string, revision int) (store.Lottery, error) {
	l, err := s.db.Lottery(ctx, id)
	if err != nil {
		return l, err
	}
	if err := CheckUndrawn(l); err != nil {
		return l, err
	}
	if l.Revision != revision {
		return l, problem.New(problem.Conflict, "lottery.changed_since_start")
	}
	awaited, err := s.AwaitedLotteries(ctx, l)
	if len(awaited) > 0 {
		return l, problem.New(problem.Unavailable, "lottery.waits_for_other", awaited[0].Name)
	}
	return l, err
}

// giveUp opens a lottery without entrants again, with no time or, if it repeats, with its next one.
func (s *Service) giveUp(ctx context.Context, id string, commit Commit) error {
	err := s.commitEdit(ctx, commit, id, func(tx store.Tx, l *store.Lottery) error {
		if err := CheckUndrawn(*l); err != nil {
			return err
		}
		l.DrawAt, l.Fired = store.At(nextTime(*l, time.Now())), false
		return s.reopen(tx, l)
	})
	if err != nil {
		return err
	}
	return ErrNoEntrants
}

// ErrNoEntrants is why a lottery with nobody who may win has no result.
var ErrNoEntrants = problem.New(problem.Conflict, "lottery.no_entrants")

// Close ends the entries and copies the linked set, once. The files that were accepted before may still be added.
func (s *Service) Close(ctx context.Context, l store.Lottery, commit Commit) (store.Lottery, error) {
	if l.State != store.Open {
		return l, nil
	}
	if err := s.earlierWinnersLeft(ctx, l); err != nil {
		return l, err
	}
	if err := s.CheckSet(ctx, l); err != nil {
		return l, err
	}
	release, err := s.reserve(ctx, drawRoom, l, 0)
	if err != nil {
		return l, err
	}
	defer release()
	members, err := s.readSet(ctx, l)
	if err != nil {
		return l, fmt.Errorf("read the linked set: %w", err)
	}
	copied := store.EntrantList{ID: store.NewID(), LotteryID: l.ID, Name: message.Text(l.SetKey.String()), FromSet: true, Added: int64(len(members)), CreatedAt: store.Now()}
	if err := s.writeEntrants(ctx, &copied, members); err != nil {
		return l, err
	}
	revision := l.Revision
	err = commit(ctx, func(tx store.Tx) (err error) {
		l, err = s.edit(tx, l.ID, func(tx store.Tx, l *store.Lottery) error {
			if l.State != store.Open || l.Revision != revision {
				return errors.New("the lottery changed while its set was being read")
			}
			l.State, l.Late = store.Closed, !l.DrawAt.IsZero() && time.Since(l.DrawAt.Time) > runner.LateAfter
			if err := s.db.SaveLottery(tx, *l); err != nil || l.SetKey == "" {
				return err
			}
			return s.db.AddList(tx, copied)
		})
		return err
	})
	return l, err
}

// earlierWinnersLeft refuses a set that may still hold the winners of another draw, who could then win again.
func (s *Service) earlierWinnersLeft(ctx context.Context, l store.Lottery) error {
	if l.SetKey == "" {
		return nil
	}
	earlier, err := s.db.UnsettledDraws(ctx, l)
	if len(earlier) == 0 {
		return err
	}
	if runner.Active(earlier[0].State) {
		return problem.New(problem.Unavailable, "lottery.winners_leaving", l.SetKey, earlier[0].ID)
	}
	return problem.New(problem.Conflict, "lottery.winners_not_left", l.SetKey, earlier[0].ID)
}

// reopen undoes close for a locked lottery, which the caller saves.
func (s *Service) reopen(tx store.Tx, l *store.Lottery) error {
	l.State = store.Open
	l.Late = false
	l.Revision++
	lists, err := s.db.Lists(tx, l.ID)
	if at := slices.IndexFunc(lists, func(list store.EntrantList) bool { return list.FromSet }); at >= 0 {
		return s.dropList(tx, lists[at])
	}
	return err
}

func (s *Service) freezeList(ctx context.Context, l store.Lottery, list fair.List) (fair.Record, error) {
	pool := s.NewTicketPool(store.NewID())
	defer pool.Empty(ctx)
	record, err := fair.Freeze(ctx, pool, l.Name, l.Seed, list)
	if err != nil {
		return record, redisops.Explain(fmt.Errorf("draw the tickets from the queue's Redis: %w", err))
	}
	return record, nil
}

// Rehearsal is how a draw could come out. It holds neither the seed nor the list.
type Rehearsal struct {
	Entrants int
	Places   []fair.Place
}

// Rehearse draws from the entrants so far with a seed of its own, and records nothing.
func (s *Service) Rehearse(ctx context.Context, l store.Lottery) (Rehearsal, error) {
	if err := CheckUndrawn(l); err != nil {
		return Rehearsal{}, err
	}
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return Rehearsal{}, err
	}
	defer release()
	list, err := s.Current(ctx, l)
	if err != nil {
		return Rehearsal{}, err
	}
	if len(list.Entrants) == 0 {
		return Rehearsal{}, ErrNoEntrants
	}
	l.Seed = fair.NewSeed()
	record, err := s.freezeList(ctx, l, list.List)
	if err != nil {
		return Rehearsal{}, err
	}
	record.Deal(time.Now())
	return Rehearsal{len(list.Entrants), record.Places}, nil
}

var errErased = problem.New(problem.Conflict, "lottery.data_erased")

// CheckHasRecord refuses a lottery whose record does not exist, yet or any more.
func CheckHasRecord(l store.Lottery) error {
	if l.State != store.Drawn {
		return problem.New(problem.Conflict, "lottery.undrawn")
	}
	if !l.ErasedAt.IsZero() {
		return errErased
	}
	return nil
}

// WriteRecord writes the very bytes whose hash was published.
func (s *Service) WriteRecord(ctx context.Context, l store.Lottery, w io.Writer) error {
	if err := CheckHasRecord(l); err != nil {
		return err
	}
	return s.db.CopyBlob(ctx, w, recordOf(l))
}
