package runner

import (
	"context"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/store"
)

// Service starts, steers and carries out runs. Pages, the API and the command line all go through it.
type Service struct {
	Store   *store.Store
	Targets Targets
	Protect []keyname.Name // this process's --protect globs
	// Worker names this process in the timelines of the runs that it takes.
	Worker string
	// Lease is how long a run stays with a process that has gone silent.
	Lease time.Duration
	// HeavyLimit is how many heavy runs may work on one target at once, across all processes.
	HeavyLimit int
	Queue      Queue
	// Changed is called in the transaction that changes a run's state.
	Changed func(ctx context.Context, run store.Run) error
	// Alert notifies people of something about a run, in the caller's transaction.
	Alert func(ctx context.Context, run store.Run, event, text string) error
	// Saved, if set, is called after each checkpoint. An error from it ends the attempt at that point.
	Saved func(run store.Run) error

	kinds []Definition
}

// Register adds kinds.
func (s *Service) Register(kinds ...Definition) { s.kinds = append(s.kinds, kinds...) }

// kind returns the named kind, if the actor may use it.
func (s *Service) kind(by access.Actor, name string) (Definition, error) {
	i := slices.IndexFunc(s.kinds, func(d Definition) bool { return d.Traits().Name == name })
	if i < 0 {
		return nil, problem.Field("kind", "There is no kind of job called %q.", name)
	}
	return s.kinds[i], by.Need(s.kinds[i].Traits().Right)
}

// system is Steward acting on what an admin set up.
var system = access.Actor{Name: "Steward", Role: access.Admin}

// System returns Steward itself as the actor behind a schedule or an event.
func System(origin access.Origin) access.Actor {
	actor := system
	actor.Origin = origin
	return actor
}
