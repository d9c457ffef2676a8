// Package server serves Steward's pages, and mounts its API and monitoring beside them.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/app"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/monitor"
	"steward/internal/once"
	"steward/internal/problem"
	"steward/internal/server/api"
	"steward/internal/table"
	"steward/web"
)

// Options are what the server needs besides the App.
type Options struct {
	// URL is where people reach it. If that is https, cookies are sent only over TLS.
	URL            string
	TrustedProxies []netip.Prefix
}

// Server is an http.Handler.
type Server struct {
	*echo.Echo
	accounts  *account.Service
	targets   int // how many there are
	forms     *once.Service
	checkDisk func(context.Context) error
	exists    func(ctx context.Context, id string) (bool, error)

	url       string
	demo      bool
	templates map[*message.Language]templates
}

const (
	sessionCookie = "steward_session"
	noticeCookie  = "steward_notice"

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	// maxStrangerBody is the largest body from someone who has not signed in.
	maxStrangerBody = 16 << 10
	// maxCarriedBody is the largest form that is held while someone whose session has ended signs in again.
	maxCarriedBody = 2 << 20
)

// New builds the admin's server, which has the pages for entrants too.
func New(a *app.App, options Options) (*Server, error) {
	s, err := newServer(a, options, newPages(a, options.URL).routes())
	if err != nil {
		return nil, err
	}
	calls := api.New(a)
	s.Any(api.Prefix+"/*", func(c echo.Context) error {
		c.Request().RemoteAddr = c.RealIP() // which allows for a trusted proxy
		calls.ServeHTTP(c.Response(), c.Request())
		return nil
	})
	for _, path := range monitor.Paths {
		s.GET(path, echo.WrapHandler(a.Monitor))
	}
	return s, nil
}

// NewPublic builds a server that has only the pages for entrants.
func NewPublic(a *app.App, options Options) (*Server, error) {
	return newServer(a, options, entrantPages{Lotteries: a.Lotteries}.routes())
}

func newServer(a *app.App, options Options, routes []route) (*Server, error) {
	s := &Server{Echo: echo.New(), accounts: a.Accounts, targets: len(a.Runs.Targets), forms: a.Forms, checkDisk: a.Store.CheckDisk, exists: a.Store.Exists, url: options.URL}
	_, s.demo = a.Lotteries.Outbox.Transport.(*mail.Tray)
	s.templates = map[*message.Language]templates{}
	for _, language := range message.Languages {
		pages, err := parseTemplates(language)
		if err != nil {
			return nil, fmt.Errorf("parse the templates: %w", err)
		}
		s.templates[language] = pages
	}
	origins := http.NewCrossOriginProtection()
	if err := origins.AddTrustedOrigin(options.URL); err != nil {
		return nil, err
	}
	s.IPExtractor = clientAddress(options.TrustedProxies)
	s.HTTPErrorHandler = func(err error, c echo.Context) {
		s.fail(s.newRequest(c), err)
	}
	s.Use(middleware.Recover(), s.secureHeaders)
	s.GET("/static/*", func(c echo.Context) error {
		c.Response().Header().Set("Cache-Control", "max-age=31536000") // their addresses change with their content
		http.FileServerFS(web.Static).ServeHTTP(c.Response(), c.Request())
		return nil
	})
	for _, r := range routes {
		method, path, _ := strings.Cut(r.route, " ")
		s.Add(method, path, func(c echo.Context) error {
			req := s.newRequest(c)
			if err := origins.Check(c.Request()); err != nil {
				s.fail(req, problem.New(problem.Forbidden, "page.cross_site"))
			} else if err := s.serve(req, r); err != nil {
				s.fail(req, err)
			}
			return nil
		})
	}
	return s, nil
}

func (s *Server) secure() bool { return strings.HasPrefix(s.url, "https:") }

func (s *Server) secureHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "same-origin")
		if s.secure() {
			header.Set("Strict-Transport-Security", "max-age=31536000")
		}
		return next(c)
	}
}

// serve checks who is asking and how much they send, before the handler sees anything.
func (s *Server) serve(r *request, route route) error {
	err := s.identify(r, r.cookie(sessionCookie), route)
	ended := problem.Is(err, problem.Unauthorized)
	if ended && r.Request().Method == http.MethodGet {
		return r.toSignIn()
	}
	if err != nil && !ended {
		return err
	}
	limit := int64(api.MaxBody)
	switch {
	case ended:
		limit = maxCarriedBody
	case route.right == nil:
		limit = maxStrangerBody
	case strings.HasPrefix(r.Request().Header.Get("Content-Type"), "multipart/"):
		limit = table.MaxBytes + 1<<20
		if r.Request().ContentLength > limit {
			return table.ErrTooLarge
		}
	}
	if err := s.readForm(r, limit); err != nil {
		if ended {
			return r.toSignIn()
		}
		return err
	}
	if ended {
		return s.actOnce(r, func() error { return s.signInAndSend(r, route) })
	}
	return s.actOnce(r, func() error { return route.serve(r) })
}

// identify finds whose session it is, and refuses them a route that is not for their role.
func (s *Server) identify(r *request, session string, route route) error {
	if route.right == nil {
		return nil
	}
	by, err := s.accounts.Session(r.ctx, session)
	if err != nil {
		return err
	}
	by.Place = r.RealIP()
	r.by = by
	return by.Need(route.right)
}

func (s *Server) readForm(r *request, limit int64) error {
	incoming := r.Request()
	incoming.Body = http.MaxBytesReader(r.Response(), incoming.Body, limit)
	err := incoming.ParseForm()
	if limit == maxStrangerBody && strings.HasPrefix(incoming.Header.Get("Content-Type"), "multipart/") { // as a script or curl -F sends a form
		err = incoming.ParseMultipartForm(limit)
	}
	if err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			err = problem.New(problem.Invalid, "page.unreadable_form")
		}
		return err
	}
	r.form = &form{Values: incoming.Form, targets: s.targets}
	return nil
}

// A request is one call of a page, by someone who may make it.
type request struct {
	echo.Context
	ctx      context.Context //nolint:containedctx // it lives as long as the request does
	server   *Server
	by       access.Actor
	form     *form
	language *message.Language
	acted    bool // its form has had its effect
}

func (s *Server) newRequest(c echo.Context) *request {
	r := &request{Context: c, ctx: c.Request().Context(), server: s}
	r.language = r.preferring()
	return r
}

func (r *request) ref() string { return r.Param("ref") }

func (r *request) cookie(name string) string {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	value, _ := url.QueryUnescape(cookie.Value)
	return value
}

// setCookie deletes the cookie if the value is empty.
func (r *request) setCookie(name, value string) { r.keepCookie(name, value, account.SessionLife) }

func (r *request) keepCookie(name, value string, life time.Duration) {
	age := int(life.Seconds())
	if value == "" {
		age = -1
	}
	r.SetCookie(&http.Cookie{
		Name: name, Value: url.QueryEscape(value), Path: "/", MaxAge: age, HttpOnly: true, Secure: r.server.secure(), SameSite: http.SameSiteLaxMode,
	})
}

// done ends an action that has had its effect. It goes to a page, which shows the notice once.
func (r *request) done(path string, notice message.Message) error {
	r.acted = true
	if notice != "" {
		r.setCookie(noticeCookie, string(notice))
	}
	return r.Redirect(http.StatusSeeOther, path)
}

// warningMark begins a notice that is no good news.
const warningMark = "!"

// warn is done for an action that did not do what was hoped.
func (r *request) warn(path string, notice message.Message) error {
	return r.done(path, warningMark+notice)
}

// done ends an action: unless it failed, it goes to a page that shows the notice once.
