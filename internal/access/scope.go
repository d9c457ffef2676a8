package access

import (
	"regexp"
	"slices"
	"strings"

	"steward/internal/problem"
	"steward/internal/words"
)

// A Scope allows one action on one thing, or on all things of its sort.
type Scope struct {
	Action string `json:"action"`
	// Name is the thing's, or "*". ID is set if there was such a thing when the token was made, and then only that one is meant.
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
}

// The actions that a scope can allow.
const (
	Search = "search"
	Tag    = "tag"
	Join   = "join"
	RunJob = "run"
)

// ErrOutOfScope refuses a token whatever its scopes do not allow.
var ErrOutOfScope = problem.New(problem.Forbidden, "account.out_of_scope")

// nextScope finds where a second scope begins on one line. A name may itself hold commas and spaces.
var nextScope = regexp.MustCompile(`(?i)[,，;]\s*((?:search|tag|join|run):)`)

// SplitScopes parts those that were written as a list.
func SplitScopes(given []string) []string {
	return strings.Split(nextScope.ReplaceAllString(strings.Join(given, "\n"), "\n$1"), "\n")
}

// ParseScope reads one such as search:products.
func ParseScope(text string) (Scope, error) {
	action, name, _ := strings.Cut(text, ":")
	scope := Scope{Action: strings.ToLower(strings.TrimSpace(action)), Name: name}
	if !slices.Contains([]string{Search, Tag, Join, RunJob}, scope.Action) || words.Name(&scope.Name) != nil {
		return scope, problem.Field("scope", "account.bad_scope", text)
	}
	return scope, nil
}

func (s Scope) String() string { return s.Action + ":" + s.Name }

// Covers reports whether the scope is for a thing.
func (s Scope) Covers(id, name string) bool {
	if s.ID != "" {
		return s.ID == id
	}
	return s.Name == "*" || s.Name == name
}
