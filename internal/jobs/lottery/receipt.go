package lottery

import (
	"context"
	"iter"
	"slices"
	"strconv"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/pack"
	"steward/internal/store"
)

// Remark is a receipt's line about a row that added nobody.
type Remark struct {
	Row      int
	Rejected bool // otherwise it is a repeat
	Value    string
	Reason   message.Message
}

func receiptOf(list store.EntrantList) store.Blob {
	blob := store.Blob{Owner: list.LotteryID, Name: "receipt " + list.ID}
	if list.Edition > 0 {
		blob.Name += " " + strconv.Itoa(list.Edition)
	}
	return blob
}

// Summary accounts for a list's rows in a sentence.
func Summary(list store.EntrantList) message.Message {
	return message.New("lottery.list_summary", message.New("count.rows", list.Added+list.Repeated+list.Rejected), list.Added, list.Repeated, list.Rejected)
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
		if err := s.db.PutChunk(ctx, receiptOf(list), seq, data); err != nil {
			return err
		}
		seq++
	}
	return nil
}

// Receipt yields the remarks on a list: the rejections and then the repeats, each by row.
func (s *Service) Receipt(ctx context.Context, list store.EntrantList) iter.Seq2[Remark, error] {
	return func(yield func(Remark, error) bool) {
		for data, err := range s.db.Chunks(ctx, receiptOf(list)) {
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

// reviseReceipts writes a new edition of each receipt that calls someone already entered who is so only through the removed list.
// It returns those lists, to be saved as that one goes.
func (s *Service) reviseReceipts(ctx context.Context, l store.Lottery, others []store.EntrantList, removed store.EntrantList) (revised []store.EntrantList, _ error) {
	for i, list := range others {
		if list.ID < removed.ID || list.Repeated == 0 {
			continue
		}
		remarks, freed, err := s.remarksWithout(ctx, l, list, removed, others[:i])
		if err != nil {
			return nil, err
		}
		if freed == 0 {
			continue
		}
		list.Added += freed
		list.Repeated -= freed
		list.Edition++
		if err := s.db.DeleteBlob(ctx, receiptOf(list)); err != nil { // of a removal that was refused
			return nil, err
		}
		if err := s.writeReceipt(ctx, list, remarks); err != nil {
			return nil, err
		}
		revised = append(revised, list)
	}
	return revised, nil
}

// remarksWithout returns a list's remarks without the first on each person who is on the removed list, and came in no earlier way.
func (s *Service) remarksWithout(ctx context.Context, l store.Lottery, list, removed store.EntrantList, earlier []store.EntrantList) (remarks []Remark, freed int64, _ error) {
	repeats := newRoster[int](MatcherFor(l))
	for remark, err := range s.Receipt(ctx, list) {
		if err != nil {
			return nil, 0, err
		}
		if !remark.Rejected && !remark.Reason.Has("lottery.same_as_row") {
			repeats.add(keyname.Name(remark.Value), remark.Row)
		}
		remarks = append(remarks, remark)
	}
	adds := map[int]bool{}
	for _, source := range []struct {
		entrants entrantBatches
		adds     bool
	}{{s.listed(ctx, removed), true}, {s.stored(ctx, l, earlier).all, false}} {
		for some, err := range source.entrants {
			if err != nil {
				return nil, 0, err
			}
			for _, e := range some {
				if rows := repeats.find(e.ID); rows != nil {
					adds[rows[0]] = source.adds
				}
			}
		}
	}
	kept := slices.DeleteFunc(remarks, func(r Remark) bool { return !r.Rejected && adds[r.Row] })
	return kept, int64(len(remarks) - len(kept)), nil
}
