package server

import (
	"cmp"
	"errors"
	"io"
	"net/url"
	"path"
	"slices"

	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/table"
)

func (s *Server) lotteries(r *request) error {
	list, err := s.Store.Lotteries(r.ctx, r.page())
	return r.show("lotteries", paged(r, list, func(l store.Lottery) string { return l.ID }), err)
}

// resultPage is a lottery and how its places stand.
type resultPage struct {
	store.Lottery
	lottery.Standing
	PublicURL string
}

// Waiting is the reserves who have no prize. Lottery and Standing both have a Reserves.
func (p resultPage) Waiting() []store.Place { return p.Standing.Reserves }

// BestLast is the tiers in the order of a reveal.
func (p resultPage) BestLast() []lottery.Tier {
	tiers := slices.Clone(p.Tiers)
	slices.Reverse(tiers)
	return tiers
}

func (s *Server) result(r *request, l store.Lottery, err error) (resultPage, error) {
	if err != nil {
		return resultPage{}, err
	}
	places, err := s.Store.Places(r.ctx, l.ID)
	return resultPage{l, lottery.NewStanding(l, places), s.url + lottery.PublicPath(l)}, err
}

type lotteryPage struct {
	resultPage
	Open     bool // it takes entries
	Lists    []store.EntrantList
	Tally    lottery.Tally
	Left     int64
	SetFault string
	Draw     store.Run
	NoWorker bool
	Erasing  bool
	History  []store.AuditEntry
}

// Short reports whether some prizes would find no winner.
func (p lotteryPage) Short() bool {
	return p.SetFault == "" && p.Tally.Entrants < int64(fair.Awards(p.Prizes))
}

func (s *Server) lottery(r *request) error {
	l, err := s.Store.Lottery(r.ctx, r.ref())
	result, err := s.result(r, l, err)
	if err != nil {
		return err
	}
	page := lotteryPage{resultPage: result, Open: lottery.TakesEntries(l) == nil}
	var setErr, listsErr, drawErr, workerErr, erasingErr error
	page.Erasing, erasingErr = s.Lotteries.Erasing(r.ctx, l)
	if l.State != store.Drawn {
		page.Tally, setErr = s.Lotteries.Tally(r.ctx, l)
		page.NoWorker, workerErr = s.noWorker(r.ctx)
	} else if l.SetKey != "" {
		page.Left, setErr = s.Lotteries.SetSize(r.ctx, l)
	}
	if setErr != nil {
		page.SetFault = api.Problem(setErr).Message
	}
	page.Lists, listsErr = s.Store.Lists(r.ctx, l.ID)
	if page.Draw, drawErr = s.Lotteries.LatestDraw(r.ctx, l); page.Draw.Committed && l.State != store.Drawn {
		return s.lottery(r) // it was drawn while this page was being read, which would show it open and stop updating
	}
	page.History, err = s.Store.AuditLog(r.ctx, l.ID, store.Page{Limit: pageSize})
	name := "lottery"
	if l.State == store.Drawn {
		name = "lottery_drawn"
	}
	return r.show(name, page, errors.Join(err, listsErr, drawErr, workerErr, erasingErr))
}

// toLottery ends an action on the lottery in the path.
func (s *Server) toLottery(r *request, err error, notice string) error {
	return r.submit(err, s.lottery, "/lotteries/"+url.PathEscape(r.ref()), notice)
}

func (s *Server) deleteLottery(r *request) error {
	return r.done(s.Lotteries.Delete(r.ctx, r.by, r.ref()), "/lotteries", "The lottery is deleted.")
}

func (s *Server) publishLottery(r *request) error {
	_, err := s.Lotteries.Publish(r.ctx, r.by, r.ref(), r.form.Get("public") == "true")
	return s.toLottery(r, err, "")
}

func (s *Server) drawNow(r *request) error {
	_, err := s.Lotteries.StartDraw(r.ctx, r.by, r.ref(), runner.Request{})
	return s.toLottery(r, err, "")
}

func (s *Server) forfeit(r *request) error {
	return s.toLottery(r, s.Lotteries.Forfeit(r.ctx, r.by, r.ref(), r.form.number("position"), r.form.Get("reason")), "The forfeit is on record.")
}

func (s *Server) stopWaiting(r *request) error {
	_, err := s.Lotteries.StopWaiting(r.ctx, r.by, r.ref())
	return s.toLottery(r, err, "")
}

func (s *Server) eraseLottery(r *request) error {
	_, err := s.Lotteries.Erase(r.ctx, r.by, r.ref())
	return s.toLottery(r, err, "") // the page says whether it is complete
}

type rehearsalPage struct {
	Lottery store.Lottery
	lottery.Rehearsal
}

func (s *Server) rehearse(r *request) error {
	l, err := s.Store.Lottery(r.ctx, r.ref())
	if err != nil {
		return err
	}
	rehearsal, err := s.Lotteries.Rehearse(r.ctx, l)
	if err != nil {
		return r.retry(err, s.lottery)
	}
	return r.show("rehearsal", rehearsalPage{l, rehearsal}, nil)
}

// drawn returns the lottery in the path, if it has a result to show.
func (s *Server) drawn(r *request) (store.Lottery, error) {
	l, err := s.Store.Lottery(r.ctx, r.ref())
	return l, cmp.Or(err, lottery.HasRecord(l))
}

func (s *Server) showResult(page string) func(*request) error {
	return func(r *request) error {
		l, err := s.drawn(r)
		result, err := s.result(r, l, err)
		return r.show(page, result, err)
	}
}

func (s *Server) publicLottery(r *request) error {
	r.Response().Header().Set("X-Robots-Tag", "noindex")
	l, err := s.Store.PublicLottery(r.ctx, r.ref())
	result, err := s.result(r, l, err)
	return r.show("public", result, err)
}

func (s *Server) exportWinners(r *request) error {
	l, err := s.drawn(r)
	places, placesErr := s.Store.Places(r.ctx, l.ID)
	write, extension := table.WriteCSV, path.Ext(r.Path())
	if extension == ".xlsx" {
		write = table.WriteXLSX
	}
	return r.download(l.Name+" winners"+extension, cmp.Or(err, placesErr), func(w io.Writer) error { return write(w, slices.Values(lottery.Rows(l, places))) })
}

func (s *Server) exportRecord(r *request) error {
	l, err := s.drawn(r)
	return r.download(l.Name+" record.json", err, func(w io.Writer) error { return s.Lotteries.WriteRecord(r.ctx, l, w) })
}
