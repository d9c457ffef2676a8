package analyze

import (
	"cmp"
	"slices"
	"strings"
)

// A Part is the families whose patterns begin alike, or one family.
type Part struct {
	Prefix    string // of their patterns
	Bytes     int64
	Keys      int64
	NoTTL     int64
	Estimated bool
	Families  int
}

// Under returns the families whose patterns have a prefix, and the parts that they fall into by what follows it, largest first.
func (r Result) Under(prefix string) (groups []Group, parts []Part) {
	for _, g := range r.Groups {
		if strings.HasPrefix(string(g.Pattern), prefix) {
			groups = append(groups, g)
		}
	}
	shared := sharedPrefix(groups)
	at := map[string]int{}
	for _, g := range groups {
		key := nextPrefix(string(g.Pattern), len(shared))
		if _, known := at[key]; !known {
			at[key] = len(parts)
			parts = append(parts, Part{Prefix: string(g.Pattern)})
		}
		part := &parts[at[key]]
		if part.Families++; part.Families > 1 {
			part.Prefix = key
		}
		part.Bytes += g.Bytes
		part.Keys += g.Keys
		part.NoTTL += g.NoTTL
		part.Estimated = part.Estimated || g.Estimated
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return groups, parts
}

// sharedPrefix returns the words with which all the patterns begin, so that a map never has just one part.
func sharedPrefix(groups []Group) (shared string) {
	for len(groups) > 1 {
		longer := nextPrefix(string(groups[0].Pattern), len(shared))
		if longer == shared || slices.ContainsFunc(groups, func(g Group) bool { return nextPrefix(string(g.Pattern), len(shared)) != longer }) {
			break
		}
		shared = longer
	}
	return shared
}

// nextPrefix returns a pattern up to the end of the first word and separator after a position.
func nextPrefix(pattern string, from int) string {
	inWord := func(c byte) bool { return c == '*' || !isSeparator(c) }
	end := from
	for end < len(pattern) && inWord(pattern[end]) {
		end++
	}
	for end < len(pattern) && !inWord(pattern[end]) {
		end++
	}
	return pattern[:end]
}
