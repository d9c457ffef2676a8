package server

import (
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	goqr "github.com/piglig/go-qr"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs/lottery"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/table"
)

func (p lotteryPages) picture(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	return sendPicture(r, p.Lotteries, l)
}

func (p lotteryPages) setPicture(r *request) error {
	_, content := r.file()
	return p.toLottery(r, atField("picture", p.Lotteries.SetPicture(r.ctx, r.by, r.ref(), content)), "lottery.picture_saved")
}

func (p lotteryPages) removePicture(r *request) error {
	return p.toLottery(r, p.Lotteries.SetPicture(r.ctx, r.by, r.ref(), nil), "lottery.picture_removed")
}

// qrCode is large enough to print on a poster.
func (p lotteryPages) qrCode(r *request) error {
	const pixelsPerModule, quietModules = 24, 4
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	base, err := p.Lotteries.BaseURL(r.ctx)
	if err != nil {
		return err
	}
	code, err := goqr.EncodeText(base+lottery.PublicPath(l), goqr.Medium)
	if err != nil {
		return err
	}
	image, err := code.ToPNGBytes(goqr.NewQrCodeImgConfig(pixelsPerModule, quietModules))
	if err != nil {
		return err
	}
	r.Response().Header().Set("Cache-Control", "private, max-age=60") // so that a page which keeps itself current does not flicker
	return r.Blob(http.StatusOK, "image/png", image)
}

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

func (p lotteryPages) exportClaims(r *request) error {
	l, err := p.Lotteries.Recorded(r.ctx, r.ref())
	if err != nil {
		return err
	}
	rows, err := p.Lotteries.ClaimRows(r.ctx, l, r.language)
	return r.downloadTable(message.New("lottery.claims_file", l.Name), rows, err)
}

// downloadTable takes its format from the path.
func (r *request) downloadTable(name message.Message, rows [][]string, err error) error {
	write, extension := table.WriteCSV, path.Ext(r.Path())
	if extension == ".xlsx" {
		write = table.WriteXLSX
	}
	return r.download(name, extension, err, func(w io.Writer) error { return write(w, slices.Values(rows)) })
}

type mailingPage struct {
	Lottery store.Lottery
	lottery.Mailing
	CanMail bool
}

func (p lotteryPages) followUpEditor() editor {
	return editor{page: p.mailing, saved: func(r *request, f *form) (access.Revision, error) {
		l, err := p.Lotteries.Get(r.ctx, r.ref())
		if err != nil {
			return "", err
		}
		rules, err := p.Lotteries.Rules(r.ctx, l)
		f.setFollowUp(rules.FollowUp)
		return lottery.RevisionOf(l, rules), err
	}}
}

func (p lotteryPages) mailing(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	places, err := p.Lotteries.Places(r.ctx, l)
	if err != nil {
		return err
	}
	if err := p.followUpEditor().open(r); err != nil {
		return err
	}
	mailing, err := p.Lotteries.Mailing(r.ctx, l, places)
	return r.show("mailing", mailingPage{l, mailing, p.Lotteries.Outbox.On()}, err)
}

func mailingPath(r *request) string { return "/lotteries/" + url.PathEscape(r.ref()) + "/mail" }

func (p lotteryPages) saveFollowUp(r *request) error {
	typed := r.form.followUp()
	if _, err := p.Lotteries.SetFollowUp(r.ctx, r.by, r.ref(), typed); err != nil {
		return p.followUpEditor().retry(r, err, func(f *form) error {
			f.setFollowUp(typed)
			return nil
		})
	}
	return r.done(mailingPath(r), "common.saved")
}

func (p lotteryPages) sendMailing(r *request) error {
	count, err := p.Lotteries.SendMailing(r.ctx, r.by, r.ref())
	if problem.Lasting(err) {
		return r.warn(mailingPath(r), message.Of(err))
	}
	return p.toLottery(r, err, message.New("lottery.mailed", message.New("count.winners", count)))
}

func (p lotteryPages) markTold(r *request) error {
	var positions []int
	for text := range strings.FieldsSeq(r.form.Get("positions")) {
		position, _ := strconv.Atoi(text) // 0 holds no prize
		positions = append(positions, position)
	}
	return p.toLottery(r, p.Lotteries.MarkTold(r.ctx, r.by, r.ref(), positions), "lottery.marked_told")
}

// trayRoutes show the mail that the demo would have sent. Any other Steward has none.
func trayRoutes(outbox *mail.Outbox) []route {
	tray, isDemo := outbox.Transport.(*mail.Tray)
	if !isDemo {
		return nil
	}
	return []route{{"GET /mail", access.Lotteries, func(r *request) error { return r.show("tray", tray.Letters(), nil) }}}
}
