package glob

import (
	"slices"
	"strings"
)

// Set matches a name against many patterns at about the cost of a few. Each
// pattern is filed under its rarest literal, and tried only on names that hold it.
type Set struct {
	all      []Pattern
	always   []Pattern // tried on every name
	leading  anchors   // by a literal that starts the name
	floating anchors   // by a literal anywhere in it
}

// anchors files patterns under literals.
type anchors struct {
	patterns map[string][]Pattern
	lengths  []int
	starts   [256]bool
}

// fewPatterns is how many are quicker to try in turn than to look up.
const fewPatterns = 4

// NewSet compiles the globs.
func NewSet(globs ...string) *Set {
	s := &Set{all: make([]Pattern, len(globs))}
	uses := map[string]int{}
	for i, source := range globs {
		s.all[i] = Compile(source)
		for _, part := range s.all[i].parts {
			uses[part.literal]++
		}
	}
	if len(globs) <= fewPatterns {
		s.always = s.all
		return s
	}
	for _, p := range s.all {
		rarest := -1
		for i, part := range p.parts {
			if part.literal != "" && (rarest < 0 || uses[part.literal] < uses[p.parts[rarest].literal]) {
				rarest = i
			}
		}
		switch rarest {
		case -1:
			s.always = append(s.always, p)
		case 0:
			s.leading.add(p.parts[0].literal, p)
		default:
			s.floating.add(p.parts[rarest].literal, p)
		}
	}
	return s
}

func (a *anchors) add(literal string, p Pattern) {
	if a.patterns == nil {
		a.patterns = map[string][]Pattern{}
	}
	a.patterns[literal] = append(a.patterns[literal], p)
	a.starts[literal[0]] = true
	if !slices.Contains(a.lengths, len(literal)) {
		a.lengths = append(a.lengths, len(literal))
	}
}

// match tries the patterns whose literal stands in the name at the offset.
func (a *anchors) match(name string, at int) bool {
	if at >= len(name) || !a.starts[name[at]] {
		return false
	}
	for _, length := range a.lengths {
		if at+length <= len(name) && matchAny(a.patterns[name[at:at+length]], name) {
			return true
		}
	}
	return false
}

func matchAny(patterns []Pattern, name string) bool {
	for i := range patterns {
		if patterns[i].Match(name) {
			return true
		}
	}
	return false
}

// Match reports whether any pattern matches the name.
func (s *Set) Match(name string) bool {
	if matchAny(s.always, name) || s.leading.match(name, 0) {
		return true
	}
	if s.floating.patterns != nil {
		for at := range len(name) {
			if s.floating.match(name, at) {
				return true
			}
		}
	}
	return false
}

// Cover returns one glob that matches at least what the set does, so that the
// server can leave out most other names.
func (s *Set) Cover() string {
	if len(s.all) == 0 {
		return "*"
	}
	// Several stars can cost the server far more than they cost Match.
	if len(s.all) == 1 && strings.Count(s.all[0].source, "*") <= 2 {
		return s.all[0].source
	}
	shared := s.all[0].Prefix()
	for _, p := range s.all {
		for !strings.HasPrefix(p.Prefix(), shared) {
			shared = shared[:len(shared)-1]
		}
	}
	const widestClass = 32
	next := ""
	for _, p := range s.all {
		rest := p.Prefix()[len(shared):]
		if rest == "" || len(next) > 2*widestClass {
			return Escape(shared) + "*"
		}
		if escaped := `\` + rest[:1]; rest[0] == '\\' || !strings.Contains(next, escaped) {
			next += escaped
		}
	}
	return Escape(shared) + "[" + next + "]*"
}
