package server

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"

	"steward/internal/access"
	"steward/internal/locale"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/web"
)

// templates holds each page, parsed with the layout and the shared parts.
type templates struct{ pages map[string]*template.Template }

func parseTemplates() (*templates, error) {
	sum := sha256.New()
	for _, name := range []string{"static/app.css", "static/app.js", "static/icon.svg"} {
		content, err := fs.ReadFile(web.Static, name)
		if err != nil {
			return nil, err
		}
		sum.Write(content)
	}
	stamp := fmt.Sprintf("?%x", sum.Sum(nil)[:4])
	asset := template.FuncMap{"asset": func(name string) string { return "/static/" + name + stamp }}
	shared, err := template.New("").Funcs(functions).Funcs(asset).ParseFS(web.Templates, "templates/parts/*.html")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(web.Templates, "templates/*.html")
	t := &templates{pages: map[string]*template.Template{}}
	for _, file := range files {
		page, err := template.Must(shared.Clone()).ParseFS(web.Templates, file)
		if err != nil {
			return nil, err
		}
		t.pages[strings.TrimSuffix(path.Base(file), ".html")] = page
	}
	if err != nil {
		return nil, err
	}
	return t, t.parseJobForms()
}

// parseJobForms makes the page "job_form/KIND" for each kind that has fields of its own.
func (t *templates) parseJobForms() error {
	files, err := fs.Glob(web.Templates, "templates/jobs/*.html")
	for _, file := range files {
		page, err := template.Must(t.pages["job_form"].Clone()).ParseFS(web.Templates, file)
		if err != nil {
			return err
		}
		t.pages["job_form/"+strings.TrimSuffix(path.Base(file), ".html")] = page
	}
	return err
}

// A view is what a template gets: the page's own data, and what every page has.
type view struct {
	Data     any
	By       access.Actor
	Form     *form
	Notice   string
	Path     string
	Language *locale.Language
	// Outage is why nothing can be saved, if that is so.
	Outage error
}

// Watches, RunsLotteries and Manages decide which links and buttons a page shows.
func (v view) Watches() bool       { return v.By.Can(access.Watch) }
func (v view) RunsLotteries() bool { return v.By.Can(access.Lotteries) }
func (v view) Manages() bool       { return v.By.Can(access.Manage) }

// A link is an entry in the navigation.
type link struct {
	Path, Text string
	Current    bool
	right      access.Right
}

// Navigation returns the sections that the user may open.
func (v view) Navigation() []link {
	var links []link
	for _, l := range []link{
		{Path: "/", Text: "Home", right: access.Anyone},
		{Path: "/lotteries", Text: "Lotteries", right: access.Anyone},
		{Path: "/purge", Text: "Purge keys", right: access.Manage},
		{Path: "/indexes", Text: "Tag indexes", right: access.Manage},
		{Path: "/jobs", Text: "Saved jobs", right: access.Watch},
		{Path: "/inboxes", Text: "Inboxes", right: access.Manage},
		{Path: "/runs", Text: "History", right: access.Anyone},
		{Path: "/hooks", Text: "Notifications", right: access.Manage},
		{Path: "/people", Text: "People", right: access.Manage},
		{Path: "/audit", Text: "Audit log", right: access.Manage},
		{Path: "/status", Text: "Status", right: access.Manage},
	} {
		l.Current = v.Path == l.Path || strings.HasPrefix(v.Path, l.Path+"/")
		if v.By.Can(l.right) {
			links = append(links, l)
		}
	}
	return links
}

func (r *request) render(status int, page string, data any) error {
	v := view{Data: data, By: r.by, Form: r.form, Notice: r.cookie(noticeCookie), Path: r.Request().URL.Path, Language: cmp.Or(r.language, locale.English)}
	if v.Notice != "" {
		r.setCookie(noticeCookie, "")
	}
	if r.by.Name != "" {
		v.Outage = r.server.checkDisk(r.ctx)
	}
	var html bytes.Buffer
	if err := r.server.templates.pages[page].ExecuteTemplate(&html, "page", v); err != nil {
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
func (r *request) submit(err error, page func(*request) error, path, notice string) error {
	if err != nil {
		return r.retry(err, page)
	}
	return r.done(nil, path, notice)
}

// download streams a file, unless finding it failed.
func (r *request) download(filename string, err error, write func(io.Writer) error) error {
	if err != nil {
		return err
	}
	types := map[string]string{
		".csv": "text/csv; charset=utf-8", ".txt": "text/plain; charset=utf-8", ".json": "application/json", ".bin": "application/octet-stream",
		".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
	}
	header := r.Response().Header()
	header.Set("Content-Type", types[path.Ext(filename)])
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
	return write(r.Response())
}

// pageSize is the length of the lists on pages.
const pageSize = 25

// page asks for one row more than is shown, to learn whether there is a next page.
func (r *request) page() store.Page {
	return store.Page{After: r.form.Get("after"), Limit: pageSize + 1}
}

// A listing is a page of rows.
type listing[T any] struct {
	Rows []T
	Next string // the address of the next page, if there is one
}

func paged[T any](r *request, rows []T, cursor func(T) string) listing[T] {
	if len(rows) <= pageSize {
		return listing[T]{Rows: rows}
	}
	query := r.Request().URL.Query()
	query.Set("after", cursor(rows[pageSize-1]))
	return listing[T]{Rows: rows[:pageSize], Next: "?" + query.Encode()}
}
