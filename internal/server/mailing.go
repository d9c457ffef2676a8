package server

import (
	"net/url"
	"strconv"
	"strings"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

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
