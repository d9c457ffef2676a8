package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/loop"
	"steward/internal/redisops"
	"steward/internal/store"
)

// The reasons, other than its own process stopping, why an attempt's context ends.
var (
	errAsked     = errors.New("the run was asked to stop")
	errLeaseLost = errors.New("the run's lease lapsed")
)

// Halt is the error with which a kind pauses its run for an admin to decide.
type Halt struct {
	By     store.Halt
	Reason string
	Needs  *int64 // the allowance that would let it go on; nil if approving cannot help
}

func (h *Halt) Error() string { return h.Reason }

// Attempt is one process's turn at a run. Its methods are safe for concurrent use.
type Attempt struct {
	// Run is the run as it was when the attempt began.
	Run store.Run

	service *Service
	stop    context.CancelCauseFunc

	mu         sync.Mutex
	deadline   time.Time // of the lease, on the monotonic clock
	progress   store.Progress
	pace       pace
	waitingFor string
}

// pace is the first progress reported, from which the time left is worked out.
type pace struct {
	at       time.Time
	fraction float64
}

// Client connects to the run's target.
func (a *Attempt) Client(ctx context.Context) (*redisops.Client, error) {
	return a.service.Targets.Client(ctx, a.Run.Binding)
}

// Starter is whoever started the run. Their rights were checked then.
func (a *Attempt) Starter() access.Actor {
	return access.Actor{Name: a.Run.Actor, Role: access.Admin, Origin: a.Run.Origin}
}

// Protected returns the --protect globs of the process that made the run and of this one.
func (a *Attempt) Protected() []keyname.Name { return slices.Concat(a.Run.Protect, a.service.Protect) }

// Held fails once the lease may have passed to another process. Call it before each write to the target.
func (a *Attempt) Held() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().After(a.deadline) {
		a.stop(errLeaseLost)
		return errLeaseLost
	}
	return nil
}

// Proceed is Held that also fails when the attempt should stop at the next good point.
func (a *Attempt) Proceed(ctx context.Context) error {
	if err := a.Held(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Report says how far the work is, from 0 to 1, in a sentence that names no key or entrant. It costs no I/O.
func (a *Attempt) Report(fraction float64, format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, fraction := time.Now(), min(max(fraction, 0), 1)
	if a.pace.at.IsZero() || fraction < a.pace.fraction {
		a.pace = pace{now, fraction}
	}
	a.progress = store.Progress{Fraction: max(a.progress.Fraction, fraction), Status: fmt.Sprintf(format, args...)}
	if spent, gained := now.Sub(a.pace.at), fraction-a.pace.fraction; spent > time.Second && gained > 1e-6 {
		a.progress.EndsAt = store.At(now.Add(time.Duration(float64(spent) * (1 - fraction) / gained)))
	}
}

// Note adds a line to the run's timeline. Losing one does not harm the run.
func (a *Attempt) Note(ctx context.Context, format string, args ...any) {
	if err := a.service.Store.Log(context.WithoutCancel(ctx), a.Run.ID, fmt.Sprintf(format, args...)); err != nil {
		slog.Warn("cannot write to a run's timeline", "run", a.Run.ID, "error", err)
	}
}

// Step is what one checkpoint stores, all or nothing.
type Step struct {
	Checkpoint any // comes back as Run.Checkpoint in the next attempt; nil keeps the last one
	Result     any // the outcome so far; nil keeps the last one
	// Write stores whatever else belongs to the step, in the same transaction.
	Write func(ctx context.Context) error
	// Final marks a step that cannot be taken back. It fails if the run
	// has been asked to stop, and after it the run can no longer be asked to.
	Final bool
}

// Save commits a step, unless another attempt has taken the run. It works after ctx has ended.
func (a *Attempt) Save(ctx context.Context, step Step) (err error) {
	renewal := store.Renewal{Commit: step.Final}
	if step.Checkpoint != nil {
		if renewal.Checkpoint, err = store.NewDoc(step.Checkpoint); err != nil {
			return err
		}
	}
	if step.Result != nil {
		if renewal.Result, err = store.NewDoc(step.Result); err != nil {
			return err
		}
	}
	if err := a.renew(ctx, renewal, step.Write); err != nil || a.service.Saved == nil {
		return err
	}
	return a.service.Saved(a.Run)
}

// renew extends the lease, fenced by the attempt's number, and learns whether the run has been asked to stop.
func (a *Attempt) renew(ctx context.Context, renewal store.Renewal, write func(context.Context) error) error {
	renewal.Lease, renewal.Progress = a.service.Lease, a.reported()
	var start time.Time
	err := a.service.Store.Tx(ctx, func(ctx context.Context) error {
		start = time.Now()
		request, held, err := a.service.Store.Renew(ctx, a.Run.ID, a.Run.Attempt, renewal)
		switch {
		case err != nil:
			return err
		case !held:
			a.stop(errLeaseLost)
			return errLeaseLost
		case request != "":
			if a.stop(errAsked); renewal.Commit {
				return errAsked
			}
		}
		if write == nil {
			return nil
		}
		return write(ctx)
	})
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.deadline = start.Add(a.service.Lease)
	}
	return err
}

// Waiting shows, in place of the progress, why the work stands still. An empty reason ends that.
func (a *Attempt) Waiting(reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waitingFor = reason
}

// reported is the progress to show while the attempt lasts.
func (a *Attempt) reported() store.Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waitingFor != "" {
		return store.Progress{Fraction: a.progress.Fraction, Status: a.waitingFor}
	}
	return a.progress
}

// achieved is the progress to keep once it has ended.
func (a *Attempt) achieved() store.Progress {
	a.Waiting("")
	return a.reported()
}

// heartbeat is how often progress is shown and a pause or cancel is noticed.
const heartbeat = 400 * time.Millisecond

// keep renews the lease until ctx ends.
func (a *Attempt) keep(ctx context.Context) {
	for loop.Sleep(ctx, min(heartbeat, a.service.Lease/4)) == nil {
		if err := a.renew(ctx, store.Renewal{}, nil); errors.Is(err, errLeaseLost) || a.Held() != nil {
			return
		}
	}
}
