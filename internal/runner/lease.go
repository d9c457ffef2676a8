package runner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/store"
)

// The reasons, other than its own process stopping, why an attempt's context ends.
var (
	errAsked     = errors.New("the run was asked to stop")
	errLeaseLost = errors.New("the run's lease lapsed")
	errTimedOut  = errors.New("the run's timeout has passed")
)

// Halt is the error with which a kind pauses its run for an admin to decide.
type Halt struct {
	By     store.Halt
	Reason message.Message
	Needs  *int64 // the allowance that would let it go on; nil if approving cannot help
}

func (h *Halt) Error() string { return h.Reason.String() }

// Lease is an attempt's hold on its run, and its way to report. Its methods are safe for concurrent use.
type Lease struct {
	// Run is the run as it was when the attempt began.
	Run store.Run

	worker *Worker
	stop   context.CancelCauseFunc

	mu         sync.Mutex
	deadline   time.Time // of the lease, on the monotonic clock
	progress   store.Progress
	pace       pace
	waitingFor message.Message
}

// pace is the first progress reported, from which the time left is worked out.
type pace struct {
	at       time.Time
	fraction float64
}

// Client connects to the run's target.
func (l *Lease) Client(ctx context.Context) (*redisops.Client, error) {
	return l.worker.Targets.Client(ctx, l.Run.Binding)
}

// Starter is whoever started the run. Their rights were checked then.
func (l *Lease) Starter() access.Actor {
	return access.Actor{Name: l.Run.Actor, Role: access.Admin, Origin: l.Run.Origin, Makers: l.Run.AskedBy}
}

// Protected returns the --protect globs of the process that made the run and of this one.
func (l *Lease) Protected() []keyname.Name { return slices.Concat(l.Run.Protect, l.worker.Protect) }

// Alert notifies people of something about the run. Call it in a Step's Write, so that they hear of it once.
func (l *Lease) Alert(tx store.Tx, event string, text message.Message) error {
	return l.worker.notifier.Alert(tx, l.Run, event, text)
}

// CheckLease fails once the lease may have passed to another process. Call it before each write to the target.
func (l *Lease) CheckLease() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.deadline) {
		l.stop(errLeaseLost)
		return errLeaseLost
	}
	return nil
}

// Proceed is CheckLease that also fails when the attempt should stop at the next good point.
func (l *Lease) Proceed(ctx context.Context) error {
	if err := l.CheckLease(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Report says how far the work is, from 0 to 1, in a sentence that names no key or entrant. It costs no I/O.
func (l *Lease) Report(fraction float64, id message.Message, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, fraction := time.Now(), min(max(fraction, 0), 1)
	if l.pace.at.IsZero() || fraction < l.pace.fraction {
		l.pace = pace{now, fraction}
	}
	l.progress = store.Progress{Fraction: max(l.progress.Fraction, fraction), Status: message.New(id, args...)}
	if spent, gained := now.Sub(l.pace.at), fraction-l.pace.fraction; spent > time.Second && gained > 1e-6 {
		l.progress.EndsAt = store.At(now.Add(time.Duration(float64(spent) * (1 - fraction) / gained)))
	}
}

// Note adds a line to the run's timeline. Losing one does not harm the run.
func (l *Lease) Note(ctx context.Context, id message.Message, args ...any) {
	if err := l.worker.store.Log(context.WithoutCancel(ctx), l.Run.ID, message.New(id, args...)); err != nil {
		slog.Warn("cannot write to a run's timeline", "run", l.Run.ID, "error", err)
	}
}

// renew extends the lease, fenced by the attempt's number, and learns whether the run has been asked to stop.
func (l *Lease) renew(ctx context.Context, renewal store.Renewal, write func(store.Tx) error) error {
	renewal.Lease, renewal.Progress = l.worker.Lease, l.reported()
	var start time.Time
	err := l.worker.store.Tx(ctx, func(tx store.Tx) error {
		start = time.Now()
		request, held, err := l.worker.store.Renew(tx, l.Run.ID, l.Run.Attempt, renewal)
		switch {
		case err != nil:
			return err
		case !held:
			l.stop(errLeaseLost)
			return errLeaseLost
		case request != "":
			l.stop(errAsked)
			if renewal.Commit {
				return errAsked
			}
		}
		f, err := l.worker.store.FreezeOn(tx, l.Run)
		if f != nil {
			l.stop(&Halt{By: store.ByFreeze, Reason: frozenUntil(*f)})
		}
		if err != nil || write == nil {
			return err
		}
		return write(tx)
	})
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.deadline = start.Add(l.worker.Lease)
	}
	return err
}

// Waiting shows, in place of the progress, why the work stands still. An empty reason ends that.
func (l *Lease) Waiting(reason message.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waitingFor = reason
}

// reported is the progress to show while the attempt lasts.
func (l *Lease) reported() store.Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waitingFor != "" {
		return store.Progress{Fraction: l.progress.Fraction, Status: l.waitingFor}
	}
	return l.progress
}

// achieved is the progress to keep once it has ended.
func (l *Lease) achieved() store.Progress {
	l.Waiting("")
	return l.reported()
}

// heartbeat is how often progress is shown and a pause or cancel is noticed.
const heartbeat = 400 * time.Millisecond

// keep renews the lease until ctx ends.
func (l *Lease) keep(ctx context.Context) {
	for loop.Sleep(ctx, min(heartbeat, l.worker.Lease/4)) == nil {
		if err := l.renew(ctx, store.Renewal{}, nil); errors.Is(err, errLeaseLost) || l.CheckLease() != nil {
			return
		}
	}
}
