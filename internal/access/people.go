package access

import (
	"slices"
	"strings"

	"steward/internal/words"
)

// People are names, one on a line.
type People string

// With returns both lots of names, each once.
func (p People) With(others People) People {
	return People(strings.Join(slices.Compact(slices.Sorted(slices.Values(words.Lines(string(p+"\n"+others))))), "\n"))
}

// Shared returns a name that both have, or nothing.
func (p People) Shared(others People) string {
	theirs := words.Lines(string(others))
	for _, name := range words.Lines(string(p)) {
		if slices.Contains(theirs, name) {
			return name
		}
	}
	return ""
}

// Behind returns everyone who could be the person behind the actor.
func (a Actor) Behind() People {
	if a.Origin == Schedule || a.Origin == Event {
		return a.Makers
	}
	return a.Makers.With(People(a.Name))
}

// AsMaker returns the makers of an account that the actor makes. Whoever has a terminal can do anything, so their accounts start afresh.
func (a Actor) AsMaker() People {
	if a.Origin == Terminal {
		return ""
	}
	return a.Behind()
}
