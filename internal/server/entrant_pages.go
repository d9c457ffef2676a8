package server

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// entrantPages are those that need no account: all that the public listener serves.
type entrantPages struct{ Lotteries *lottery.Service }

func (p entrantPages) routes() []route {
	return []route{
		{"GET /p/style.css", nil, campaignStyle},
		{"GET /p/:ref", nil, p.public},
		{"POST /p/:ref/enter", nil, p.signUp},
		{"GET /p/:ref/sent", nil, p.mailSent},
		{"GET /p/:ref/picture", nil, p.picture},
		{"GET /p/:ref/record.json", nil, p.record},
		{"GET /p/confirm/:ref", nil, p.confirmation},
		{"POST /p/confirm/:ref", nil, p.confirm},
		{"GET /p/receipt/:ref", nil, p.receipt},
		{"GET /p/claim/:ref", nil, p.claim},
		{"POST /p/claim/:ref", nil, p.accept},
		{"POST /p/claim/:ref/decline", nil, p.decline},
	}
}

// A campaignPage is what every page for entrants has.
type campaignPage struct {
	Lottery store.Lottery
	// Page is its own data.
	Page any
}

// Home is the path of the lottery's public page, if it has one.
func (p campaignPage) Home() string {
	if !p.Lottery.Public {
		return ""
	}
	return lottery.PublicPath(p.Lottery)
}

// Colour is the campaign's, without its #.
func (p campaignPage) Colour() string { return strings.TrimPrefix(colourOf(p.Lottery.Colour), "#") }

const usualColour = "#0f6b5c"

func colourOf(chosen string) string { return cmp.Or(chosen, usualColour) }

// showCampaign renders a page in a lottery's look and language.
func (r *request) showCampaign(page string, l store.Lottery, data any) error {
	r.Response().Header().Set("X-Robots-Tag", "noindex")
	r.speak(l)
	return r.show(page, campaignPage{l, data}, nil)
}

// onTo leads an entrant to their next page, in the language that they picked.
func (r *request) onTo(path string) error {
	if picked := message.Named(r.form.Get("lang")); picked != nil {
		path += "?lang=" + picked.Tag
	}
	return r.done(path, "")
}

// campaignStyle gives a colour as a stylesheet, since the pages allow no inline styles. Text on it is black or white, whichever reads better.
func campaignStyle(r *request) error {
	rgb, err := strconv.ParseUint(r.form.Get("colour"), 16, 24)
	if err != nil {
		return problem.New(problem.NotFound, "page.not_found")
	}
	linear := func(shift int) float64 { return math.Pow((float64(rgb>>shift&0xff)/255+0.055)/1.055, 2.4) }
	const equalContrast = 0.179 // the luminance at which WCAG rates black and white alike
	text := "#fff"
	if 0.2126*linear(16)+0.7152*linear(8)+0.0722*linear(0) > equalContrast {
		text = "#000"
	}
	r.Response().Header().Set("Cache-Control", "max-age=86400")
	return r.Blob(http.StatusOK, "text/css", fmt.Appendf(nil, ":root { --campaign: #%06x; --on-campaign: %s; }", rgb, text))
}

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
	if err := lottery.CheckHasProof(l); err != nil {
		return err
	}
	r.attach("public-record", ".json")
	return p.Lotteries.WritePublicRecord(r.ctx, l, r.Response())
}

type confirmationPage struct {
	lottery.Confirmation
	Refusal message.Message
}

func (p entrantPages) confirmation(r *request) error {
	c, err := p.Lotteries.Confirmation(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if c.Receipt != "" {
		return r.onTo(c.Receipt)
	}
	return r.showCampaign("confirm", c.Lottery, confirmationPage{c, message.Of(lottery.CheckTakesSignUps(c.Lottery))})
}

func (p entrantPages) confirm(r *request) error {
	receipt, err := p.Lotteries.Confirm(r.ctx, r.ref())
	if err != nil {
		return r.retry(err, p.confirmation)
	}
	return r.onTo(receipt)
}

type entrantReceiptPage struct{ lottery.EntrantReceipt }

// ProofJSON is the proof as the page's script reads it.
func (p entrantReceiptPage) ProofJSON() (string, error) {
	encoded, err := json.MarshalIndent(p.Proof, "", " ")
	return string(encoded), err
}

// Prize is the name of the one that the entrant has, or had.
func (p entrantReceiptPage) Prize() string { return p.Lottery.Prizes[p.Place.Tier-1].Name }

func (p entrantPages) receipt(r *request) error {
	receipt, err := p.Lotteries.EntrantReceipt(r.ctx, r.ref())
	if err != nil {
		return err
	}
	return r.showCampaign("entrant_receipt", receipt.Lottery, entrantReceiptPage{receipt})
}

func (p entrantPages) claim(r *request) error {
	c, err := p.Lotteries.Claim(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if !c.HoldsPrize() {
		r.form.Fault = nil // the page says so itself
	}
	if r.Request().Method == http.MethodGet {
		r.form.Set("deliver_to", cmp.Or(c.DeliverTo, c.Name))
		r.form.Set("deliver_phone", c.DeliverPhone)
		r.form.Set("deliver_address", c.DeliverAddress)
	}
	return r.showCampaign("claim", c.Lottery, claimPage{c, "/p/claim/" + r.ref()})
}

type claimPage struct {
	lottery.Claim
	Path string
}

func (p entrantPages) accept(r *request) error {
	to := store.Delivery{DeliverTo: r.form.Get("deliver_to"), DeliverPhone: r.form.Get("deliver_phone"), DeliverAddress: r.form.Get("deliver_address")}
	return p.toClaim(r, p.Lotteries.Accept(r.ctx, r.ref(), to))
}

func (p entrantPages) decline(r *request) error {
	return p.toClaim(r, p.Lotteries.Decline(r.ctx, r.ref()))
}

func (p entrantPages) toClaim(r *request, err error) error {
	if err != nil {
		return r.retry(err, p.claim)
	}
	return r.onTo("/p/claim/" + r.ref())
}
