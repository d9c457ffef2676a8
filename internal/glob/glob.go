// Package glob matches names as Redis's SCAN MATCH does, byte for byte.
package glob

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pattern is a compiled glob. Every string is a valid glob.
type Pattern struct {
	source string
	parts  []part
}

// A part is a star, a run of literal bytes, or one byte out of a class.
type part struct {
	star    bool
	literal string
	class   *[256]bool
}

var anyByte = func() (class [256]bool) {
	for i := range class {
		class[i] = true
	}
	return class
}()

// Compile reads a glob: * ? [abc] [^abc] [a-z], and \ before a byte that is meant literally.
func Compile(source string) Pattern {
	p := Pattern{source: source}
	var literal []byte
	endLiteral := func() {
		if len(literal) > 0 {
			p.parts = append(p.parts, part{literal: string(literal)})
			literal = literal[:0]
		}
	}
	for rest := source; rest != ""; {
		var wild part
		switch c := rest[0]; {
		case c == '*':
			wild.star = true
			rest = strings.TrimLeft(rest, "*")
		case c == '?':
			wild.class = &anyByte
			rest = rest[1:]
		case c == '[':
			wild.class, rest = readClass(rest[1:])
		case c == '\\' && len(rest) > 1:
			literal = append(literal, rest[1])
			rest = rest[2:]
			continue
		default:
			literal = append(literal, c)
			rest = rest[1:]
			continue
		}
		endLiteral()
		p.parts = append(p.parts, wild)
	}
	endLiteral()
	return p
}

// readClass reads what follows a "[". As in Redis, a class may be left open, a
// range may run backwards or end in "]", and its ends compare as signed bytes.
func readClass(s string) (class *[256]bool, rest string) {
	class = new([256]bool)
	s, negated := strings.CutPrefix(s, "^")
	for s != "" && s[0] != ']' {
		switch {
		case s[0] == '\\' && len(s) > 1:
			class[s[1]] = true
			s = s[2:]
		case len(s) > 2 && s[1] == '-':
			from, to := int(int8(s[0])), int(int8(s[2]))
			for c := min(from, to); c <= max(from, to); c++ {
				class[byte(c)] = true
			}
			s = s[3:]
		default:
			class[s[0]] = true
			s = s[1:]
		}
	}
	for c := range class {
		class[c] = class[c] != negated
	}
	return class, strings.TrimPrefix(s, "]")
}

// Match reports whether the whole name fits the pattern.
func (p Pattern) Match(name string) bool {
	if name == "" {
		return p.source == "*" || p.source == ""
	}
	// Only the latest star ever needs to take more, which keeps the work linear in each operand.
	next, at := 0, 0
	afterStar, starEnd := -1, 0
	for {
		if next == len(p.parts) {
			if at == len(name) || afterStar == next {
				return true
			}
		} else if p.parts[next].star {
			next++
			afterStar, starEnd = next, at
			continue
		} else if width := p.parts[next].width(name[at:]); width > 0 {
			next++
			at += width
			continue
		}
		if afterStar < 0 || starEnd == len(name) {
			return false
		}
		starEnd++
		next, at = afterStar, starEnd
	}
}

// width is how many bytes the part takes from the start of s; 0 if it does not fit.
func (p part) width(s string) int {
	switch {
	case p.class == nil && strings.HasPrefix(s, p.literal):
		return len(p.literal)
	case p.class != nil && s != "" && p.class[s[0]]:
		return 1
	}
	return 0
}

// Literals returns the pattern's runs of literal bytes, with an empty string in place of each wildcard.
func (p Pattern) Literals() []string {
	literals := make([]string, len(p.parts))
	for i, part := range p.parts {
		literals[i] = part.literal
	}
	return literals
}

// Prefix returns the literal bytes with which every match begins.
func (p Pattern) Prefix() string {
	if len(p.parts) == 0 {
		return ""
	}
	return p.parts[0].literal
}

// Unbounded reports whether the pattern has no literal byte outside brackets.
func (p Pattern) Unbounded() bool { return strings.Join(p.Literals(), "") == "" }

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Escape returns the glob that matches s and nothing else.
func Escape(s string) string { return escaper.Replace(s) }

var escapedPair = regexp.MustCompile(`(?s)\\.`)

// WithLiteralBackslashes doubles each backslash that stands before a letter or a digit. There it does
// nothing, and was most likely meant as itself, as in App\Models.
func WithLiteralBackslashes(pattern string) string {
	if !strings.Contains(pattern, `\`) {
		return pattern
	}
	return escapedPair.ReplaceAllStringFunc(pattern, func(pair string) string {
		if next := rune(pair[1]); next < utf8.RuneSelf && (unicode.IsLetter(next) || unicode.IsDigit(next)) {
			return `\` + pair
		}
		return pair
	})
}
