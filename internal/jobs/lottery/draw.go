package lottery

import (
	"context"
	"errors"
	"fmt"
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

// giveUp opens a lottery without entrants again, with no time.
func (s *Service) giveUp(ctx context.Context, id string, commit Commit) error {
	err := commit(ctx, func(tx store.Tx) error {
		_, err := s.edit(tx, id, func(tx store.Tx, l *store.Lottery) error {
			if err := CheckUndrawn(*l); err != nil {
				return err
			}
			l.DrawAt = store.Time{}
			if err := s.reopen(tx, l); err != nil {
				return err
			}
			return s.db.SaveLottery(tx, *l)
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

func (s *Service) draw(ctx context.Context, seed string, list fair.List) (fair.Record, error) {
	pool := s.NewTicketPool(store.NewID())
	defer pool.Empty(ctx)
	record, err := fair.Draw(ctx, pool, seed, list)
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
	record, err := s.draw(ctx, fair.NewSeed(), list.List)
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
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return err
	}
	winners, err := s.earlierWinners(ctx, l)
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
	if err := list.Review.CheckNumbers(l); err != nil && l.OneOff {
		return err
	}
	record, err := s.draw(ctx, l.Seed, list.List)
	if err != nil {
		return err
	}
	l.DrawnAt = store.Now()
	record.Lottery, record.DrawnAt = l.Name, l.DrawnAt.Time
	recordHash, err := s.writeResult(ctx, l, list, record)
	if err != nil {
		return fmt.Errorf("store the draw's record: %w", err)
	}
	places := make([]store.Place, len(record.Places))
	for i, p := range record.Places {
		places[i] = store.Place{LotteryID: l.ID, Position: i + 1, Ticket: int64(p.Ticket), Entrant: p.Entrant, Name: p.Name, Tier: list.Tier(i)}
	}
	return commit(ctx, func(tx store.Tx) error {
		_, err := s.edit(tx, l.ID, func(tx store.Tx, locked *store.Lottery) error {
			if err := s.unchanged(tx, *locked, len(lists), winners); err != nil {
				return err
			}
			locked.State = store.Drawn
			locked.DrawnAt = l.DrawnAt
			locked.ListHash = record.ListHash
			locked.RecordHash = recordHash
			locked.Entrants, locked.Tickets = int64(len(list.Entrants)), list.Tickets()
			locked.Excluded = int64(len(list.Excluded))
			if err := s.db.SaveLottery(tx, *locked); err != nil {
				return err
			}
			return s.db.AddPlaces(tx, places)
		})
		return err
	})
}

// writeResult stores the record and what goes beside it, and returns the record's hash.
func (s *Service) writeResult(ctx context.Context, l store.Lottery, roll Roll, record fair.Record) (string, error) {
	stored := s.db.WriteBlob(ctx, recordOf(l))
	hash, err := record.Write(stored)
	if err != nil {
		return "", err
	}
	if err := stored.Flush(); err != nil {
		return "", err
	}
	if err := s.writeReel(ctx, l, roll.Entrants); err != nil {
		return "", err
	}
	return hash, s.writeAftermath(ctx, l, roll, record.Places)
}

// unchanged has a draw start over if, meanwhile, its locked lottery has been opened again, an import
// was resumed, or a forfeit has made a winner of someone in a lottery that it excludes.
func (s *Service) unchanged(tx store.Tx, l store.Lottery, listsRead int, winnersRead []bar) error {
	if err := CheckUndrawn(l); err != nil {
		return err
	}
	if err := s.db.Lock(tx, "lotteries"); err != nil {
		return err
	}
	winners, err := s.earlierWinners(tx, l)
	if err != nil {
		return err
	}
	lists, err := s.db.Lists(tx, l.ID)
	if err != nil {
		return err
	}
	pending, err := s.pendingImports(tx, l)
	if err == nil && (l.State != store.Closed || len(lists) != listsRead || len(pending) > 0 || !slices.Equal(winners, winnersRead)) {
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
	return s.db.CopyBlob(ctx, w, recordOf(l))
}
