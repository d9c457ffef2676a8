package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"steward/internal/jobs/tagindex"
	"steward/internal/store"
	"steward/internal/words"
)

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
func (s *Server) describeIndex(r *request, x store.Index, runs int) (indexPage, error) {
	page := indexPage{Index: x, Elsewhere: s.Runs.Targets.Serve(x.Binding)}
	var layoutErr, jobErr, runsErr error
	page.Layout, layoutErr = tagindex.LayoutOf(x)
	page.Job, jobErr = s.Indexes.Job(r.ctx, x)
	page.Runs, runsErr = s.Runs.List(r.ctx, r.by, store.RunFilter{Subject: x.ID, Kinds: []string{tagindex.Kind}}, store.Page{Limit: runs})
	return page, errors.Join(layoutErr, jobErr, runsErr)
}

func (s *Server) indexes(r *request) error {
	saved, err := s.Store.Indexes(r.ctx)
	rows := make([]indexPage, len(saved))
	for i, x := range saved {
		var rowErr error
		rows[i], rowErr = s.describeIndex(r, x, 1)
		err = errors.Join(err, rowErr)
	}
	return r.show("indexes", rows, err)
}

func (s *Server) index(r *request) error {
	x, err := s.Store.Index(r.ctx, r.ref())
	if err != nil {
		return err
	}
	page, err := s.describeIndex(r, x, 10)
	finished, resultsErr := s.Store.Results(r.ctx, x.ID, tagindex.Kind, chartBars)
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

// sourceFields pairs the form's names with a source's text fields.
func sourceFields(s *tagindex.Source) map[string]*string {
	return map[string]*string{
		"type": &s.Type, "hashes": &s.Hashes, "field": &s.Field, "database": &s.Database, "query": &s.Query,
		"id_column": &s.IDColumn, "tags_column": &s.TagsColumn, "items": &s.Items, "separator": &s.Separator,
	}
}

type indexFormPage struct {
	choices
	Index     store.Index
	Databases []string
}

func (s *Server) indexForm(r *request) (err error) {
	page := indexFormPage{choices: s.choices(), Databases: s.Indexes.Databases.Names()}
	d := tagindex.Definition{Cron: "0 3 * * *", Layout: tagindex.Layout{Prefix: new(tagindex.DefaultPrefix), Source: tagindex.Source{Type: tagindex.Hashes, Separator: ","}}}
	if r.ref() != "" {
		if page.Index, err = s.Store.Index(r.ctx, r.ref()); err == nil {
			d, err = s.Indexes.DefinitionOf(r.ctx, page.Index)
		}
	}
	if f := r.form; err == nil && r.Request().Method == http.MethodGet {
		for name, value := range sourceFields(&d.Source) {
			f.Set(name, *value)
		}
		f.Set("name", d.Name)
		f.Set("target", d.Target)
		f.Set("prefix", *d.Prefix)
		f.setOn("json", d.JSON)
		f.setOn("fold_case", d.FoldCase)
		f.setCron(d.Cron, d.Zone)
	}
	return r.show("index_form", page, err)
}

func (s *Server) saveIndex(r *request) (err error) {
	f := r.form
	d := tagindex.Definition{Name: f.Get("name"), Zone: f.Get("zone"), Layout: tagindex.Layout{Target: f.target(), Prefix: new(f.Get("prefix"))}}
	d.JSON, d.FoldCase = f.on("json"), f.on("fold_case")
	for name, value := range sourceFields(&d.Source) {
		if *value = f.Get(name); name != "separator" {
			*value = strings.TrimSpace(*value)
		}
	}
	if d.Type != tagindex.File { // for which the picker is hidden
		d.Cron, err = f.cron()
	}
	var x store.Index
	if err = cmp.Or(f.unreadable, err); err == nil {
		x, err = s.Indexes.Save(r.ctx, r.by, r.ref(), d)
	}
	return r.submit(err, s.indexForm, "/indexes/"+x.ID, "The index is saved.")
}

func (s *Server) deleteIndex(r *request) error {
	return r.done(s.Indexes.Delete(r.ctx, r.by, r.ref()), "/indexes", "The index is deleted. Its sets are still in Redis.")
}

func (s *Server) rebuild(r *request) error {
	filename, content := r.file()
	run, err := s.Indexes.Rebuild(r.ctx, r.by, r.ref(), tagindex.Params{Options: r.form.tableOptions(), DryRun: r.form.on("dry_run")}, filename, content)
	return r.submit(err, s.index, "/runs/"+run.ID, "")
}

func (s *Server) refreshItem(r *request) error {
	changes, err := s.Indexes.Refresh(r.ctx, r.ref(), strings.TrimSpace(r.form.Get("item")))
	total := changes.Total()
	return r.submit(err, s.index, "/indexes/"+url.PathEscape(r.ref()),
		fmt.Sprintf("The item is refreshed: added to %s and removed from %d.", words.Count(total.Added, "set"), total.Removed))
}

type searchPage struct {
	Index store.Index
	Found *tagindex.Found
	Next  string
}

func (s *Server) search(r *request) (err error) {
	var page searchPage
	if page.Index, err = s.Store.Index(r.ctx, r.ref()); err != nil {
		return err
	}
	q := tagindex.Query{All: tagindex.Typed(r.form.Get("all")), Any: tagindex.Typed(r.form.Get("any")), None: tagindex.Typed(r.form.Get("none")), Limit: 50, Cursor: r.form.Get("cursor")}
	if r.form.Fault != nil || len(q.All)+len(q.Any)+len(q.None) == 0 {
		return r.show("search", page, nil)
	}
	index, err := s.Indexes.Connect(r.ctx, r.ref())
	var found tagindex.Found
	if err == nil {
		found, err = index.Search(r.ctx, q)
	}
	if err != nil {
		return r.retry(err, s.search)
	}
	if page.Found = &found; found.Next != "" {
		r.form.Set("cursor", found.Next)
		page.Next = "?" + r.form.Encode()
	}
	return r.show("search", page, nil)
}
