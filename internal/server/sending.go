package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
)

// onceField holds a secret that is new in every form of every page. Copies of one sending have the same.
const onceField = "once"

// An answer is how an action ended, which is always with a redirect.
type answer struct {
	Location string
	Cookies  []string
	At       time.Time
}

// actOnce has a form that is sent twice act once, and gives each copy the same answer.
// A form that comes back with a fault, or with a preview, has not acted.
func (s *Server) actOnce(r *request, act func() error) error {
	if !r.form.on(onceField) || r.Request().Method != http.MethodPost {
		return act()
	}
	// A second click breaks off the first request, which must go on for the second to have its answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), 10*time.Minute)
	defer cancel()
	r.ctx = ctx
	defer func() { r.ctx = r.Request().Context() }() // for the error page
	sent := fmt.Sprintf("%q %q %d %s", r.cookie(sessionCookie), r.Request().URL.Path, r.Request().ContentLength, r.form.Encode())
	header := r.Response().Header()
	first, err := s.forms.Do(ctx, sent, func() ([]byte, error) {
		if err := act(); err != nil || !r.acted {
			return nil, err
		}
		return json.Marshal(answer{Location: header.Get("Location"), Cookies: header.Values("Set-Cookie"), At: time.Now()})
	})
	if err != nil || r.Response().Committed {
		return err
	}
	var again answer
	if err := json.Unmarshal(first, &again); err != nil {
		return fmt.Errorf("read the first answer to a form: %w", err)
	}
	const doubleClick = 5 * time.Second
	if time.Since(again.At) > doubleClick && len(again.Cookies) == 0 { // a notice of its own may hold a token
		r.setCookie(noticeCookie, warningMark+string(sentEarlier))
	} else {
		header["Set-Cookie"] = again.Cookies
	}
	return r.Redirect(http.StatusSeeOther, again.Location)
}

const sentEarlier message.Message = "page.sent_earlier"

// The fields with which the page for an ended session signs in.
const (
	signInName     = "sign_in_name"
	signInPassword = "sign_in_password"
)

// passwordFields are never sent back to the browser.
var passwordFields = []string{"password", "current", signInPassword}

// endedPage asks someone whose session has ended to sign in, and holds their form meanwhile.
type endedPage struct {
	Action  string
	Carried []hidden
	// Plain is the address for signing in without sending the form.
	Plain string
}

// signInAndSend deals with a form that came after its session had ended. Once its sender has signed in, it acts as it would have.
func (s *Server) signInAndSend(r *request, route route) error {
	if !r.form.on(onceField) {
		return r.toSignIn()
	}
	if !r.form.Has(signInName) {
		return showEnded(r)
	}
	session, err := s.accounts.SignIn(r.ctx, r.form.Get(signInName), r.form.Get(signInPassword), r.RealIP())
	if err != nil {
		return r.retry(atField(signInPassword, err), showEnded)
	}
	if err := s.identify(r, session, route); err != nil { // the form is kept for someone who may send it
		signOutErr := s.accounts.SignOut(r.ctx, r.by, session)
		r.by = access.Actor{}
		return errors.Join(signOutErr, r.retry(err, showEnded))
	}
	r.setCookie(sessionCookie, session)
	r.form.Del(signInName)
	r.form.Del(signInPassword)
	return route.serve(r)
}

func showEnded(r *request) error {
	r.file() // for the fields that come before one
	page := endedPage{Action: r.Request().URL.Path, Plain: r.signInAddress(), Carried: r.form.Except(slices.Concat(passwordFields, []string{signInName})...)}
	if r.form.Fault != nil {
		return r.show("ended", page, nil)
	}
	return r.render(problem.Unauthorized.HTTPStatus(), "ended", page)
}

// signInAddress leads, after signing in, to the page that was asked for, or to the one whose form was sent.
func (r *request) signInAddress() string {
	next := r.Request().URL
	if r.Request().Method != http.MethodGet {
		var err error
		if next, err = url.Parse(r.Request().Referer()); err != nil {
			return "/signin"
		}
	}
	if next.RequestURI() == "/" || strings.HasPrefix(next.Path, "/sign") {
		return "/signin"
	}
	return "/signin?next=" + url.QueryEscape(next.RequestURI())
}

func (r *request) toSignIn() error {
	if r.cookie(sessionCookie) != "" {
		r.setCookie(noticeCookie, warningMark+string(sessionEnded))
	}
	return r.Redirect(http.StatusSeeOther, r.signInAddress())
}

const sessionEnded message.Message = "account.session_ended"
