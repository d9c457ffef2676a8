package server

import (
	"time"

	"steward/internal/calendar"
	"steward/internal/locale"
	"steward/internal/store"
)

// speak chooses the language of a lottery's page: the one that the visitor picked, or else the lottery's, or else the browser's.
func (r *request) speak(l store.Lottery) {
	r.language = locale.Best(r.form.Get("lang"), l.Language, r.Request().Header.Get("Accept-Language"))
	r.Response().Header().Add("Vary", "Accept-Language")
}

// Say returns a message in the page's language.
func (v view) Say(id string, arguments ...string) (string, error) {
	return v.Language.Say(id, arguments...)
}

// Plural is Say for a message about a number of any integer type.
func (v view) Plural(id string, n any) (string, error) { return v.Language.Count(id, whole(n)) }

// Zoned writes a time in a named zone.
func (v view) Zoned(t store.Time, zoneName string) (string, error) {
	zone, err := calendar.Zone(zoneName)
	if err != nil {
		return "", err
	}
	return v.Language.Time(t.In(zone))
}

// Until writes roughly how far off a time is.
func (v view) Until(t store.Time) (string, error) { return v.Language.Roughly(time.Until(t.Time)) }

// Languages are those that a page can be shown in.
func (view) Languages() []*locale.Language { return locale.All }

// english is for the pages that have no other language.
var english = view{Language: locale.English}
