// Package server serves Steward's pages, and mounts its API and monitoring beside them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	"steward/internal/message"
	"steward/internal/monitor"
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
	checkDisk func(context.Context) error

	url       string
	templates map[*message.Language]templates
}

const (
	sessionCookie = "steward_session"
	noticeCookie  = "steward_notice"

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	// maxStrangerBody is the largest body from someone who has not signed in.
	maxStrangerBody = 16 << 10
)

// New builds the server.
func New(a *app.App, options Options) (*Server, error) {
	s := &Server{Echo: echo.New(), accounts: a.Accounts, targets: len(a.Runs.Targets), checkDisk: a.Store.CheckDisk, url: options.URL}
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

	s.Any(api.Prefix+"/*", echo.WrapHandler(api.New(a)))
	for _, path := range monitor.Paths {
		s.GET(path, echo.WrapHandler(a.Monitor))
	}
	s.GET("/static/*", func(c echo.Context) error {
		c.Response().Header().Set("Cache-Control", "max-age=31536000") // their addresses change with their content
		http.FileServerFS(web.Static).ServeHTTP(c.Response(), c.Request())
		return nil
	})
	for _, r := range newPages(a, options.URL).routes() {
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
	limit := int64(maxStrangerBody)
	if route.right != nil {
		by, err := s.accounts.Session(r.ctx, r.cookie(sessionCookie))
		if problem.Is(err, problem.Unauthorized) {
			return r.toSignIn()
		} else if err != nil {
			return err
		}
		r.by, limit = by, api.MaxBody
		if err := by.Need(route.right); err != nil {
			return err
		}
	}
	incoming := r.Request()
	if route.right != nil && strings.HasPrefix(incoming.Header.Get("Content-Type"), "multipart/") {
		limit = table.MaxBytes + 1<<20
		if incoming.ContentLength > limit {
			return table.ErrTooLarge
		}
	}
	incoming.Body = http.MaxBytesReader(r.Response(), incoming.Body, limit)
	if err := incoming.ParseForm(); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			err = problem.New(problem.Invalid, "page.unreadable_form")
		}
		return err
	}
	r.form = &form{Values: incoming.Form, targets: s.targets}
	return route.handle(r)
}

// fail answers with the error page.
func (s *Server) fail(r *request, err error) {
	if r.Response().Committed {
		slog.Warn("a download broke off", "error", err)
		panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
	}
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok && refusal.Code < http.StatusInternalServerError {
		err = problem.New(problem.NotFound, "page.not_found")
	}
	p, status := api.Problem(err), http.StatusInternalServerError
	if p.Code != 0 {
		status = p.Code.HTTPStatus()
	}
	r.Response().Header().Del("Content-Disposition")
	if err := r.render(status, "error", p.Message); err != nil && !errors.Is(err, context.Canceled) {
		slog.Error("cannot show an error page", "error", err)
	}
}

// A request is one call of a page, by someone who may make it.
type request struct {
	echo.Context
	ctx      context.Context //nolint:containedctx // it lives as long as the request does
	server   *Server
	by       access.Actor
	form     *form
	language *message.Language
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

func (r *request) toSignIn() error {
	to := "/signin"
	if next := r.Request().URL.RequestURI(); r.Request().Method == http.MethodGet && next != "/" {
		to += "?next=" + url.QueryEscape(next)
	}
	return r.Redirect(http.StatusSeeOther, to)
}

// done ends an action: unless it failed, it goes to a page that shows the notice once.
func (r *request) done(err error, path string, notice message.Message) error {
	if err != nil {
		return err
	}
	if notice != "" {
		r.setCookie(noticeCookie, string(notice))
	}
	return r.Redirect(http.StatusSeeOther, path)
}
