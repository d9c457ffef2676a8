package lottery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// Import adds a list to an undrawn lottery, all or nothing. Its bulk is written first, in short steps; commit is
// then given the small write that makes it count, to run in a transaction.
func (s *Service) Import(ctx context.Context, by access.Actor, l store.Lottery, name message.Message, entries iter.Seq2[Entry, error],
	commit func(context.Context, store.EntrantList, func(store.Tx) error) error,
) (store.EntrantList, error) {
	list := store.EntrantList{ID: store.NewID(), LotteryID: l.ID, Name: name, Region: MatcherFor(l).Region, CreatedAt: store.Now()}
	count, err := s.writeList(ctx, l, &list, entries)
	if err != nil {
		return list, errors.Join(err, s.dropBlobs(context.WithoutCancel(ctx), list))
	}
	err = commit(ctx, list, func(tx store.Tx) error {
		_, err := s.edit(tx, l.ID, func(tx store.Tx, l *store.Lottery) error {
			if err := checkUncommitted(*l); err != nil {
				return err
			}
			if err := s.db.AddList(tx, list); err != nil {
				return err
			}
			if err := s.keepHeadcount(tx, *l, count); err != nil {
				return err
			}
			return s.db.Audit(tx, by, l.ID, "lottery.audit_add_list", list.Name, l.Name, Summary(list))
		})
		return err
	})
	if problem.Lasting(err) { // after any other error the commit may have landed
		err = errors.Join(err, s.dropBlobs(context.WithoutCancel(ctx), list))
	}
	return list, err
}

// writeList stores a list's entrants and its receipt, and returns the lottery's headcount with it.
func (s *Service) writeList(ctx context.Context, l store.Lottery, list *store.EntrantList, entries iter.Seq2[Entry, error]) (headcount, error) {
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return headcount{}, err
	}
	before, err := gather(s.stored(ctx, l, lists).all)
	if err != nil {
		return headcount{}, err
	}
	sifted, err := sift(MatcherFor(l), entries, before)
	if err != nil {
		return headcount{}, err
	}
	entrants, remarks := sifted.entrants, sifted.remarks
	list.Rejected = sifted.rejected
	list.Repeated = int64(len(remarks)) - sifted.rejected
	list.Added = sifted.added
	count := sumOf(l, append(lists, *list))
	count.Entrants, count.Tickets = sifted.people, sifted.tickets
	count.LookAlikes = sifted.alike
	if err := withinLimits(count.Entrants, count.Tickets); err != nil {
		return count, err
	}
	if err := s.writeEntrants(ctx, list, entrants); err != nil {
		return count, err
	}
	return count, s.writeReceipt(ctx, *list, remarks)
}

// Add is Import outside a run, so no draw waits for it: the entries must still be open when it commits.
func (s *Service) Add(ctx context.Context, by access.Actor, l store.Lottery, name message.Message, entries iter.Seq2[Entry, error]) (store.EntrantList, error) {
	if err := CheckTakesEntries(l); err != nil {
		return store.EntrantList{}, err
	}
	release, err := s.ReservePage(ctx, l, 0)
	if err != nil {
		return store.EntrantList{}, err
	}
	defer release()
	return s.Import(ctx, by, l, name, entries, func(ctx context.Context, _ store.EntrantList, write func(store.Tx) error) error {
		_, err := s.edit(ctx, l.ID, func(tx store.Tx, l *store.Lottery) error {
			if err := CheckTakesEntries(*l); err != nil {
				return err
			}
			return write(tx)
		})
		return err
	})
}

// RemoveList takes a list out of a lottery whose entries are open. The receipts of later lists then count its people as theirs.
func (s *Service) RemoveList(ctx context.Context, by access.Actor, ref, listID string) error {
	l, list, err := s.List(ctx, ref, listID)
	if err != nil {
		return err
	}
	lists, err := s.db.Lists(ctx, l.ID)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(lists), func(other store.EntrantList) bool { return other.ID == list.ID })
	count, err := s.recount(ctx, l, others)
	if err != nil {
		return err
	}
	revised, err := s.reviseReceipts(ctx, l, others, list)
	if err != nil {
		return fmt.Errorf("revise the other lists' receipts: %w", err)
	}
	return s.whileOpen(ctx, by, l.ID, message.New("lottery.audit_remove_list", list.Name, l.Name), func(tx store.Tx) (bool, error) {
		now, err := s.db.Lists(tx, l.ID)
		if err != nil {
			return false, err
		}
		if !slices.Equal(now, lists) {
			return false, problem.New(problem.Conflict, "lottery.lists_changed")
		}
		for _, other := range revised {
			if err := s.db.SaveList(tx, other); err != nil {
				return false, err
			}
		}
		if err := s.dropList(tx, list); err != nil {
			return false, err
		}
		return true, s.keepHeadcount(tx, l, count)
	})
}

// dropList removes a list, and its bulk after the commit. Any that is left goes with the lottery.
func (s *Service) dropList(tx store.Tx, list store.EntrantList) error {
	tx.AfterCommit(func(ctx context.Context) { _ = s.dropBlobs(ctx, list) })
	return s.db.DeleteList(tx, list)
}

func (s *Service) dropBlobs(ctx context.Context, list store.EntrantList) error {
	return errors.Join(s.db.DeleteBlob(ctx, entrantsOf(list)), s.db.DeleteBlob(ctx, receiptOf(list)))
}
