// Package words writes counts for people to read, and checks the names they give to things.
package words

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"steward/internal/message"
	"steward/internal/problem"
)

// MaxName is the length of the longest name, in characters.
const MaxName = 200

// Number writes n with thousands separators.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count writes n and a noun whose plural ends in s: "1 key", "1,200 keys".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Plain reports whether s is valid UTF-8 without control characters.
func Plain(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// Name trims a name in place, and refuses one that is empty, long or not a line of text.
func Name(name *string) error { return Line("name", "common.the_name", name) }

// Line is Name for another field. The label is what the field is called in a sentence.
func Line(field string, label message.Message, text *string) error {
	*text = strings.TrimSpace(*text)
	switch {
	case *text == "":
		return problem.Field(field, "common.empty", label)
	case utf8.RuneCountInString(*text) > MaxName:
		return problem.Field(field, "common.too_long", label, MaxName)
	case !Plain(*text):
		return problem.Field(field, "common.not_plain", label)
	}
	return nil
}

// Paragraphs tidies, in place, a text that may be empty or have several lines. It refuses one of more than so many characters.
func Paragraphs(field string, label message.Message, text *string, most int) error {
	*text = strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ").Replace(*text))
	switch {
	case utf8.RuneCountInString(*text) > most:
		return problem.Field(field, "common.too_long", label, most)
	case !Plain(strings.ReplaceAll(*text, "\n", "")):
		return problem.Field(field, "common.not_plain", label)
	}
	return nil
}

// Lines returns the lines of typed text that are not blank, otherwise unchanged.
func Lines(text string) []string {
	var lines []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Capital returns text with its first letter in upper case, if that letter has one.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if first == utf8.RuneError {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
