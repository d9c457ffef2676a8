package lottery

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/table"
)

// PublicPath is where a published lottery's page is.
func PublicPath(l store.Lottery) string { return "/p/" + l.PublicToken }

// Upload stores a file for a lottery that takes entries, to be previewed and imported.
func (s *Service) Upload(ctx context.Context, ref, filename string, content io.Reader) (store.Upload, error) {
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return store.Upload{}, err
	}
	if err := CheckTakesEntries(l); err != nil {
		return store.Upload{}, err
	}
	return s.db.SaveUpload(ctx, l.ID, cleanName(filename), content)
}

// Paste is Upload for typed text, which then has no file name.
func (s *Service) Paste(ctx context.Context, ref, text string) (store.Upload, error) {
	if strings.TrimSpace(text) == "" {
		return store.Upload{}, problem.Field("entrants", "lottery.empty_list")
	}
	return s.Upload(ctx, ref, "", strings.NewReader(text))
}

// NameOf is what the list of an upload is called.
func NameOf(upload store.Upload) message.Message {
	return cmp.Or(message.Text(upload.Filename), "lottery.pasted_list")
}

// List returns a lottery and one of its lists.
func (s *Service) List(ctx context.Context, ref, listID string) (store.Lottery, store.EntrantList, error) {
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return l, store.EntrantList{}, err
	}
	list, err := s.db.List(ctx, l.ID, listID)
	return l, list, err
}

// WriteReceipt writes the remarks on a list as CSV.
func (s *Service) WriteReceipt(ctx context.Context, list store.EntrantList, language *message.Language, w io.Writer) error {
	var failure error
	err := table.WriteCSV(w, func(yield func([]string) bool) {
		if !yield(language.SayEach("table.row", "lottery.outcome", "lottery.value", "lottery.reason")) {
			return
		}
		for remark, err := range s.Receipt(ctx, list) {
			failure = err
			if err != nil || !yield([]string{strconv.Itoa(remark.Row), language.Say(remark.Outcome()), remark.Value, language.Say(remark.Reason)}) {
				return
			}
		}
	})
	return errors.Join(failure, err)
}

// Outcome is "Rejected" or "Repeated".
func (r Remark) Outcome() message.Message {
	if r.Rejected {
		return "lottery.rejected"
	}
	return "lottery.repeated"
}

// WriteEntrants writes those whom Entered returns, as CSV and as they are read. If some may not win, a last column says why.
func (s *Service) WriteEntrants(ctx context.Context, l store.Lottery, language *message.Language, w io.Writer) error {
	review, err := s.ReviewOf(ctx, l)
	if err != nil {
		return err
	}
	reasons := map[keyname.Name]message.Message{}
	for _, exclusion := range review.Excluded {
		reasons[exclusion.Entrant] = exclusion.Reason
	}
	header := language.SayEach("lottery.entrant", "lottery.person_name", "lottery.weight", "lottery.excluded")
	if len(reasons) == 0 {
		header = header[:3]
	}
	lists, failure := s.db.Lists(ctx, l.ID)
	if failure != nil {
		return failure
	}
	entrants := s.stored(ctx, l, lists).people(MatcherFor(l))
	err = table.WriteCSV(w, func(yield func([]string) bool) {
		if !yield(header) {
			return
		}
		for some, err := range entrants {
			failure = err
			for _, e := range some {
				row := []string{e.ID.String(), e.Name, strconv.FormatInt(e.Weight, 10), language.Say(reasons[e.ID])}
				if !yield(row[:len(header)]) {
					return
				}
			}
		}
	})
	return errors.Join(failure, err)
}
