package server

import (
	"slices"
	"strconv"
	"strings"

	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

// names reads one name a line. Only where the form says so is a line in quotes read for its escapes.
func (f *form) names(field string) []keyname.Name {
	lines := words.Lines(f.Get(field))
	if !f.on("quoted") {
		return keyname.Convert[keyname.Name](lines)
	}
	names, err := keyname.ParseAll(lines)
	if err != nil {
		f.refuse(problem.Field(field, "keyspace.bad_quotes"))
	}
	return names
}

func (f *form) purge() (purge.Params, error) {
	var p purge.Params
	if err := f.decode(&p, ""); err != nil {
		return p, err
	}
	p.Patterns = f.names("patterns")
	p.Prefixes = f.names("prefixes")
	p.Excludes = f.names("excludes")
	p.MembersOf = ""
	if key := f.names("members_of"); len(key) > 0 {
		p.MembersOf = key[0]
	}
	if f.on("members_of") && p.MembersOf == "" { // left out, it would purge keys instead
		f.refuse(problem.Field("members_of", "keyspace.name_the_key"))
	}
	return p, f.unreadable
}

// setPurge is the inverse of purge, except that it never asks for a dry run.
func (f *form) setPurge(p purge.Params) error {
	p.DryRun = false
	if err := f.encode(p, ""); err != nil {
		return err
	}
	lists := map[string][]keyname.Name{"patterns": p.Patterns, "prefixes": p.Prefixes, "excludes": p.Excludes}
	if p.MembersOf != "" {
		lists["members_of"] = []keyname.Name{p.MembersOf}
	}
	for field, names := range lists {
		f.Set(field, strings.Join(keyname.Texts(names), "\n"))
		f.setOn("quoted", slices.ContainsFunc(names, func(name keyname.Name) bool { return name.String() != string(name) }))
	}
	return nil
}

type purgePages struct {
	Purge purge.Kind
	Runs  *runner.Client
	runs  runPages
}

type purgePage struct {
	choices
	Params  purge.Params
	Preview *purge.Preview
	Cap     string
	// Suggested is set when nobody typed the cap.
	Suggested bool
}

func (p purgePages) purgeForm(r *request) error {
	return r.show("purge", purgePage{choices: choicesOf(p.Runs)}, nil)
}

// changePurge goes back from a preview to the form.
func (p purgePages) changePurge(r *request) error {
	r.form.dropSuggestedCap()
	return p.purgeForm(r)
}

// dropSuggestedCap keeps a cap that suited one preview from passing, unasked, for a choice about the next.
func (f *form) dropSuggestedCap() {
	if f.Get("max") == f.Get("suggested") {
		f.Del("max")
	}
}

// preview returns the preview of the form's purge, and its cap: the one typed, or else the one suggested.
func (p purgePages) preview(r *request) (*purge.Preview, string, error) {
	params, err := r.form.purge()
	if err != nil {
		return nil, "", err
	}
	preview, err := runner.Preview(r.ctx, p.Purge, r.by, params)
	if params.Max == nil {
		params.Max = &preview.Cap
	}
	return &preview, strconv.FormatInt(*params.Max, 10), err
}

func (p purgePages) previewPurge(r *request) error {
	emptied := r.form.on("address") && !r.form.on("max") // on the preview, which means no cap
	r.form.dropSuggestedCap()
	preview, limit, err := p.preview(r)
	if err != nil {
		return r.retry(err, p.purgeForm)
	}
	if emptied {
		limit = ""
	}
	params, err := r.form.purge()
	return r.show("purge", purgePage{choices: choicesOf(p.Runs), Params: params, Preview: preview, Cap: limit, Suggested: params.Max == nil}, err)
}

func (p purgePages) startPurge(r *request) error {
	params, err := r.form.purge()
	if err != nil {
		return r.retry(err, p.purgeForm)
	}
	if address := r.form.Get("address"); address != "" && p.Runs.Targets.CheckBinding(store.Binding{Target: params.Target, Address: address}) != nil {
		return r.retry(problem.New(problem.Conflict, "purge.stale_preview", address, params.Target), p.purgeForm)
	}
	run, err := runner.Start(r.ctx, p.Runs, r.by, runner.Request{Kind: purge.Name}, params)
	return r.submit(err, p.purgeForm, "/runs/"+run.ID, "")
}
