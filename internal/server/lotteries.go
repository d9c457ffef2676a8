package server

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"

	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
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
