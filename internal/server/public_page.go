package server

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/store"
)

type publicPage struct {
	resultPage
	Terms       string
	SigningUp   bool
	Open        bool
	AsksEmail   bool
	AsksPhone   bool
	Offer       string
	LastRound   *resultPage // if it is published
	NextRoundAt string      // its path
	// Receipt is the path of the one that this browser was given, once its round has closed. Until then the next person at a shared screen would see it.
	Receipt string
}

func (p entrantPages) public(r *request) error {
	l, err := p.Lotteries.Public(r.ctx, r.ref())
	result, err := resultOf(r, p.Lotteries, l, err)
	if err != nil {
		return err
	}
	page := publicPage{
		resultPage: result, SigningUp: lottery.CheckTakesSignUps(l) == nil, Open: lottery.CheckTakesEntries(l) == nil,
		AsksEmail: lottery.Asks(l, lottery.WithEmail), AsksPhone: lottery.Asks(l, lottery.WithPhone), Offer: lottery.Offer(l),
	}
	if page.Terms, err = p.Lotteries.Terms(r.ctx, l); err != nil {
		return err
	}
	if kept := r.cookie(receiptCookie + l.PublicToken); strings.HasPrefix(kept, "/p/receipt/") && (!page.Open || !strings.Contains(kept, l.ID)) {
		page.Receipt = kept
	}
	previous, next, err := p.Lotteries.Neighbours(r.ctx, l)
	if err != nil {
		return err
	}
	if next.Public {
		page.NextRoundAt = lottery.PublicPath(next)
	}
	if previous.Public {
		last, err := resultOf(r, p.Lotteries, previous, nil)
		if err != nil {
			return err
		}
		page.LastRound = &last
	}
	return r.showCampaign("public", l, page)
}

// These let someone whose id is not confirmed find their receipt again.
const (
	entrantCookie = "steward_entrant"
	receiptCookie = "steward_receipt_"
	entrantMemory = 90 * 24 * time.Hour
)

// agreed takes any of the ways in which a form says yes, and nothing else.
func agreed(value string) bool {
	return slices.Contains([]string{"on", "true", "yes", "1"}, strings.ToLower(value))
}

func (p entrantPages) signUp(r *request) error {
	l, err := p.Lotteries.PublicToEnter(r.ctx, r.ref(), r.form.Get("offer"))
	if err != nil {
		return err
	}
	r.speak(l)
	f := r.form
	key := cmp.Or(r.cookie(entrantCookie), f.Get("key"), rand.Text()) // the form's is for a double click, which comes before any cookie
	receipt, err := p.Lotteries.SignUp(r.ctx, l, lottery.SignUpForm{
		Email: f.Get("email"), Phone: f.Get("phone"), Name: f.Get("name"), Consent: agreed(f.Get("consent")),
		Shown: f.Get("offer"), Key: key, Address: r.RealIP(), Language: r.language.Tag,
	})
	if err != nil {
		if f.on("offer") && f.Get("offer") != lottery.Offer(l) {
			f.Del("consent")
		}
		return r.retry(err, p.public)
	}
	if receipt == "" {
		r.setCookie(noticeCookie, string(message.New("public.written_to", f.Get("email"))))
		return r.onTo(lottery.PublicPath(l) + "/sent")
	}
	r.keepCookie(entrantCookie, key, entrantMemory)
	r.keepCookie(receiptCookie+l.PublicToken, receipt, entrantMemory)
	return r.onTo(receipt)
}

func (p entrantPages) mailSent(r *request) error {
	l, err := p.Lotteries.Public(r.ctx, r.ref())
	if err != nil {
		return err
	}
	return r.showCampaign("mail_sent", l, nil)
}

func (p entrantPages) picture(r *request) error {
	l, err := p.Lotteries.Public(r.ctx, r.ref())
	if err != nil {
		return err
	}
	return sendPicture(r, p.Lotteries, l)
}

func sendPicture(r *request, lotteries *lottery.Service, l store.Lottery) error {
	picture, err := lotteries.Picture(r.ctx, l)
	if err != nil {
		return err
	}
	r.Response().Header().Set("Cache-Control", "private, max-age=86400") // its address changes with it
	return r.Blob(http.StatusOK, picture.Type, picture.Data)
}

func (p entrantPages) record(r *request) error {
	l, err := p.Lotteries.Public(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if err := p.Lotteries.AdmitDownload(l); err != nil {
		return err
	}
	r.attach("public-record", ".json")
	return p.Lotteries.WritePublicRecord(r.ctx, l, r.Response())
}
