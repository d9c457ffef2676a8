package analyze

import (
	"regexp"
	"slices"
	"strings"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/store"
)

// A pattern can match more than its family. So a family is offered for a change only where the analysis has seen all that its pattern matches.

// A Relative is a family that is too small to be listed, and that a listed one's pattern matches.
type Relative struct {
	Pattern keyname.Name `json:"pattern"`
	Example keyname.Name `json:"example"`
}

// mostRelatives is how many a result keeps. With as many, it may lack some.
const mostRelatives = 3000

// findRelatives keeps those of the families left off the list that a listed pattern would take with it.
func (r *Result) findRelatives(unlisted []Group) {
	var patterns []string
	for _, g := range r.Groups {
		if !glob.Compile(string(g.Pattern)).Unbounded() {
			patterns = append(patterns, string(g.Pattern))
		}
	}
	listed := glob.NewSet(patterns...)
	for _, g := range unlisted {
		if len(r.Relatives) < mostRelatives && listed.Match(string(g.Example)) {
			r.Relatives = append(r.Relatives, Relative{g.Pattern, g.Example})
		}
	}
}

// WhyNotOffered says why a family's pattern is no safe way to choose its keys, or nothing if it is.
func WhyNotOffered(a Analysis, g Group) message.Message {
	switch {
	case a.State != store.Succeeded:
		return "analyze.not_yet"
	case glob.Compile(string(g.Pattern)).Unbounded():
		return "analyze.no_words"
	case !slices.ContainsFunc(a.Params.choice().Patterns, func(filter keyname.Name) bool { return covers(filter, g.Pattern) }):
		return "analyze.wider"
	case len(a.Result.Relatives) == mostRelatives:
		return "analyze.crowded"
	}
	return ""
}

// covers reports whether a filter matches every name of a family's pattern, whatever stands for its wildcards.
func covers(filter, family keyname.Name) bool {
	literals, matcher := glob.Compile(string(family)).Literals(), glob.Compile(string(filter))
	return matcher.Match(strings.Join(literals, "")) && matcher.Match(strings.Join(literals, strings.Repeat(wild, 300)))
}

// Choice returns a family's pattern, with the other families that this would match as excludes: user:* must not take user:*:cart.
func (r Result) Choice(g Group) keyspace.Choice {
	own := numbered(g.Pattern)
	choice, pattern := keyspace.Choice{Patterns: []keyname.Name{own}}, glob.Compile(string(own))
	others := slices.Clone(r.Relatives)
	for _, other := range r.Groups {
		others = append(others, Relative{other.Pattern, other.Example})
	}
	for _, other := range others {
		if other.Pattern == g.Pattern || !pattern.Match(string(other.Example)) {
			continue
		}
		if exclude := numbered(other.Pattern); !glob.Compile(string(exclude)).Match(string(g.Example)) {
			choice.Excludes = append(choice.Excludes, keyname.Name(edgeSpace.ReplaceAllString(string(exclude), `\$0`)))
		}
	}
	return choice
}

var (
	edgeSpace = regexp.MustCompile(`^[\s\pZ]|[\s\pZ]$`)
	// A wildcard that follows a word directly stands for a number, as in user17.
	numberAfterWord = regexp.MustCompile(`([\pL\pM])\*`)
)

// numbered narrows db*:* so that it cannot match dbadmin:1.
func numbered(pattern keyname.Name) keyname.Name {
	return keyname.Name(numberAfterWord.ReplaceAllString(string(pattern), "$1[0-9]*"))
}
