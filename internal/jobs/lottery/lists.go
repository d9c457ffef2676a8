package lottery

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/message"
	"steward/internal/pack"
	"steward/internal/problem"
	"steward/internal/store"
)

// Remark is a receipt's line about a row that added nobody.
type Remark struct {
	Row      int             `json:"row"`
	Rejected bool            `json:"rejected" doc:"Otherwise it is a repeat."`
	Value    string          `json:"value"`
	Reason   message.Message `json:"reason"`
}

func receiptOf(list store.EntrantList) store.Blob {
	return store.Blob{Owner: list.LotteryID, Name: "receipt " + list.ID}
}

// Import adds a list to an undrawn lottery, all or nothing. Its bulk is written first, in short steps; commit is
// then given the small write that makes it count, to run in a transaction.
func (s *Service) Import(ctx context.Context, by access.Actor, l store.Lottery, name message.Message, entries iter.Seq2[Entry, error],
	commit func(context.Context, store.EntrantList, func(context.Context) error) error,
) (store.EntrantList, error) {
	list := store.EntrantList{ID: store.NewID(), LotteryID: l.ID, Name: name, CreatedAt: store.Now()}
	count, err := s.writeList(ctx, l, &list, entries)
	if err != nil {
		return list, errors.Join(err, s.dropBlobs(context.WithoutCancel(ctx), list))
	}
	err = commit(ctx, list, func(ctx context.Context) error {
		_, err := s.edit(ctx, l.ID, func(ctx context.Context, l *store.Lottery) error {
			if err := CheckUndrawn(*l); err != nil {
				return err
			}
			if err := s.Store.AddList(ctx, list); err != nil {
				return err
			}
			if err := s.keepHeadcount(ctx, *l, count); err != nil {
				return err
			}
			return s.Store.Audit(ctx, by, l.ID, "lottery.audit_add_list", list.Name, l.Name, Summary(list))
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
	lists, err := s.Store.Lists(ctx, l.ID)
	if err != nil {
		return headcount{}, err
	}
	before, err := s.Entered(ctx, l)
	if err != nil {
		return headcount{}, err
	}
	entrants, remarks, err := sift(list, entries, before)
	if err != nil {
		return headcount{}, err
	}
	count := sumOf(l, append(lists, *list))
	count.Entrants, count.Tickets = countUnion(before, entrants)
	if err := withinLimits(count.Entrants, count.Tickets); err != nil {
		return count, err
	}
	if err := s.writeEntrants(ctx, list, entrants); err != nil {
		return count, err
	}
	return count, s.writeReceipt(ctx, *list, remarks)
}

// countUnion counts what union would return, without the memory for it.
func countUnion(first, second []fair.Entrant) (entrants, tickets int64) {
	entrants, tickets = int64(len(first)), fair.List{Entrants: first}.Tickets()
	for _, e := range second {
		for len(first) > 0 && first[0].ID < e.ID {
			first = first[1:]
		}
		if len(first) > 0 && first[0].ID == e.ID {
			tickets += max(e.Weight-first[0].Weight, 0)
			continue
		}
		entrants++
		tickets += e.Weight
	}
	return entrants, tickets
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
	return s.Import(ctx, by, l, name, entries, func(ctx context.Context, _ store.EntrantList, write func(context.Context) error) error {
		_, err := s.edit(ctx, l.ID, func(ctx context.Context, l *store.Lottery) error {
			if err := CheckTakesEntries(*l); err != nil {
				return err
			}
			return write(ctx)
		})
		return err
	})
}

// Summary accounts for a list's rows in a sentence.
func Summary(list store.EntrantList) message.Message {
	return message.New("lottery.list_summary", message.New("count.rows", list.Added+list.Repeated+list.Rejected),
		list.Added, list.Repeated, list.Rejected)
}

// sift sorts a list's rows into its entrants and the remarks on all that add nobody, and counts them.
func sift(list *store.EntrantList, entries iter.Seq2[Entry, error], before []fair.Entrant) ([]fair.Entrant, []Remark, error) {
	type row struct {
		fair.Entrant
		number int
	}
	var rows []row
	var remarks []Remark
	for e, err := range entries {
		if err != nil {
			return nil, nil, err
		}
		if err := withinLimits(int64(len(rows)+len(remarks)+1), 0); err != nil {
			return nil, nil, err
		}
		if e.Fault == "" {
			rows = append(rows, row{e.Entrant, e.Row})
		} else {
			remarks = append(remarks, Remark{Row: e.Row, Rejected: true, Value: string(e.ID), Reason: e.Fault})
		}
	}
	list.Rejected = int64(len(remarks))
	if len(rows) == 0 && len(remarks) == 0 {
		return nil, nil, problem.Field("entrants", "lottery.empty_list")
	} else if len(rows) == 0 {
		return nil, nil, problem.Field("entrants", "lottery.all_rejected", remarks[0].Row, remarks[0].Reason)
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.ID, b.ID), a.number-b.number) })

	entrants := make([]fair.Entrant, 0, len(rows))
	repeat := func(r row, of fair.Entrant, reason message.Message) {
		if r.Weight != of.Weight {
			reason = message.New("lottery.higher_weight", reason, max(r.Weight, of.Weight))
		}
		list.Repeated++
		remarks = append(remarks, Remark{Row: r.number, Value: string(r.ID), Reason: reason})
	}
	var first row
	for _, r := range rows {
		if r.ID == first.ID {
			kept := &entrants[len(entrants)-1]
			repeat(r, *kept, message.New("lottery.same_as_row", first.number))
			*kept = same(*kept, r.Entrant)
			continue
		}
		first = r
		entrants = append(entrants, r.Entrant)
		for len(before) > 0 && before[0].ID < r.ID {
			before = before[1:]
		}
		if len(before) > 0 && before[0].ID == r.ID {
			repeat(r, before[0], "lottery.already_entered")
		} else {
			list.Added++
		}
	}
	slices.SortFunc(remarks[list.Rejected:], func(a, b Remark) int { return a.Row - b.Row })
	return entrants, remarks, nil
}

func (s *Service) writeReceipt(ctx context.Context, list store.EntrantList, remarks []Remark) error {
	const remarksPerChunk = 2000
	seq := int64(0)
	for some := range slices.Chunk(remarks, remarksPerChunk) {
		var data []byte
		for _, r := range some {
			row := int64(r.Row)
			if r.Rejected {
				row = -row // the sign tells a rejection from a repeat
			}
			data = pack.String(pack.String(pack.Int(data, row), r.Value), r.Reason.Stored())
		}
		if err := s.Store.PutChunk(ctx, receiptOf(list), seq, data); err != nil {
			return err
		}
		seq++
	}
	return nil
}

// Receipt yields the remarks on a list: the rejections and then the repeats, each by row.
func (s *Service) Receipt(ctx context.Context, list store.EntrantList) iter.Seq2[Remark, error] {
	return func(yield func(Remark, error) bool) {
		for data, err := range s.Store.Chunks(ctx, receiptOf(list)) {
			if err != nil {
				yield(Remark{}, err)
				return
			}
			for r := pack.NewReader(data); r.More(); {
				row := int(r.Int())
				if !yield(Remark{Row: max(row, -row), Rejected: row < 0, Value: r.Text(), Reason: message.FromStored(r.Text())}, r.Err()) {
					return
				}
			}
		}
	}
}

// RemoveList takes a list out of a lottery whose entries are open.
func (s *Service) RemoveList(ctx context.Context, by access.Actor, ref, listID string) error {
	l, list, err := s.List(ctx, ref, listID)
	if err != nil {
		return err
	}
	lists, err := s.Store.Lists(ctx, l.ID)
	if err != nil {
		return err
	}
	count, err := s.recount(ctx, l, slices.DeleteFunc(lists, func(other store.EntrantList) bool { return other.ID == list.ID }))
	if err != nil {
		return err
	}
	_, err = s.edit(ctx, l.ID, func(ctx context.Context, l *store.Lottery) error {
		if err := CheckTakesEntries(*l); err != nil {
			return err
		}
		if err := s.dropList(ctx, list); err != nil {
			return err
		}
		if err := s.keepHeadcount(ctx, *l, count); err != nil {
			return err
		}
		return s.Store.Audit(ctx, by, l.ID, "lottery.audit_remove_list", list.Name, l.Name)
	})
	return err
}

// dropList removes a list in the caller's transaction, and its bulk afterwards. Any that is left goes with the lottery.
func (s *Service) dropList(ctx context.Context, list store.EntrantList) error {
	store.AfterCommit(ctx, func(ctx context.Context) { _ = s.dropBlobs(ctx, list) })
	return s.Store.DeleteList(ctx, list)
}

func (s *Service) dropBlobs(ctx context.Context, list store.EntrantList) error {
	return errors.Join(s.Store.DeleteBlob(ctx, entrantsOf(list)), s.Store.DeleteBlob(ctx, receiptOf(list)))
}
