package lottery

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"steward/internal/fair"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// Commit runs write in a transaction, or fails without running it.
type Commit func(ctx context.Context, write func(context.Context) error) error

// Drawable returns a lottery, unless it has a result, has been edited since that revision, or must wait for another's winners.
func (s *Service) Drawable(ctx context.Context, id string, revision int) (store.Lottery, error) {
	l, err := s.Store.Lottery(ctx, id)
	if err != nil {
		return l, err
	}
	if err := CheckUndrawn(l); err != nil {
		return l, err
	}
	if l.Revision != revision {
		return l, problem.New(problem.Conflict, "lottery.changed_since_start")
	}
	for _, earlier := range l.ExcludeWinnersOf {
		other, err := s.Store.Lottery(ctx, earlier)
		if err != nil {
			return l, err
		}
		if other.State != store.Drawn {
			return l, problem.New(problem.Unavailable, "lottery.waits_for_other", other.Name)
		}
	}
	return l, nil
}

// giveUp opens a lottery without entrants again, with no time.
func (s *Service) giveUp(ctx context.Context, id string, commit Commit) error {
	err := commit(ctx, func(ctx context.Context) error {
		_, err := s.edit(ctx, id, func(ctx context.Context, l *store.Lottery) error {
			if err := CheckUndrawn(*l); err != nil {
				return err
			}
			l.DrawAt = store.Time{}
			if err := s.reopen(ctx, l); err != nil {
				return err
			}
			return s.Store.SaveLottery(ctx, *l)
		})
		return err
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
		return l, err
	}
	copied := store.EntrantList{ID: store.NewID(), LotteryID: l.ID, Name: message.Text(l.SetKey.String()), FromSet: true, Added: int64(len(members)), CreatedAt: store.Now()}
	if err := s.writeEntrants(ctx, &copied, members); err != nil {
		return l, err
	}
	revision := l.Revision
	err = commit(ctx, func(ctx context.Context) (err error) {
		l, err = s.edit(ctx, l.ID, func(ctx context.Context, l *store.Lottery) error {
			if l.State != store.Open || l.Revision != revision {
				return errors.New("the lottery changed while its set was being read")
			}
			l.State, l.Late = store.Closed, !l.DrawAt.IsZero() && time.Since(l.DrawAt.Time) > runner.LateAfter
			if err := s.Store.SaveLottery(ctx, *l); err != nil || l.SetKey == "" {
				return err
			}
			return s.Store.AddList(ctx, copied)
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
	earlier, err := s.Store.UnsettledDraws(ctx, l)
	if len(earlier) == 0 {
		return err
	}
	if runner.Active(earlier[0].State) {
		return problem.New(problem.Unavailable, "lottery.winners_leaving", l.SetKey, earlier[0].ID)
	}
	return problem.New(problem.Conflict, "lottery.winners_not_left", l.SetKey, earlier[0].ID)
}

// reopen undoes close for a locked lottery, which the caller saves.
func (s *Service) reopen(ctx context.Context, l *store.Lottery) error {
	l.State = store.Open
	l.Late = false
	l.Revision++
	lists, err := s.Store.Lists(ctx, l.ID)
	if at := slices.IndexFunc(lists, func(list store.EntrantList) bool { return list.FromSet }); at >= 0 {
		return s.dropList(ctx, lists[at])
	}
	return err
}

func (s *Service) draw(ctx context.Context, seed string, list fair.List) (fair.Record, error) {
	pool := s.NewTicketPool(store.NewID())
	defer pool.Empty(ctx)
	record, err := fair.Draw(ctx, pool, seed, list)
	return record, redisops.Explain(err)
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
	record, err := s.draw(ctx, fair.NewSeed(), list)
	return Rehearsal{len(list.Entrants), record.Places}, err
}

// Each try writes its record under its own time, and the one that commits makes that time the lottery's.
func recordOf(l store.Lottery) store.Blob {
	return store.Blob{Owner: l.ID, Name: "record " + strconv.FormatInt(l.DrawnAt.UnixMilli(), 10)}
}

// Decide draws a closed lottery and commits its one result. Nothing shows the winners
// before that. A lottery without entrants is opened again instead, through giveUp.
func (s *Service) Decide(ctx context.Context, l store.Lottery, giveUp, commit Commit) error {
	release, err := s.reserve(ctx, drawRoom, l, 0)
	if err != nil {
		return err
	}
	defer release()
	lists, err := s.Store.Lists(ctx, l.ID)
	if err != nil {
		return err
	}
	list, err := s.Current(ctx, l)
	if err != nil {
		return err
	}
	if len(list.Entrants) == 0 {
		return s.giveUp(ctx, l.ID, giveUp)
	}
	record, err := s.draw(ctx, l.Seed, list)
	if err != nil {
		return err
	}
	l.DrawnAt = store.Now()
	record.Lottery, record.DrawnAt = l.Name, l.DrawnAt.Time
	stored := s.Store.WriteBlob(ctx, recordOf(l))
	recordHash, err := record.Write(stored)
	if err != nil {
		return err
	}
	if err := stored.Flush(); err != nil {
		return err
	}
	places := make([]store.Place, len(record.Places))
	for i, p := range record.Places {
		places[i] = store.Place{LotteryID: l.ID, Position: i + 1, Ticket: int64(p.Ticket), Entrant: p.Entrant, Name: p.Name, Tier: list.Tier(i)}
	}
	return commit(ctx, func(ctx context.Context) error {
		_, err := s.edit(ctx, l.ID, func(ctx context.Context, locked *store.Lottery) error {
			if err := s.unchanged(ctx, *locked, len(lists)); err != nil {
				return err
			}
			locked.State = store.Drawn
			locked.DrawnAt = l.DrawnAt
			locked.ListHash = record.ListHash
			locked.RecordHash = recordHash
			locked.Entrants, locked.Tickets = int64(len(list.Entrants)), list.Tickets()
			if err := s.Store.SaveLottery(ctx, *locked); err != nil {
				return err
			}
			return s.Store.AddPlaces(ctx, places)
		})
		return err
	})
}

// unchanged has a draw start over if its locked lottery has been opened again, or an import was resumed meanwhile.
func (s *Service) unchanged(ctx context.Context, l store.Lottery, listsRead int) error {
	if err := CheckUndrawn(l); err != nil {
		return err
	}
	lists, err := s.Store.Lists(ctx, l.ID)
	if err != nil {
		return err
	}
	pending, err := s.pendingImports(ctx, l)
	if err == nil && (l.State != store.Closed || len(lists) != listsRead || len(pending) > 0) {
		return problem.New(problem.Unavailable, "lottery.entrants_changed")
	}
	return err
}

// CheckHasRecord refuses a lottery whose record does not exist, yet or any more.
func CheckHasRecord(l store.Lottery) error {
	if l.State != store.Drawn {
		return problem.New(problem.Conflict, "lottery.undrawn")
	}
	if !l.ErasedAt.IsZero() {
		return problem.New(problem.Conflict, "lottery.data_erased")
	}
	return nil
}

// WriteRecord writes the very bytes whose hash was published.
func (s *Service) WriteRecord(ctx context.Context, l store.Lottery, w io.Writer) error {
	if err := CheckHasRecord(l); err != nil {
		return err
	}
	return s.Store.CopyBlob(ctx, w, recordOf(l))
}
