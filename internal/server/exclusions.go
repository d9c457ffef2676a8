package server

import (
	"io"
	"net/url"
	"slices"

	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/table"
)

type entrantsPage struct {
	Lottery store.Lottery
	Open    bool // it takes entries
	lottery.Found
}

func (p lotteryPages) searchEntrants(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	found, err := p.Lotteries.Search(r.ctx, l, r.form.Get("q"))
	return r.show("entrants", entrantsPage{l, lottery.CheckTakesEntries(l) == nil, found}, err)
}

// entrant reads the id that a page has put in a form, where it is quoted if it could not be typed.
func (f *form) entrant() (keyname.Name, error) {
	id, err := keyname.Parse(f.Get("entrant"))
	if err != nil {
		return "", problem.New(problem.NotFound, "lottery.no_such_entrant")
	}
	return id, nil
}

func (p lotteryPages) removeEntrant(r *request) error {
	id, err := r.form.entrant()
	if err == nil {
		err = p.Lotteries.Remove(r.ctx, r.by, r.ref(), id, r.form.Get("reason"))
	}
	return p.toSearch(r, err, "lottery.entrant_removed")
}

func (p lotteryPages) putBackEntrant(r *request) error {
	id, err := r.form.entrant()
	if err == nil {
		err = p.Lotteries.PutBack(r.ctx, r.by, r.ref(), id)
	}
	return p.toSearch(r, err, "lottery.entrant_put_back")
}

func (p lotteryPages) toSearch(r *request, err error, notice message.Message) error {
	return r.submit(err, p.searchEntrants, "/lotteries/"+url.PathEscape(r.ref())+"/entrants?q="+url.QueryEscape(r.form.Get("q")), notice)
}

func (p lotteryPages) exportExcluded(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	review, err := p.Lotteries.ReviewOf(r.ctx, l)
	return r.download(message.New("lottery.excluded_file", l.Name), ".csv", err, func(w io.Writer) error {
		return table.WriteCSV(w, slices.Values(review.Rows(r.language)))
	})
}
