// Package locale puts messages into words, in the reader's language. Each language has a file in messages/.
package locale

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nicksnyder/go-i18n/v2/i18n"
	"golang.org/x/text/language"

	"steward/internal/words"
)

//go:embed messages/*.json
var files embed.FS

// A Language has the words for every message.
type Language struct {
	Tag       string // as in HTML's lang
	localizer *i18n.Localizer
}

// The languages. The first is for a reader who prefers none of them.
var (
	English = load("en")
	Chinese = load("zh-Hans")
	All     = []*Language{English, Chinese}
)

func load(tag string) *Language {
	bundle := i18n.NewBundle(language.MustParse(tag))
	bundle.RegisterUnmarshalFunc("json", json.Unmarshal)
	if _, err := bundle.LoadMessageFileFS(files, "messages/"+tag+".json"); err != nil {
		panic(err) // the files are part of the program
	}
	return &Language{Tag: tag, localizer: i18n.NewLocalizer(bundle, tag)}
}

var matcher = language.NewMatcher([]language.Tag{language.MustParse(English.Tag), language.MustParse(Chinese.Tag)})

// Named returns the language with exactly that tag, or nil.
func Named(tag string) *Language {
	i := slices.IndexFunc(All, func(l *Language) bool { return l.Tag == tag })
	if i < 0 {
		return nil
	}
	return All[i]
}

// Best returns the language for the first of some preferences that suits any. Each is a tag, or an Accept-Language header.
func Best(preferences ...string) *Language {
	_, i := language.MatchStrings(matcher, preferences...)
	return All[i]
}

// Say returns a message. Its arguments are given as a name, then a value, and so on.
func (l *Language) Say(id string, arguments ...string) (string, error) {
	values := map[string]string{}
	for pair := range slices.Chunk(arguments, 2) {
		if len(pair) != 2 {
			return "", fmt.Errorf("say %s: the argument %s has no value", id, pair[0])
		}
		values[pair[0]] = pair[1]
	}
	return l.localizer.Localize(&i18n.LocalizeConfig{MessageID: id, TemplateData: values})
}

// Count returns a message whose form depends on a number, which is its argument Count.
func (l *Language) Count(id string, n int64) (string, error) {
	return l.localizer.Localize(&i18n.LocalizeConfig{MessageID: id, PluralCount: n, TemplateData: struct{ Count string }{words.Number(n)}})
}

// Name is what the language calls itself.
func (l *Language) Name() (string, error) { return l.Say("language") }

// Time writes a time with its zone.
func (l *Language) Time(t time.Time) (string, error) {
	layout, err := l.Say("time_layout")
	if err != nil {
		return "", err
	}
	if t.Second() != 0 {
		layout += ":05"
	}
	if t.Location() == time.UTC {
		return t.Format(layout) + " UTC", nil
	}
	return l.Say("time_in_zone", "Time", t.Format(layout), "Zone", t.Location().String(), "Offset", t.Format("-07:00"))
}

// Roughly writes a duration in its largest sensible unit.
func (l *Language) Roughly(d time.Duration) (string, error) {
	switch {
	case d < time.Second:
		return l.Say("under_a_second")
	case d < 2*time.Minute:
		return l.Count("seconds", int64(d.Seconds()))
	case d < 2*time.Hour:
		return l.Count("minutes", int64(d.Minutes()))
	case d < 48*time.Hour:
		return l.Count("hours", int64(d.Hours()))
	}
	return l.Count("days", int64(d.Hours()/24))
}
