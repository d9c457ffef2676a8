// Package access says who is acting and what each role may do.
package access

import (
	"slices"

	"steward/internal/message"
	"steward/internal/problem"
)

// Role is what an account or token is for.
type Role string

// The roles.
const (
	Admin     Role = "admin"
	Marketing Role = "marketing"
	Viewer    Role = "viewer"
)

var roleNames = map[Role]message.Message{Admin: "account.admin", Marketing: "account.marketing", Viewer: "account.viewer"}

// Says implements message.Speaker.
func (r Role) Says() message.Message { return roleNames[r] }

// Right is the set of roles that may do something.
type Right []Role

// The rights.
var (
	Anyone    = Right{Admin, Marketing, Viewer}
	Watch     = Right{Admin, Viewer}    // see the states and counts of every kind of work
	Lotteries = Right{Admin, Marketing} // run lotteries and see their entrants
	Manage    = Right{Admin}            // everything else
)

// Origin is the way by which a request came.
type Origin string

// The origins.
const (
	Web      Origin = "web"
	API      Origin = "api"
	Terminal Origin = "terminal"
	Schedule Origin = "schedule"
	Event    Origin = "event"
)

var originNames = map[Origin]message.Message{Web: "account.via_web", API: "account.via_api", Terminal: "account.via_terminal", Schedule: "account.via_schedule", Event: "account.via_event"}

// Says implements message.Speaker.
func (o Origin) Says() message.Message { return originNames[o] }

// Actor is a person, a token or a part of Steward.
type Actor struct {
	Name   string
	Role   Role
	Origin Origin
	// Place is the network address that they act from, if they come by one.
	Place string
	// Makers could act as them, having made their account or token.
	Makers People
	// A token with Scopes has no role. TokenID is then set too.
	Scopes  []Scope
	TokenID string
	// Saw, if set, makes the action depend on its object still having one of these revisions.
	Saw []Revision
}

// Can reports whether the actor has the right.
func (a Actor) Can(right Right) bool { return slices.Contains(right, a.Role) }

// Need returns a Forbidden error unless the actor has the right.
func (a Actor) Need(right Right) error {
	if a.Can(right) {
		return nil
	}
	if a.Role == "" {
		return ErrOutOfScope
	}
	return problem.New(problem.Forbidden, "account.forbidden", a.Role)
}
