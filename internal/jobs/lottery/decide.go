package lottery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"steward/internal/fair"
	"steward/internal/problem"
	"steward/internal/store"
)

// Each try writes its record under its own time, and the one that commits makes that time the lottery's.
func recordOf(l store.Lottery) store.Blob {
	return store.Blob{Owner: l.ID, Name: "record " + strconv.FormatInt(l.DrawnAt.UnixMilli(), 10)}
}

// A frozenDraw has its list and its order of tickets, and has not been dealt.
type frozenDraw struct {
	lottery store.Lottery // with the edition of the list
	record  fair.Record
	notes   aftermath
	// keep stores what receipts need. It must end before the list is adopted.
	keep func(context.Context) error
	// check is given the locked lottery, and fails if the list no longer holds.
	check func(store.Tx, store.Lottery) error
}

// Decide draws a closed lottery that has no beacon, and commits its one result. Nothing shows
// the winners before that. A lottery without entrants is opened again instead, through save.
func (s *Service) Decide(ctx context.Context, l store.Lottery, save, commit Commit) error {
	release, err := s.reserve(ctx, drawRoom, l, 0)
	if err != nil {
		return err
	}
	defer release()
	d, err := s.freeze(ctx, l, save)
	if err != nil {
		return err
	}
	d.record.Commit(nil)
	return s.deal(ctx, d, commit)
}

func (s *Service) freeze(ctx context.Context, l store.Lottery, save Commit) (d frozenDraw, err error) {
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return d, err
	}
	winners, err := s.earlierWinners(ctx, l)
	if err != nil {
		return d, err
	}
	roll, err := s.Current(ctx, l)
	if err != nil {
		return d, err
	}
	if len(roll.Entrants) == 0 {
		return d, s.giveUp(ctx, l.ID, save)
	}
	if err := roll.Review.CheckNumbers(l); err != nil && l.OneOff {
		return d, err
	}
	record, err := s.freezeList(ctx, l, roll.List)
	if err != nil {
		return d, err
	}
	tree := record.Seal(saltKey(l))
	l.Edition = store.NewID()
	notes := roll.notes()
	keep := func(ctx context.Context) error {
		if err := s.writeGroups(ctx, l, roll.Entrants, tree); err != nil {
			return err
		}
		if err := s.putJSON(ctx, spellingsBlob(l), notes.Spellings); err != nil {
			return err
		}
		return s.disownShared(ctx, l, lists, notes.Spellings)
	}
	check := func(tx store.Tx, locked store.Lottery) error { return s.unchanged(tx, locked, len(lists), winners) }
	return frozenDraw{lottery: l, record: record, notes: notes, keep: keep, check: check}, nil
}

// adopt makes the frozen list that of a locked lottery, which the caller saves.
func (d frozenDraw) adopt(tx store.Tx, l *store.Lottery) error {
	if err := d.check(tx, *l); err != nil {
		return err
	}
	l.Edition = d.lottery.Edition
	l.ListHash, l.Commitment = d.record.ListHash, d.record.Commitment
	l.Entrants, l.Tickets = int64(len(d.record.Entrants)), d.record.Tickets()
	l.Excluded = int64(len(d.record.Excluded))
	return nil
}

// deal finds the winners of a draw whose record has its commitment, and commits the result.
func (s *Service) deal(ctx context.Context, d frozenDraw, commit Commit) error {
	d.lottery.DrawnAt = store.Now()
	d.record.Deal(d.lottery.DrawnAt.Time)
	var keeping errgroup.Group
	keeping.Go(func() error { return d.keep(ctx) })
	recordHash, err := s.writeResult(ctx, d)
	if err := cmp.Or(keeping.Wait(), err); err != nil {
		return fmt.Errorf("store the draw's record: %w", err)
	}
	places := make([]store.Place, len(d.record.Places))
	for i, p := range d.record.Places {
		places[i] = store.Place{LotteryID: d.lottery.ID, Position: i + 1, Ticket: int64(p.Ticket), Entrant: p.Entrant, Name: p.Name, Tier: d.record.Tier(i)}
	}
	return s.commitEdit(ctx, commit, d.lottery.ID, func(tx store.Tx, l *store.Lottery) error {
		if err := d.adopt(tx, l); err != nil {
			return err
		}
		l.State, l.DrawnAt, l.RecordHash = store.Drawn, d.lottery.DrawnAt, recordHash
		if err := s.writeHead(tx, *l, d.record); err != nil {
			return err
		}
		if err := s.db.AddPlaces(tx, places); err != nil {
			return err
		}
		return s.beginFollowUp(tx, l, places)
	})
}

// commitEdit changes and saves a lottery as part of a run's step.
func (s *Service) commitEdit(ctx context.Context, commit Commit, id string, change func(store.Tx, *store.Lottery) error) error {
	return commit(ctx, func(tx store.Tx) error {
		l, err := s.edit(tx, id, change)
		if err != nil {
			return err
		}
		return s.db.SaveLottery(tx, l)
	})
}

// writeResult stores the record and what goes beside it, and returns the record's hash.
func (s *Service) writeResult(ctx context.Context, d frozenDraw) (string, error) {
	stored := s.db.WriteBlob(ctx, recordOf(d.lottery))
	hash, err := d.record.Write(stored)
	if err != nil {
		return "", err
	}
	if err := stored.Flush(); err != nil {
		return "", err
	}
	if err := s.writeReel(ctx, d.lottery, d.record.Entrants); err != nil {
		return "", err
	}
	return hash, s.writeAftermath(ctx, d.lottery, d.notes, d.record.Places)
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
