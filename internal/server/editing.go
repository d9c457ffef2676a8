package server

import (
	"cmp"
	"hash/crc32"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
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
	r.form.merge(mine, theirs)
	return r.retry(problem.New(problem.Stale, "page.changed_meanwhile"), e.page)
}

// A conflict is a value that was changed and saved while a form was open.
type conflict struct{ Saved, Typed string }

// leaders has the controls that mean something only together, each with the value that stands for them all.
var leaders = map[string]string{
	"prize": "prizes", "quantity": "prizes", "offset": "draw_at",
	"repeat": "schedule", "at": "schedule", "weekday": "schedule", "day": "schedule", "cron": "schedule",
}

// merge moves a stale form on to the saved revision. What its sender left alone takes the saved value, and what they changed stays.
func (f *form) merge(mine, theirs *form) {
	shown, _ := url.ParseQuery(f.Get(shownField)) // without it, every value counts as changed
	f.conflicts = map[string]conflict{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(mine.Values)), slices.Collect(maps.Keys(theirs.Values))) {
		leader := cmp.Or(leaders[name], name)
		before, typed, saved := shown.Get(leader), mine.checksum(leader), theirs.checksum(leader)
		if saved == before || saved == typed {
			continue
		}
		if typed == before {
			f.Values[name] = theirs.Values[name]
		}
		if name == leader {
			f.conflicts[name] = conflict{Saved: theirs.joined(name), Typed: mine.joined(name)}
		}
	}
	f.Set(shownField, theirs.Get(shownField))
	f.Set(revisionField, theirs.Get(revisionField))
}

func (f *form) joined(name string) string { return strings.Join(f.Values[name], "\n") }

func (f *form) checksum(name string) string {
	if f.joined(name) == "" {
		return ""
	}
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(f.joined(name)))), 36)
}

// Show puts one version of a control's value into words.
func (f field) Show(value string) message.Message {
	if f.Type == "checkbox" {
		return message.New("common.text", value != "")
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
