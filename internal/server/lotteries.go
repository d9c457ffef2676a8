package server

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"strconv"
	"strings"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/summary"
)

type lotteryPages struct {
	Lotteries *lottery.Service
	Runs      *runner.Client
}

// PublicPath is that of its public page.
func (p resultPage) PublicPath() string { return lottery.PublicPath(p.Lottery) }

// HasProof reports whether it has a public record.
func (p resultPage) HasProof() bool { return lottery.CheckHasProof(p.Lottery) == nil }

// AwaitsBeacon reports whether that is what its draw is waiting for.
func (p resultPage) AwaitsBeacon() bool {
	return p.State != store.Drawn && lottery.AwaitsBeacon(p.Lottery)
}

func (p lotteryPages) lotteries(r *request) error {
	list, err := p.Lotteries.All(r.ctx, r.page())
	return r.show("lotteries", paged(r, list, func(l store.Lottery) string { return l.ID }), err)
}

// resultPage is a lottery and how its places stand.
type resultPage struct {
	store.Lottery
	lottery.Standing
	Promise *fair.Beacon // the round that it has committed to
	// Review and LeftOut say who may not win, and how many those are. The public page has neither.
	Review  lottery.Review
	LeftOut int64

	places []store.Place
}

// PhoneRegion is the one that its phone numbers are compared in.
func (p resultPage) PhoneRegion() string { return lottery.MatcherFor(p.Lottery).Region }

// Waiting is the reserves who have no prize. Lottery and Standing both have a Reserves.
func (p resultPage) Waiting() []store.Place { return p.Standing.Reserves }

func resultOf(r *request, lotteries *lottery.Service, l store.Lottery, err error) (resultPage, error) {
	if err != nil {
		return resultPage{}, err
	}
	page := resultPage{Lottery: l}
	if l.State == store.Drawn {
		if page.places, err = lotteries.Places(r.ctx, l); err != nil {
			return page, err
		}
	}
	page.Standing = lottery.NewStanding(l, page.places)
	page.Promise, err = lottery.RoundOf(l)
	return page, err
}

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

func (p lotteryPages) exportWinners(r *request) error {
	l, err := p.Lotteries.Recorded(r.ctx, r.ref())
	if err != nil {
		return err
	}
	places, err := p.Lotteries.Places(r.ctx, l)
	return r.downloadTable(message.New("lottery.winners_file", l.Name), lottery.Rows(l, places, r.language), err)
}

// toLottery ends an action on the lottery in the path.
func (p lotteryPages) toLottery(r *request, err error, notice message.Message) error {
	return r.submit(err, p.lottery, "/lotteries/"+url.PathEscape(r.ref()), notice)
}

func (p lotteryPages) deleteLottery(r *request) error {
	return r.submit(p.Lotteries.Delete(r.ctx, r.by, r.ref()), p.lottery, "/lotteries", "lottery.deleted")
}

func (p lotteryPages) publishLottery(r *request) error {
	_, err := p.Lotteries.Publish(r.ctx, r.by, r.ref(), r.form.Get("public") == "true")
	return p.toLottery(r, err, "")
}

func (p lotteryPages) setLanguage(r *request) error {
	_, err := p.Lotteries.SetLanguage(r.ctx, r.by, r.ref(), r.form.Get("language"))
	return p.toLottery(r, err, "lottery.language_saved")
}

func (p lotteryPages) drawNow(r *request) error {
	_, err := p.Lotteries.StartDraw(r.ctx, r.by, r.ref(), runner.Request{})
	return p.toLottery(r, err, "")
}

func (p lotteryPages) forfeit(r *request) error {
	var forfeiture lottery.Forfeiture
	err := r.form.decode(&forfeiture, "")
	if err == nil {
		err = p.Lotteries.Forfeit(r.ctx, r.by, r.ref(), forfeiture)
	}
	return p.toLottery(r, err, "lottery.forfeit_recorded")
}

func (p lotteryPages) stopWaiting(r *request) error {
	_, err := p.Lotteries.StopWaiting(r.ctx, r.by, r.ref())
	return p.toLottery(r, err, "")
}

func (p lotteryPages) callOffDraw(r *request) error {
	return p.toLottery(r, p.Lotteries.CallOff(r.ctx, r.by, r.ref()), "")
}

func (p lotteryPages) eraseLottery(r *request) error {
	_, err := p.Lotteries.Erase(r.ctx, r.by, r.ref())
	return p.toLottery(r, err, "") // the page says whether it is complete
}

type rehearsalPage struct {
	Lottery store.Lottery
	lottery.Rehearsal
}

func (p lotteryPages) rehearse(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	rehearsal, err := p.Lotteries.Rehearse(r.ctx, l)
	if err != nil {
		return r.retry(err, p.lottery)
	}
	return r.show("rehearsal", rehearsalPage{l, rehearsal}, nil)
}

// recorded returns a drawn lottery for a page that is in the lottery's language.
func (p lotteryPages) recorded(r *request) (resultPage, error) {
	l, err := p.Lotteries.Recorded(r.ctx, r.ref())
	if err == nil {
		r.speak(l)
	}
	return resultOf(r, p.Lotteries, l, err)
}

func (p lotteryPages) certificate(r *request) error {
	result, err := p.recorded(r)
	if err != nil {
		return err
	}
	_, result.LeftOut, err = p.Lotteries.Reviewed(r.ctx, result.Lottery)
	return r.show("certificate", result, err)
}

type revealPage struct {
	store.Lottery
	lottery.Stage
}

// ReelJSON is the reel as the page's script reads it.
func (p revealPage) ReelJSON() (string, error) {
	encoded, err := json.Marshal(p.Reel)
	return string(encoded), err
}

func (p lotteryPages) reveal(r *request) error {
	result, err := p.recorded(r)
	if err != nil {
		return err
	}
	stage, err := p.Lotteries.Stage(r.ctx, result.Lottery, result.Standing)
	return r.show("reveal", revealPage{result.Lottery, stage}, err)
}

func (p lotteryPages) exportRecord(r *request) error {
	l, err := p.Lotteries.Recorded(r.ctx, r.ref())
	return r.download(message.New("lottery.record_file", l.Name), ".json", err, func(w io.Writer) error { return p.Lotteries.WriteRecord(r.ctx, l, w) })
}

func (p lotteryPages) exportPublicRecord(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	return r.download(message.New("lottery.public_record_file", l.Name), ".json", cmp.Or(err, lottery.CheckHasProof(l)), func(w io.Writer) error {
		return p.Lotteries.WritePublicRecord(r.ctx, l, w)
	})
}
