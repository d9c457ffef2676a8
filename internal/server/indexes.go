package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/jobs/tagindex"
	"steward/internal/message"
	"steward/internal/problem"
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
	Seen      access.Revision
	Runs      []store.Run
	Last      []store.Run // the latest that is no dry run, if any
	Latest    *tagindex.Result
	Chart     chart
	Elsewhere error
}

func rebuildsOf(x store.Index) store.RunFilter {
	return store.RunFilter{Subject: x.AsSubject(), Kinds: []string{tagindex.Kind}}
}

// describeIndex returns as much of an index as its row in the list needs.
func (p indexPages) describeIndex(r *request, x store.Index) (page indexPage, err error) {
	page = indexPage{Index: x, Elsewhere: p.Runs.Targets.CheckBinding(x.Binding)}
	if page.Layout, err = tagindex.LayoutOf(x); err != nil {
		return page, err
	}
	if page.Job, err = p.Indexes.Job(r.ctx, x); err != nil {
		return page, err
	}
	rebuilds := rebuildsOf(x)
	rebuilds.DryRun = new(false)
	page.Last, err = p.Runs.List(r.ctx, r.by, rebuilds, store.Page{Limit: 1})
	return page, err
}

func (p indexPages) indexes(r *request) error {
	saved, err := p.Indexes.All(r.ctx)
	rows := make([]indexPage, len(saved))
	for i, x := range saved {
		if rows[i], err = p.describeIndex(r, x); err != nil {
			return err
		}
	}
	return r.show("indexes", rows, err)
}

func (p indexPages) index(r *request) error {
	x, err := p.Indexes.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	page, err := p.describeIndex(r, x)
	if err != nil {
		return err
	}
	if page.Seen, err = p.Indexes.RevisionOf(r.ctx, x); err != nil {
		return err
	}
	if page.Runs, err = p.Runs.List(r.ctx, r.by, rebuildsOf(x), store.Page{Limit: 11}); err != nil {
		return err
	}
	finished, err := p.Indexes.Rebuilt(r.ctx, x, chartBars)
	for _, run := range slices.Backward(finished) {
		var drift struct{ Added, Removed int64 }
		if err := run.Result.Decode(&drift); err != nil {
			return err
		}
		page.Chart.add(run, drift.Added, drift.Removed)
	}
	if len(finished) > 0 {
		err = finished[0].Result.Decode(&page.Latest)
	}
	return r.show("index", page, err)
}

func (f *form) setDefinition(d tagindex.Definition) error {
	err := f.encode(d, "")
	f.setCron(d.Cron, d.Zone)
	return err
}

func (p indexPages) editor() editor {
	return editor{page: p.indexForm, saved: func(r *request, f *form) (access.Revision, error) {
		x, err := p.Indexes.Get(r.ctx, r.ref())
		if err != nil {
			return "", err
		}
		revision, err := p.Indexes.RevisionOf(r.ctx, x)
		if err != nil {
			return "", err
		}
		d, err := p.Indexes.DefinitionOf(r.ctx, x)
		if err != nil {
			return "", err
		}
		return revision, f.setDefinition(d)
	}}
}

func (p indexPages) indexForm(r *request) (err error) {
	page := indexFormPage{choices: choicesOf(p.Runs), Databases: p.Indexes.Databases.Names()}
	switch {
	case r.ref() != "":
		page.Index, err = p.Indexes.Get(r.ctx, r.ref())
	case r.Request().Method == http.MethodGet:
		layout := tagindex.Layout{Prefix: new(tagindex.DefaultPrefix), Type: tagindex.Hashes, Separator: ","}
		err = r.form.setDefinition(tagindex.Definition{Cron: "0 3 * * *", Layout: layout})
	}
	if err != nil {
		return err
	}
	return r.show("index_form", page, p.editor().open(r))
}

type indexFormPage struct {
	choices
	Index     store.Index
	Databases []string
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
		return p.editor().retry(r, err, nil)
	}
	d.Cron = cron
	x, err := p.Indexes.Save(r.ctx, r.by, r.ref(), d)
	if err != nil {
		return p.editor().retry(r, err, func(f *form) error { return f.setDefinition(d) })
	}
	return r.done("/indexes/"+x.ID, "tagindex.saved")
}

func (p indexPages) deleteIndex(r *request) error {
	return r.submit(p.Indexes.Delete(r.ctx, r.by, r.ref()), p.index, "/indexes", "tagindex.deleted")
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
	done, err := p.Indexes.RefreshItem(r.ctx, r.by, r.ref(), strings.TrimSpace(r.form.Get("item")))
	var rest message.Message
	if done.Pending {
		rest = "tagindex.scan_follows"
	}
	page := "/indexes/" + url.PathEscape(r.ref())
	switch {
	case err != nil:
		return r.retry(err, p.index)
	case done.Unreadable > 0:
		return r.retry(problem.Field("item", "tagindex.item_unreadable"), p.index)
	case done.Added+done.Removed > 0:
		return r.done(page, message.Sentences(message.New("tagindex.item_refreshed", message.New("count.sets", done.Added), done.Removed), rest))
	case done.Untagged > 0:
		return r.retry(problem.Field("item", "tagindex.item_unknown"), p.index)
	}
	return r.done(page, message.Sentences("tagindex.item_right", rest))
}
