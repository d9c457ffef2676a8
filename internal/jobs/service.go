package jobs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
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
	// Enqueue asks some worker to call Execute.
	Enqueue func(ctx context.Context, runID string) error
	// Changed is called in the transaction that changes a run's state.
	Changed func(ctx context.Context, run store.Run) error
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

// Request asks for a run.
type Request struct {
	Kind   string
	Params store.Doc
	// Key, if set, makes a repeated request return the first one's run.
	Key string
	// Job is the saved job that the run belongs to, if any.
	Job store.Job
	// Foreground keeps the run for a call of Attend, away from the workers.
	Foreground bool
	Late       bool

	mergeable bool
}

// Start is Submit for parameters in their own type.
func Start[P any](ctx context.Context, s *Service, by access.Actor, r Request, params P) (run store.Run, err error) {
	if r.Params, err = store.NewDoc(params); err != nil {
		return run, err
	}
	return s.Submit(ctx, by, r)
}

// Check returns the plan of a run and its parameters with their defaults, or why there can be no such run.
func (s *Service) Check(ctx context.Context, by access.Actor, kindName string, params store.Doc) (Plan, store.Doc, error) {
	kind, err := s.kind(by, kindName)
	if err != nil {
		return Plan{}, "", err
	}
	return kind.plan(ctx, by, params)
}

// Submit records a run and has it delivered. Once it returns, the run cannot be lost.
func (s *Service) Submit(ctx context.Context, by access.Actor, r Request) (store.Run, error) {
	kind, err := s.kind(by, r.Kind)
	if err != nil {
		return store.Run{}, err
	}
	if r.Key != "" {
		if first, err := s.Store.RunByKey(ctx, r.Key); !problem.Is(err, problem.NotFound) {
			return first, cmp.Or(err, sameRequest(first, r.hash()))
		}
	}
	if err := s.Targets.Serve(r.Job.Binding); err != nil {
		return store.Run{}, err
	}
	plan, params, err := kind.plan(ctx, by, r.Params)
	if err != nil {
		return store.Run{}, err
	}
	run := store.Run{
		ID: store.NewID(), Kind: r.Kind, State: store.Queued, Title: cmp.Or(r.Job.Name, plan.Title), Detail: store.Text(plan.Detail),
		Binding: plan.Binding, Protect: s.protecting(r.Job.Protect), Subject: plan.Subject, Scope: plan.Scope,
		Origin: by.Origin, Actor: by.Name, IdempotencyKey: r.Key, RequestHash: r.hash(), JobID: r.Job.ID,
		Heavy: kind.Traits().Heavy, Foreground: r.Foreground, Late: r.Late, Mergeable: r.mergeable, CreatedAt: store.Now(),
	}
	err = s.create(ctx, by, &run, params)
	return run, err
}

// protecting adds this process's --protect globs to others.
func (s *Service) protecting(others ...[]keyname.Name) []keyname.Name {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(append(others, s.Protect)...))))
}

// hash sums up a request that has a key, whatever its spacing.
func (r Request) hash() string {
	if r.Key == "" {
		return ""
	}
	text := bytes.NewBufferString(r.Kind)
	_ = json.Compact(text, []byte(r.Params)) // what is not JSON is refused elsewhere
	return fmt.Sprintf("%x", sha256.Sum256(text.Bytes()))
}

// sameRequest refuses a key that comes again with other work, which would otherwise seem to have been accepted.
func sameRequest(first store.Run, hash string) error {
	if first.RequestHash != hash {
		return problem.New(problem.Conflict, "That idempotency key was used for a different request, which became run %s.", first.ID)
	}
	return nil
}

func (s *Service) create(ctx context.Context, by access.Actor, run *store.Run, params store.Doc) error {
	return s.Store.Tx(ctx, func(ctx context.Context) error {
		now, err := s.Store.Now(ctx)
		if err != nil {
			return err
		}
		s.await(ctx, run, now, 0)
		created, err := s.Store.CreateRun(ctx, *run, params)
		if err != nil {
			return err
		}
		if !created { // a request with the same key came first
			hash := run.RequestHash
			*run, err = s.Store.RunByKey(ctx, run.IdempotencyKey)
			return cmp.Or(err, sameRequest(*run, hash))
		}
		if by.Origin == access.Schedule || by.Origin == access.Event {
			return nil
		}
		return s.Store.Audit(ctx, by, cmp.Or(run.Subject, run.ID), "Started %s run %s: %s", run.Kind, run.ID, cmp.Or(run.Detail, run.Title))
	})
}

// redeliver is how long a run may wait before it is put on the queue again.
const redeliver = 2 * time.Second

// await prepares a queued run to be taken after a delay.
func (s *Service) await(ctx context.Context, run *store.Run, now time.Time, delay time.Duration) {
	run.NotBefore, run.DeliverAt, run.LeaseUntil = store.At(now.Add(delay)), store.Time{}, store.At(now.Add(delay+s.Lease))
	if delay == 0 && !run.Foreground {
		run.DeliverAt = store.At(now.Add(redeliver))
		store.AfterCommit(ctx, func(ctx context.Context) { s.deliver(ctx, run.ID) })
	}
}

// deliver may fail: the sweep delivers the run again.
func (s *Service) deliver(ctx context.Context, runID string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := s.Enqueue(ctx, runID); err != nil {
		slog.Warn("cannot queue a run yet", "run", runID, "error", err)
	}
}
