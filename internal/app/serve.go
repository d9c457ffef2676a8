package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"steward/internal/loop"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/store"
)

// promptSlots are the places on a worker that heavy runs can never fill, so that a draw does not wait behind purges.
const promptSlots = 16

// CheckQueue fails if the queue can never work. One that is merely down is waited for.
func (a *App) CheckQueue(ctx context.Context) error {
	err := a.Queue.Check(ctx)
	if err != nil && !problem.Lasting(err) {
		slog.Warn("runs will wait until the queue is back", "error", err)
		return nil
	}
	return err
}

// Serve does a server's background work until ctx ends. Every server recovers
// abandoned runs; a worker also takes runs, fires schedules, consumes inboxes and sends notifications.
func (a *App) Serve(ctx context.Context, worker bool) error {
	group, ctx := errgroup.WithContext(ctx)
	background := func(work func()) {
		group.Go(func() error {
			work()
			return nil
		})
	}
	if strays, err := a.Store.StrayBindings(ctx, a.Runs.Targets.Bindings()); err == nil {
		for _, b := range strays {
			slog.Warn("leaving some work alone", "reason", a.Runs.Targets.Serve(b))
		}
	}
	background(func() { loop.Every(ctx, 500*time.Millisecond, "recover runs", a.Runs.Sweep) })
	if !worker {
		return group.Wait()
	}

	self := store.Worker{ID: store.NewID(), Name: a.Runs.Worker, Version: Version(), StartedAt: store.Now()}
	background(func() {
		loop.Every(ctx, store.WorkerSilence/3, "report that this worker is alive", func(ctx context.Context) error { return a.Store.SeeWorker(ctx, self) })
		_ = a.Store.ForgetWorker(context.WithoutCancel(ctx), self.ID) // otherwise it lapses
	})
	group.Go(func() error {
		return a.Queue.Serve(ctx, promptSlots+a.Runs.HeavyLimit*len(a.Runs.Targets), a.Runs.Execute)
	})
	clock := schedule.Clock{Service: a.Jobs, Lotteries: a.Lotteries}
	background(func() {
		loop.Paced(ctx, "fire schedules", func(ctx context.Context) (time.Duration, error) { return clock.Tick(ctx, time.Now()) })
	})
	background(func() { a.Inboxes.Consume(ctx, self.ID) })
	for _, hook := range a.Hooks.Hooks {
		background(func() {
			loop.Every(ctx, 500*time.Millisecond, "notify "+hook.Name, func(ctx context.Context) error { return a.Hooks.Deliver(ctx, hook.Name) })
		})
	}
	background(func() {
		loop.Every(ctx, time.Hour, "prune the history", func(ctx context.Context) error {
			return a.Store.Prune(ctx, time.Now(), time.Duration(a.Settings.KeepDays)*24*time.Hour)
		})
	})
	return group.Wait()
}

// ServeWeb is Serve beside a web server, which is given a few seconds to finish its requests at the end.
func (a *App) ServeWeb(ctx context.Context, worker bool, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.Serve(ctx, worker) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	return group.Wait()
}
