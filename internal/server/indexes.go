package server

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"steward/internal/jobs/tagindex"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
)

type indexPages struct {
	Indexes *tagindex.Service
	Runs    *runner.Client
	runs    runPages
}

// indexJobForm has no fields: a rebuild's parameters belong to its index.
type indexJobForm struct{}

func (indexJobForm) fill(*form, store.Doc) error                      { return nil }
func (indexJobForm) read(_ *form, saved store.Doc) (store.Doc, error) { return saved, nil }

type indexPage struct {
	store.Index
	Layout    tagindex.Layout
	Job       store.Job
	Runs      []store.Run
	Latest    *tagindex.Result
	Chart     chart
	Elsewhere error
}

// describeIndex returns an index with its latest runs.
func (p indexPages) describeIndex(r *request, x store.Index, runs int) (indexPage, error) {
	page := indexPage{Index: x, Elsewhere: p.Runs.Targets.CheckBinding(x.Binding)}
	var layoutErr, jobErr, runsErr error
	page.Layout, layoutErr = tagindex.LayoutOf(x)
	page.Job, jobErr = p.Indexes.Job(r.ctx, x)
	page.Runs, runsErr = p.Runs.List(r.ctx, r.by, store.RunFilter{Subject: x.AsSubject(), Kinds: []string{tagindex.Kind}}, store.Page{Limit: runs})
	return page, errors.Join(layoutErr, jobErr, runsErr)
}

func (p indexPages) indexes(r *request) error {
	saved, err := p.Indexes.All(r.ctx)
	rows := make([]indexPage, len(saved))
	for i, x := range saved {
		var rowErr error
		rows[i], rowErr = p.describeIndex(r, x, 1)
		err = errors.Join(err, rowErr)
	}
	return r.show("indexes", rows, err)
}

func (p indexPages) index(r *request) error {
	x, err := p.Indexes.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	page, err := p.describeIndex(r, x, 10)
	finished, resultsErr := p.Indexes.Rebuilt(r.ctx, x, chartBars)
	for _, run := range slices.Backward(finished) {
		var drift struct {
			Added, Removed int64
			DryRun         bool `json:"dry_run"`
		}
		if err = errors.Join(err, run.Result.Decode(&drift)); !drift.DryRun {
			page.Chart.add(run, drift.Added, drift.Removed)
		}
	}
	if len(finished) > 0 {
		err = errors.Join(err, finished[0].Result.Decode(&page.Latest))
	}
	return r.show("index", page, errors.Join(err, resultsErr))
}

type indexFormPage struct {
	choices
	Index     store.Index
	Databases []string
}

func (p indexPages) indexForm(r *request) (err error) {
	page := indexFormPage{choices: choicesOf(p.Runs), Databases: p.Indexes.Databases.Names()}
	d := tagindex.Definition{Cron: "0 3 * * *", Layout: tagindex.Layout{Prefix: new(tagindex.DefaultPrefix), Source: tagindex.Source{Type: tagindex.Hashes, Separator: ","}}}
	if r.ref() != "" {
		if page.Index, err = p.Indexes.Get(r.ctx, r.ref()); err == nil {
			d, err = p.Indexes.DefinitionOf(r.ctx, page.Index)
		}
	}
	if err == nil && r.Request().Method == http.MethodGet {
		err = r.form.encode(d, "")
		r.form.setCron(d.Cron, d.Zone)
	}
	return r.show("index_form", page, err)
}

func (p indexPages) saveIndex(r *request) error {
	f := r.form
	for _, name := range []string{"hashes", "field", "query", "id_column", "tags_column", "items"} {
		f.Set(name, strings.TrimSpace(f.Get(name)))
	}
	var cron string
	if f.Get("type") != tagindex.File { // for which the picker is hidden
		cron = f.cron()
	}
	var d tagindex.Definition
	if err := f.decode(&d, ""); err != nil {
		return r.retry(err, p.indexForm)
	}
	d.Cron = cron
	x, err := p.Indexes.Save(r.ctx, r.by, r.ref(), d)
	return r.submit(err, p.indexForm, "/indexes/"+x.ID, "tagindex.saved")
}

func (p indexPages) deleteIndex(r *request) error {
	return r.done(p.Indexes.Delete(r.ctx, r.by, r.ref()), "/indexes", "tagindex.deleted")
}

func (p indexPages) rebuild(r *request) error {
	filename, content := r.file()
	params := tagindex.Params{DryRun: r.form.on("dry_run")}
	if err := r.form.decode(&params.Options, ""); err != nil {
		return r.retry(err, p.index)
	}
	run, err := p.Indexes.Rebuild(r.ctx, r.by, r.ref(), params, filename, content)
	return r.submit(err, p.index, "/runs/"+run.ID, "")
}

// applyRebuild makes the changes that a dry run found.
func (p indexPages) applyRebuild(r *request) error {
	request := runner.Request{Kind: tagindex.Kind, Key: "apply " + store.Text(r.ref())}
	run, err := runner.Start(r.ctx, p.Runs, r.by, request, tagindex.Params{FromRun: r.ref()})
	return r.submit(err, p.runs.run, "/runs/"+run.ID, "")
}

func (p indexPages) refreshItem(r *request) error {
	changes, err := p.Indexes.Refresh(r.ctx, r.ref(), strings.TrimSpace(r.form.Get("item")))
	total := changes.Total()
	return r.submit(err, p.index, "/indexes/"+url.PathEscape(r.ref()),
		message.New("tagindex.item_refreshed", message.New("count.sets", total.Added), total.Removed))
}

type searchPage struct {
	Index store.Index
	Found *tagindex.Found
	Next  string
}

func (p indexPages) search(r *request) (err error) {
	var page searchPage
	if page.Index, err = p.Indexes.Get(r.ctx, r.ref()); err != nil {
		return err
	}
	q := tagindex.Query{All: tagindex.Typed(r.form.Get("all")), Any: tagindex.Typed(r.form.Get("any")), None: tagindex.Typed(r.form.Get("none")), Limit: 50, Cursor: r.form.Get("cursor")}
	if r.form.Fault != nil || len(q.All)+len(q.Any)+len(q.None) == 0 {
		return r.show("search", page, nil)
	}
	index, err := p.Indexes.Connect(r.ctx, r.ref())
	var found tagindex.Found
	if err == nil {
		found, err = index.Search(r.ctx, q)
	}
	if err != nil {
		return r.retry(err, p.search)
	}
	page.Found = &found
	if found.Next != "" {
		r.form.Set("cursor", found.Next)
		page.Next = "?" + r.form.Encode()
	}
	return r.show("search", page, nil)
}
