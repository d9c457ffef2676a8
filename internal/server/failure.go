package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"strings"

	"github.com/labstack/echo/v4"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/server/api"
	"steward/internal/store"
)

type errorPage struct {
	Message message.Message
	// Thing is the page of the run, lottery or the like that the request was about, if that is still there.
	Thing string
}

// fail answers with the error page.
func (s *Server) fail(r *request, err error) {
	if r.Response().Committed {
		slog.Warn("a download broke off", "error", err)
		panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
	}
	thing := s.thingPage(r)
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok && refusal.Code < http.StatusInternalServerError {
		err = problem.New(problem.NotFound, "page.not_found")
		if refusal.Code == http.StatusMethodNotAllowed && r.Request().Method == http.MethodGet { // a form's address, opened as a page
			_ = r.Redirect(http.StatusSeeOther, localPath(path.Dir(r.Request().URL.EscapedPath())))
			return
		}
	}
	p, status := api.Problem(err), http.StatusInternalServerError
	if p.Code != 0 {
		status = p.Code.HTTPStatus()
	}
	if p.Code == problem.Forbidden {
		thing = ""
	}
	r.form = nil // and with it any fault, which the page would show twice
	r.Response().Header().Del("Content-Disposition")
	if err := r.render(status, "error", errorPage{Message: p.Message, Thing: thing}); err != nil && !errors.Is(err, context.Canceled) {
		slog.Error("cannot show an error page", "error", err)
	}
}

// thingPage returns "/lotteries/ID" for any path below it.
func (s *Server) thingPage(r *request) string {
	parts := strings.Split(r.Request().URL.Path, "/")
	if len(parts) < 4 || r.by.Name == "" {
		return ""
	}
	if exists, _ := s.exists(r.ctx, store.Text(parts[2])); !exists { // the page does without the link
		return ""
	}
	return strings.Join(parts[:3], "/")
}
