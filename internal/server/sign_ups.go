package server

import (
	"io"
	"net/url"
	"time"

	"steward/internal/calendar"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/store"
)

type signUpsPage struct {
	Lottery store.Lottery
	Open    bool // it takes entries
	lottery.SignUps
}

// A column is one period in a box of 600 by 140.
type column struct {
	lottery.Period
	X, Y, Width, Height float64
}

// Most is the count of the busiest period.
func (p signUpsPage) Most() (most int64) {
	for _, period := range p.Periods {
		most = max(most, period.Count)
	}
	return most
}

// Columns are scaled so that even one sign-up shows.
func (p signUpsPage) Columns() []column {
	pitch, most := 600/float64(max(len(p.Periods), 12)), float64(p.Most())
	columns := make([]column, len(p.Periods))
	for i, period := range p.Periods {
		height := max(float64(period.Count)/most*(chartHeight-4), float64(min(period.Count, 1)*2))
		columns[i] = column{period, float64(i) * pitch, chartHeight - height, pitch * 0.85, height}
	}
	return columns
}

// At says a time in the lottery's zone.
func (p signUpsPage) At(t time.Time) message.Message { return calendar.In(t, p.Lottery.Zone) }

func (p lotteryPages) signUps(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	sum, err := p.Lotteries.SignUps(r.ctx, l)
	return r.show("sign_ups", signUpsPage{l, lottery.CheckTakesEntries(l) == nil, sum}, err)
}

func (p lotteryPages) removeCluster(r *request) error {
	var removal lottery.ClusterRemoval
	err := r.form.decode(&removal, "")
	if err == nil {
		err = p.Lotteries.RemoveCluster(r.ctx, r.by, r.ref(), removal)
	}
	return r.submit(err, p.signUps, "/lotteries/"+url.PathEscape(r.ref())+"/sign-ups", "lottery.cluster_removed")
}

func (p lotteryPages) exportSignUps(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	return r.download(message.New("lottery.sign_ups_file", l.Name), ".csv", err, func(w io.Writer) error { return p.Lotteries.WriteSignUps(r.ctx, l, r.language, w) })
}
