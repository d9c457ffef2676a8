package lottery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"steward/internal/loop"
	"steward/internal/runner"
	"steward/internal/store"
)

type drawCheckpoint struct {
	// Notified is set once people have been told that the draw is waiting.
	Notified bool `json:"notified"`
}

var errWaived = errors.New("a person has said not to wait")

// A waiter shows what a draw is waiting for, tells people if that lasts, and ends the wait if one of them says so.
type waiter struct {
	lotteries *Service
	attempt   *runner.Attempt
	lottery   store.Lottery
	state     drawCheckpoint
	reason    atomic.Pointer[string]
}

// await calls a function that returns once some entries are in.
func (w *waiter) await(ctx context.Context, entries func(ctx context.Context, l store.Lottery, waitingFor func(string)) error) error {
	waiting, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { stop(w.watch(waiting)) })
	err := entries(waiting, w.lottery, func(reason string) { w.reason.Store(&reason) })
	stop(nil)
	watcher.Wait()
	if err != nil && waiting.Err() != nil && !errors.Is(context.Cause(waiting), context.Canceled) {
		err = context.Cause(waiting)
	}
	if errors.Is(err, errWaived) {
		w.attempt.Note(ctx, "Going ahead without waiting for %s.", *w.reason.Load())
		err = nil
	}
	if w.reason.Swap(nil) == nil && w.lottery.WaitingFor == "" {
		return err
	}
	w.attempt.Waiting("")
	return errors.Join(err, w.lotteries.Store.SetWaitingFor(context.WithoutCancel(ctx), w.lottery.ID, ""))
}

// watch returns why the wait must end.
func (w *waiter) watch(ctx context.Context) error {
	for loop.Sleep(ctx, 200*time.Millisecond) == nil {
		reason := w.reason.Load()
		if reason == nil {
			continue
		}
		if err := w.show(ctx, *reason); err != nil {
			return err
		}
	}
	return nil
}

func (w *waiter) show(ctx context.Context, reason string) error {
	db, run := w.lotteries.Store, w.attempt.Run
	l, err := db.Lottery(ctx, w.lottery.ID)
	if err != nil {
		return err
	}
	if l.WaivedRun == run.ID {
		return errWaived
	}
	w.attempt.Waiting("Waiting for " + reason + ".")
	if l.WaitingFor != store.Text(reason) {
		return db.SetWaitingFor(ctx, l.ID, reason)
	}
	if w.state.Notified || time.Since(run.StartedAt.Time) < cmp.Or(w.lotteries.Patience, time.Minute) {
		return nil
	}
	w.state.Notified = true
	return w.attempt.Save(ctx, runner.Step{Checkpoint: w.state, Write: func(ctx context.Context) error {
		text := fmt.Sprintf("%s is waiting for %s. It draws by itself once they are in; on the lottery's page, a person can draw without them.", run.Title, reason)
		return w.lotteries.Runs.Alert(ctx, run, "draw.waiting", text)
	}})
}
