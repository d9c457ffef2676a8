package server

import (
	"maps"
	"net/url"
	"strconv"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/sweep"
)

// sweepParams are those of a kind that changes the keys that match.
type sweepParams interface{ Describe() []summary.Fact }

// sweepPages are the form, the preview and the saved job's fields of such a kind. Its templates are named after it.
type sweepPages[P sweepParams] struct {
	Kind runner.Previewer[P, sweep.Preview]
	Runs *runner.Client
}

func (p sweepPages[P]) name() string { return p.Kind.Traits().Name }

func (p sweepPages[P]) routes() []route {
	path := " /" + p.name()
	return []route{
		{"GET" + path, access.Manage, p.form},
		{"POST" + path, access.Manage, p.showPreview},
		{"POST" + path + "/change", access.Manage, p.change},
		{"POST" + path + "/start", access.Manage, p.start},
	}
}

// params reads the form. A purge's key of members is one name, which may be in quotes like the others.
func (f *form) params[P any]() (params P, err error) {
	plain := &form{Values: maps.Clone(f.Values), targets: f.targets, unreadable: f.unreadable}
	if f.on("members_of") {
		key := plain.names("members_of")
		if len(key) == 0 { // left out, it would purge keys instead
			return params, problem.Field("members_of", "keyspace.name_the_key")
		}
		plain.Set("members_of", string(key[0]))
	}
	err = plain.decode(&params, "")
	return params, err
}

// setParams is the inverse of params.
func (f *form) setParams(params any) error {
	err := f.encode(params, "")
	if f.on("members_of") {
		f.setNames("members_of", []keyname.Name{keyname.Name(f.Get("members_of"))})
	}
	return err
}

type sweepPage struct {
	choices
	Kind    string
	Preview *sweep.Preview
	Facts   []summary.Fact
	// Suggested is the cap, if nobody typed it.
	Suggested string
}

func (p sweepPages[P]) form(r *request) error {
	return r.show("sweep/"+p.name(), sweepPage{choices: choicesOf(p.Runs), Kind: p.name()}, nil)
}

// change goes back from a preview to the form.
func (p sweepPages[P]) change(r *request) error {
	r.form.dropSuggestions()
	return p.form(r)
}

// dropSuggestions keeps a cap or a backup that suited one preview from passing, unasked, for a choice about the next.
func (f *form) dropSuggestions() {
	if f.Get("max") == f.Get("suggested") {
		f.Del("max")
	}
	if f.on("backup_suggested") {
		f.setOn("no_backup", !f.on("backup"))
		f.Del("backup")
	}
	f.Del("suggested")
	f.Del("backup_suggested")
}

// foresee returns the preview of the form's parameters.
func (p sweepPages[P]) foresee(r *request) (P, *sweep.Preview, error) {
	params, err := r.form.params[P]()
	if err != nil {
		return params, nil, err
	}
	preview, err := runner.Preview(r.ctx, p.Kind, r.by, params)
	return params, &preview, err
}

// suggestBackup ticks a backup that fits, unless someone has said either way.
func (f *form) suggestBackup(preview *sweep.Preview) {
	if preview.BackupFits && !f.on("backup") && !f.on("no_backup") {
		f.setOn("backup", true)
		f.setOn("backup_suggested", true)
	}
}

func (p sweepPages[P]) showPreview(r *request) error {
	f := r.form
	emptied := f.on("address") && !f.on("max") // on the preview, which means no cap
	f.dropSuggestions()
	params, preview, err := p.foresee(r)
	if err != nil {
		return r.retry(err, p.form)
	}
	page := sweepPage{choices: choicesOf(p.Runs), Kind: p.name(), Preview: preview, Facts: params.Describe()}
	if !f.on("max") && !emptied {
		page.Suggested = strconv.FormatInt(preview.Cap, 10)
		f.Set("max", page.Suggested)
	}
	f.suggestBackup(preview)
	return r.show("sweep/"+p.name(), page, nil)
}

func (p sweepPages[P]) start(r *request) error {
	params, err := r.form.params[P]()
	if err != nil {
		return r.retry(err, p.form)
	}
	previewed := store.Binding{Target: r.form.Get("target"), Address: r.form.Get("address")}
	if previewed.Address != "" && p.Runs.Targets.CheckBinding(previewed) != nil {
		return r.retry(problem.New(problem.Conflict, "purge.stale_preview", previewed.Address, previewed.Target), p.form)
	}
	run, err := runner.Start(r.ctx, p.Runs, r.by, runner.Request{Kind: p.name()}, params)
	return r.submit(err, p.form, "/runs/"+run.ID, "")
}

func (sweepPages[P]) fill(f *form, doc store.Doc) error {
	var params P
	if err := doc.Decode(&params); err != nil {
		return err
	}
	return f.setParams(params)
}

func (sweepPages[P]) read(f *form, _ store.Doc) (store.Doc, error) {
	params, err := f.params[P]()
	if err != nil {
		return "", err
	}
	return store.NewDoc(params)
}

// preview suggests a cap and a backup only for a new job: to add one to a saved job would change its work.
func (p sweepPages[P]) preview(r *request, job store.Job) (any, error) {
	_, preview, err := p.foresee(r)
	if err != nil {
		return nil, err
	}
	if f := r.form; job.ID == "" && !f.on("max") {
		f.Set("max", strconv.FormatInt(preview.Cap, 10))
		f.suggestBackup(preview)
	}
	r.form.Set("previewed", p.choice(r.form))
	return preview, nil
}

func (p sweepPages[P]) previewIsStale(f *form) bool {
	return f.on("previewed") && f.Get("previewed") != p.choice(f)
}

// choice sums up which keys of which target the form chooses, and what becomes of them.
func (sweepPages[P]) choice(f *form) string {
	chosen := &form{Values: maps.Clone(f.Values)}
	for _, care := range []string{"max", "rate", "backup"} {
		chosen.Del(care)
	}
	params, _ := chosen.params[P]() // a form that cannot be read is refused before this
	return string(access.NewRevision("", params))
}

// sweepAddress is that of a kind's form with some keys filled in.
func sweepAddress(kind string, selection sweep.Selection) (string, error) {
	f := &form{Values: url.Values{}}
	err := f.encode(selection, "")
	maps.DeleteFunc(f.Values, func(_ string, values []string) bool { return values[0] == "" })
	return "/" + kind + "?" + f.Encode(), err
}
