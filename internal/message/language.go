package message

import (
	"embed"
	"encoding/json"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/nicksnyder/go-i18n/v2/i18n"
	"github.com/nicksnyder/go-i18n/v2/i18n/template"
	"golang.org/x/text/language"
)

//go:embed catalog
var catalog embed.FS

// A Language has the words for every message.
type Language struct {
	Tag  string // as in HTML's lang
	Name string // what it calls itself

	words func() words
}

type words struct {
	localizer *i18n.Localizer
	// counted has the ids of the messages with a form for one, which their first argument chooses.
	counted map[string]bool
}

// The languages. The first is for a reader who prefers none of them.
var (
	English   = newLanguage("en", "English")
	Chinese   = newLanguage("zh-Hans", "简体中文")
	Languages = []*Language{English, Chinese}
)

func newLanguage(tag, name string) *Language {
	return &Language{Tag: tag, Name: name, words: sync.OnceValue(func() words { return load(tag) })}
}

// load panics on a fault, since the catalog is part of the program.
func load(tag string) words {
	bundle := i18n.NewBundle(language.MustParse(tag))
	w := words{localizer: i18n.NewLocalizer(bundle, tag), counted: map[string]bool{}}
	paths, _ := fs.Glob(catalog, "catalog/"+tag+"/*.json")
	for _, path := range paths {
		content, _ := catalog.ReadFile(path)
		for _, m := range must(bundle.ParseMessageFileBytes(content, tag+".json")).Messages {
			w.counted[m.ID] = m.One != ""
		}
	}
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var matcher = language.NewMatcher([]language.Tag{language.MustParse(English.Tag), language.MustParse(Chinese.Tag)})

// Named returns the language with exactly that tag, or nil.
func Named(tag string) *Language {
	i := slices.IndexFunc(Languages, func(l *Language) bool { return l.Tag == tag })
	if i < 0 {
		return nil
	}
	return Languages[i]
}

// Best returns the language for the first of some preferences that suits any. Each is a tag, or an Accept-Language header.
func Best(preferences ...string) *Language {
	_, i := language.MatchStrings(matcher, preferences...)
	return Languages[i]
}

// Say puts a message into words. One that the catalog lacks, as a later Steward may have stored, shows as it is.
func (l *Language) Say(m Message) string {
	id, args := m.split()
	if id == "" {
		return ""
	}
	words := l.words()
	config := i18n.LocalizeConfig{MessageID: id, TemplateParser: template.IdentityParser{}}
	if words.counted[id] && len(args) > 0 {
		config.PluralCount = string(args[0])
	}
	text, err := words.localizer.Localize(&config)
	if err != nil {
		return string(m)
	}
	values := make([]string, len(args))
	for i, arg := range args {
		values[i] = l.sayArgument(arg)
	}
	return Fill(text, values...)
}

// SayEach is Say for a row of headings.
func (l *Language) SayEach(messages ...Message) []string {
	row := make([]string, len(messages))
	for i, m := range messages {
		row[i] = l.Say(m)
	}
	return row
}

func (l *Language) sayArgument(arg json.RawMessage) string {
	if arg[0] == '[' {
		return l.Say(Message(arg))
	}
	if number, err := strconv.ParseInt(string(arg), 10, 64); err == nil {
		return humanize.Comma(number)
	}
	var text string
	_ = json.Unmarshal(arg, &text) // New writes nothing else
	return text
}

// Fill replaces {1} in a message's words with the first value, {2} with the second, and so on.
func Fill(text string, values ...string) string {
	var filled strings.Builder
	for {
		before, after, found := strings.Cut(text, "{")
		filled.WriteString(before)
		if !found {
			return filled.String()
		}
		inside, rest, _ := strings.Cut(after, "}")
		position, err := strconv.Atoi(inside)
		if err != nil || position < 1 || position > len(values) {
			filled.WriteByte('{')
			text = after
			continue
		}
		filled.WriteString(values[position-1])
		text = rest
	}
}
