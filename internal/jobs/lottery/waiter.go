package lottery

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"steward/internal/inbox"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/store"
)

type drawCheckpoint struct {
	// Notified is set once people have been told that the draw is waiting.
	Notified bool `json:"notified"`
	// InboxesRead are the ids of the inboxes whose entries are in, while it waits for others after the lottery's time.
	InboxesRead []string `json:"inboxes_read,omitempty"`
}

var errWaived = errors.New("a person has said not to wait")

// A waiter shows what a draw is waiting for, tells people if that lasts, and ends the wait if one of them says so.
type waiter struct {
	lotteries *Service
	attempt   *drawAttempt
	lottery   store.Lottery
	reason    atomic.Pointer[message.Message]

	mu    sync.Mutex
	state drawCheckpoint
}

func (w *waiter) waitingFor(reason message.Message) { w.reason.Store(&reason) }

// inboxes returns once the joins that were pushed in time are in.
func (w *waiter) inboxes(ctx context.Context) error {
	return w.lotteries.Inboxes.Meet(ctx, inbox.Deadline{
		Type: joinEventType, ID: w.lottery.ID, Name: w.lottery.Name, Met: w.attempt.Checkpoint.InboxesRead, WaitingFor: w.waitingFor,
		Passed: func(ctx context.Context, inboxIDs []string) error {
			if CheckTakesEntries(w.lottery) == nil { // a draw by hand may yet be called off, so nothing is late until it closes the entries
				return nil
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.state.InboxesRead = inboxIDs
			return w.attempt.Save(ctx, drawStep{Checkpoint: &w.state})
		},
	})
}

// imports returns once the files that were accepted in time are in.
func (w *waiter) imports(ctx context.Context) error {
	for {
		missing, err := w.lotteries.MissingImports(ctx, w.lottery, w.attempt.Run)
		if err != nil || len(missing) == 0 {
			return err
		}
		w.waitingFor(describeMissing(missing))
		if err := loop.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// await calls a function that returns once some entries are in.
func (w *waiter) await(ctx context.Context, entries func(ctx context.Context) error) error {
	waiting, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { stop(w.watch(waiting)) })
	err := entries(waiting)
	stop(nil)
	watcher.Wait()
	if err != nil && waiting.Err() != nil && !errors.Is(context.Cause(waiting), context.Canceled) {
		err = context.Cause(waiting)
	}
	if errors.Is(err, errWaived) {
		w.attempt.Note(ctx, "lottery.stopped_waiting", *w.reason.Load())
		err = nil
	}
	if w.reason.Swap(nil) == nil && w.lottery.WaitingFor == "" {
		return err
	}
	w.attempt.Waiting("")
	return errors.Join(err, w.lotteries.db.SetWaitingFor(context.WithoutCancel(ctx), w.lottery.ID, ""))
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

func (w *waiter) show(ctx context.Context, reason message.Message) error {
	db, run := w.lotteries.db, w.attempt.Run
	l, err := db.Lottery(ctx, w.lottery.ID)
	if err != nil {
		return err
	}
	if l.WaivedRun == run.ID && !isBeaconWait(reason) {
		return errWaived
	}
	w.attempt.Waiting(message.New("lottery.waiting_for", reason))
	if l.WaitingFor != reason {
		return db.SetWaitingFor(ctx, l.ID, reason)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state.Notified || time.Since(run.StartedAt.Time) < cmp.Or(w.lotteries.Patience, time.Minute) {
		return nil
	}
	w.state.Notified = true
	return w.attempt.Save(ctx, drawStep{Checkpoint: &w.state, Write: func(tx store.Tx) error {
		text := message.New("lottery.notice_waiting", run.Title, reason)
		if isBeaconWait(reason) {
			text = message.New("lottery.notice_beacon", run.Title, reason)
		}
		return w.attempt.Alert(tx, "draw.waiting", text)
	}})
}
