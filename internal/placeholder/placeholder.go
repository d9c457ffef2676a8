// Package placeholder finds and fills the ${name} in a saved job's text.
package placeholder

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"steward/internal/problem"
)

// Pattern matches a placeholder, and has its name as a group.
var Pattern = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// Names returns the names in some fields' texts, sorted. It refuses a "${" that begins none.
func Names(fields map[string]string) ([]string, error) {
	var names []string
	for field, text := range fields {
		found := Pattern.FindAllStringSubmatch(text, -1)
		if len(found) != strings.Count(text, "${") {
			return nil, problem.Field(field, "purge.bad_placeholder")
		}
		for _, match := range found {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Fill puts values into a text, each through escape.
func Fill(text string, values map[string]string, escape func(string) string) string {
	return Pattern.ReplaceAllStringFunc(text, func(match string) string { return escape(values[match[2:len(match)-1]]) })
}

// Literal is the escape for a text in which no character has a meaning.
func Literal(value string) string { return value }

// LooksLikeJSON reports whether a text begins as an object, an array or a string does.
func LooksLikeJSON(text string) bool {
	return strings.IndexAny(strings.TrimSpace(text), `{["`) == 0
}

var (
	jsonPart    = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|` + Pattern.String())
	wholeNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)
)

// FillJSON is Fill for JSON. Inside a string a value is part of it. Elsewhere it is a number if it is a whole one, and otherwise a string.
func FillJSON(text string, values map[string]string) string {
	return jsonPart.ReplaceAllStringFunc(text, func(part string) string {
		return Fill(part, values, func(value string) string {
			quoted, _ := json.Marshal(value) // any string can be
			switch {
			case part[0] == '"':
				return string(quoted[1 : len(quoted)-1])
			case wholeNumber.MatchString(value):
				return value
			}
			return string(quoted)
		})
	})
}
