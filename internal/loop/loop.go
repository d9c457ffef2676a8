// Package loop holds the waiting and pacing that background work shares.
package loop

import (
	"context"
	"log/slog"
	"time"
)

// Sleep waits for d, or returns the reason why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// Every calls step now and after each pause, until ctx ends. A failure is
// logged when it first appears, and never ends the loop.
func Every(ctx context.Context, pause time.Duration, what string, step func(context.Context) error) {
	Paced(ctx, what, func(ctx context.Context) (time.Duration, error) { return pause, step(ctx) })
}

// Paced is Every for a step that chooses its next pause.
func Paced(ctx context.Context, what string, step func(context.Context) (time.Duration, error)) {
	logged := ""
	for {
		pause, err := step(ctx)
		if err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			slog.Warn("cannot "+what, "error", err)
		}
		if Sleep(ctx, pause) != nil {
			return
		}
	}
}

// Backoff is the wait after that many failures in a row: a quarter of a second, doubling up to most.
func Backoff(failures int, most time.Duration) time.Duration {
	return min(125*time.Millisecond<<min(failures, 20), most)
}
