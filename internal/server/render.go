package server

import (
	"bytes"
	"io"
	"mime"
	"net/http"
	"strings"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/server/api"
)

// A view is what a template gets: the page's own data, and what every page has.
type view struct {
	Data     any
	By       access.Actor
	Form     *form
	Notice   message.Message
	Warning  bool // the notice is one
	Path     string
	Here     string // the address that shows this page again
	Language *message.Language
	// Outage is why nothing can be saved, if that is so.
	Outage message.Message

	// Demo is set if mail is shown, and not sent.
	Demo bool

	posted bool
}

// Watches, RunsLotteries and Manages decide which links and buttons a page shows.
func (v view) Watches() bool       { return v.By.Can(access.Watch) }
func (v view) RunsLotteries() bool { return v.By.Can(access.Lotteries) }
func (v view) Manages() bool       { return v.By.Can(access.Manage) }

// Live returns the address from which a page is kept current: its own, or if it answered a form, the path in these parts.
func (v view) Live(path ...string) string {
	if v.posted {
		return strings.Join(path, "")
	}
	return v.Here
}

// liveHeader marks the requests with which an open page keeps itself current. They leave a notice for the tab that it is meant for.
const liveHeader = "Steward-Live"

func (r *request) render(status int, page string, data any) error {
	v := view{Data: data, By: r.by, Form: r.form, Path: r.Request().URL.Path, Here: "/", Language: r.language, Demo: r.server.demo}
	if r.Request().Method == http.MethodPost {
		// With this the browser keeps the page for Back, where it would otherwise ask to send the form again.
		r.Response().Header().Set("Cache-Control", "private, no-cache")
		v.Here, v.posted = v.Path, true
	} else if status != http.StatusForbidden {
		v.Here = r.Request().URL.RequestURI()
	}
	if notice := r.cookie(noticeCookie); notice != "" && r.Request().Header.Get(liveHeader) == "" {
		notice, v.Warning = strings.CutPrefix(notice, warningMark)
		v.Notice = message.Message(notice)
		r.setCookie(noticeCookie, "")
	}
	if r.by.Name != "" {
		v.Outage = message.Of(r.server.checkDisk(r.ctx))
	}
	var html bytes.Buffer
	if err := r.server.templates[r.language][page].ExecuteTemplate(&html, "page", v); err != nil {
		return err
	}
	return r.HTMLBlob(status, html.Bytes())
}

// show renders a page, unless getting its data failed.
func (r *request) show(page string, data any, err error) error {
	if err != nil {
		return err
	}
	if r.form.Fault != nil {
		return r.render(r.form.Fault.Code.HTTPStatus(), page, data)
	}
	return r.render(http.StatusOK, page, data)
}

// retry shows a form's page again with what was typed and what is wrong with it.
func (r *request) retry(err error, page func(*request) error) error {
	r.form.Fault = api.Problem(err)
	if r.form.Fault.Code == 0 {
		return err
	}
	return page(r)
}

// submit ends a form: with done if it worked, and otherwise with retry.
func (r *request) submit(err error, page func(*request) error, path string, notice message.Message) error {
	if err != nil {
		return r.retry(err, page)
	}
	return r.done(path, notice)
}

// download records that a file is taken and streams it, unless finding it failed.
func (r *request) download(name message.Message, extension string, err error, write func(io.Writer) error) error {
	if err != nil {
		return err
	}
	if err := r.server.accounts.RecordDownload(r.ctx, r.by, r.ref(), name); err != nil {
		return err
	}
	r.attach(r.language.Say(name), extension)
	return write(r.Response())
}

var contentTypes = map[string]string{
	".csv": "text/csv; charset=utf-8", ".txt": "text/plain; charset=utf-8", ".json": "application/json", ".yaml": api.YAML, ".bin": "application/octet-stream",
	".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

// attach has the browser save the answer as a file.
func (r *request) attach(name, extension string) {
	header := r.Response().Header()
	header.Set("Content-Type", contentTypes[extension])
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + extension}))
}
