package server

import (
	"strconv"
	"strings"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/summary"
)

type lotteryPage struct {
	resultPage
	Open       bool // it takes entries
	Lists      []store.EntrantList
	Tally      lottery.Tally
	Left       int64
	SetFault   message.Message
	Draw       store.Run
	Imports    []store.Run // whose files are not in
	NoWorker   bool
	Erasing    bool
	History    []store.AuditEntry
	Succession lottery.Succession
	Seen       access.Revision
	Awaited    []store.Lottery // undrawn, and their winners are excluded

	BaseURL              string // begins the links for entrants
	LastRound, NextRound store.Lottery
	ErasureHold          message.Message
}

// ClaimURL is a winner's private link.
func (p lotteryPage) ClaimURL(place store.Place) string {
	return p.BaseURL + lottery.ClaimPath(p.Lottery, place)
}

// NeedsTelling reports whether a winner does.
func (p lotteryPage) NeedsTelling(place store.Place) bool { return lottery.Untold(p.Lottery, place) }

// Untold returns the positions of the winners who do, with spaces between them.
func (p lotteryPage) Untold() string {
	var positions []string
	for _, place := range p.places {
		if p.NeedsTelling(place) {
			positions = append(positions, strconv.Itoa(place.Position))
		}
	}
	return strings.Join(positions, " ")
}

// Claims counts the prizes in each state.
func (p lotteryPage) Claims() (figures []summary.Figure) {
	counts := map[lottery.ClaimState]int64{}
	for _, place := range p.places {
		counts[lottery.ClaimStateOf(place)]++
	}
	for _, state := range []lottery.ClaimState{lottery.Claimed, lottery.Told, lottery.BeingMailed, lottery.Refused, lottery.NotTold} {
		if counts[state] > 0 || state == lottery.Claimed {
			figures = append(figures, summary.Figure{Label: state.Says(), Value: counts[state]})
		}
	}
	return figures
}

// DrawButton asks first, and says so if the draw would have to wait for another.
func (p lotteryPage) DrawButton() button {
	b := button{Text: "lottery.draw_now", Action: "/lotteries/" + p.ID + "/draw", Class: "primary", Question: "lottery.draw_question"}
	for _, other := range p.Awaited[:min(len(p.Awaited), 1)] {
		b.Question = message.Sentences(message.New("lottery.waits_for_other", other.Name), "lottery.draw_would_wait")
	}
	return b.Seeing(p.Seen)
}

// Short reports whether some prizes would find no winner.
func (p lotteryPage) Short() bool {
	return p.SetFault == "" && p.Tally.Entrants < int64(fair.Awards(p.Prizes))
}

func (p lotteryPages) lottery(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	result, err := resultOf(r, p.Lotteries, l, err)
	if err != nil {
		return err
	}
	page := lotteryPage{resultPage: result, Open: lottery.CheckTakesEntries(l) == nil}
	if err := p.count(r, &page); err != nil {
		page.SetFault = api.Problem(err).Message
	}
	if err := p.addSurroundings(r, &page); err != nil {
		return err
	}
	if page.Lists, err = p.Lotteries.Lists(r.ctx, l); err != nil {
		return err
	}
	if page.History, err = p.Lotteries.History(r.ctx, l, store.Page{Limit: mostCounted + 1}); err != nil {
		return err
	}
	if page.Draw, err = p.Lotteries.LatestDraw(r.ctx, l); err != nil {
		return err
	}
	if l.State == store.Drawn {
		return p.drawn(r, page)
	}
	if page.Draw.Committed {
		return p.lottery(r) // it was drawn while this page was being read, which would show it open and stop updating
	}
	if page.Imports, err = p.Lotteries.MissingImports(r.ctx, l, page.Draw); err != nil {
		return err
	}
	if page.Awaited, err = p.Lotteries.AwaitedLotteries(r.ctx, l); err != nil {
		return err
	}
	page.NoWorker, err = p.Runs.NoWorker(r.ctx)
	return r.show("lottery", page, err)
}

// addSurroundings adds what the page has both before the draw and after it.
func (p lotteryPages) addSurroundings(r *request, page *lotteryPage) error {
	rules, err := p.Lotteries.Rules(r.ctx, page.Lottery)
	if err != nil {
		return err
	}
	page.Seen = lottery.RevisionOf(page.Lottery, rules)
	if page.BaseURL, err = p.Lotteries.BaseURL(r.ctx); err != nil {
		return err
	}
	page.LastRound, page.NextRound, err = p.Lotteries.Neighbours(r.ctx, page.Lottery)
	return err
}

func (p lotteryPages) drawn(r *request, page lotteryPage) (err error) {
	l := page.Lottery
	if page.Review, page.LeftOut, err = p.Lotteries.Reviewed(r.ctx, l); err != nil {
		return err
	}
	if page.Succession, err = p.Lotteries.Succession(r.ctx, l, page.Standing.Reserves); err != nil {
		return err
	}
	if !l.EraseAt.IsZero() {
		if page.ErasureHold, err = p.Lotteries.ErasureHold(r.ctx, l, page.places); err != nil {
			return err
		}
	}
	page.Erasing, err = p.Lotteries.Erasing(r.ctx, l)
	return r.show("lottery_drawn", page, err)
}

// count adds the figures that may need the linked set's Redis.
func (p lotteryPages) count(r *request, page *lotteryPage) (err error) {
	switch l := page.Lottery; {
	case l.State != store.Drawn:
		page.Tally, err = p.Lotteries.Tally(r.ctx, l)
		page.Review, page.LeftOut = page.Tally.Review, int64(page.Tally.Excluded)
	case l.SetKey != "":
		page.Left, err = p.Lotteries.SetSize(r.ctx, l)
	}
	return err
}
