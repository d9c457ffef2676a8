package server

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
)

// An edit form carries the revision that it showed, and a checksum of each value as it was shown.
const (
	revisionField = "revision"
	shownField    = "shown"
)

// An editor is the form of a thing that can be made and changed.
type editor struct {
	page func(*request) error
	// saved fills a form with the thing in the path, as it is stored now.
	saved func(*request, *form) (access.Revision, error)
}

// open fills in the form for the thing in the path, unless it is a new one or the form has been sent.
func (e editor) open(r *request) error {
	if r.ref() == "" || r.Request().Method != http.MethodGet {
		return nil
	}
	return e.fill(r, r.form)
}

func (e editor) fill(r *request, f *form) error {
	revision, err := e.saved(r, f)
	if err != nil {
		return err
	}
	sums := url.Values{}
	for name := range f.Values {
		if sum := f.checksum(name); sum != "" {
			sums.Set(name, sum)
		}
	}
	f.Set(shownField, sums.Encode())
	f.Set(revisionField, string(revision))
	return nil
}

// retry is request.retry that also keeps what was typed if the thing has been changed or deleted meanwhile.
// typed fills a form with what was read from this one, so that its values are spelt as the saved ones are.
func (e editor) retry(r *request, failure error, typed func(*form) error) error {
	if r.ref() == "" {
		return r.retry(failure, e.page)
	}
	mine, theirs := &form{Values: url.Values{}}, &form{Values: url.Values{}}
	err := e.fill(r, theirs)
	if problem.Is(err, problem.NotFound) {
		r.SetParamValues("")
		r.form.Del(revisionField)
		return r.retry(problem.New(problem.NotFound, "page.deleted_meanwhile"), e.page)
	}
	if err != nil || !problem.Is(failure, problem.Stale) {
		return r.retry(failure, e.page)
	}
	if err := typed(mine); err != nil {
		return err
	}
	return r.retry(problem.New(problem.Stale, r.form.merge(mine, theirs)), e.page)
}

// Show puts one version of a control's value into words.
func (f field) Show(value string) message.Message {
	if f.Type == "checkbox" {
		return message.New("common.text", value != "")
	}
	if f.Type == "datetime-local" {
		value = strings.Replace(value, "T", " ", 1)
	}
	var parts []message.Message
	lines := strings.Split(value, "\n")
	const most = 20
	for _, line := range lines[:min(len(lines), most)] {
		part := message.Text(line)
		if i := slices.IndexFunc(f.Options, func(o option) bool { return o.Value == line }); i >= 0 {
			part = f.Options[i].Text
		}
		parts = append(parts, part)
	}
	shown := cmp.Or(message.Join("common.pair", parts...), "common.none")
	if len(lines) > most {
		return message.New("common.and_more", shown, len(lines)-most)
	}
	return shown
}
