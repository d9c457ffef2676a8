package server

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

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
