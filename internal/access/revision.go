package access

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"steward/internal/problem"
)

// A Revision stands for one state of the settings of a job, a lottery, an index, an inbox or a hook.
// A page carries it in its forms, and the API gives it as the ETag.
type Revision string

// NewRevision sums up a thing's id and settings.
func NewRevision(id string, settings ...any) Revision {
	encoded, _ := json.Marshal(settings) // they are plain data
	sum := sha256.Sum256(append(encoded, id...))
	return Revision(hex.EncodeToString(sum[:10]))
}

// ErrStale refuses a decision that was made on another revision.
var ErrStale = problem.New(problem.Stale, "common.stale")

// CheckRevision refuses an actor who has named revisions, of which none is the current one.
// Call it in the transaction that acts, with the thing locked.
func (a Actor) CheckRevision(current Revision) error {
	if len(a.Saw) > 0 && !slices.Contains(a.Saw, current) {
		return ErrStale
	}
	return nil
}

// Unconditional returns the actor without their revisions, for the changes to other things that follow from theirs.
func (a Actor) Unconditional() Actor {
	a.Saw = nil
	return a
}
