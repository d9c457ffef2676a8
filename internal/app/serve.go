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
	"steward/internal/runner"
	"steward/internal/store"
)

// The places on a worker. Heavy runs have their own on top, so no other run waits behind them.
const (
	lightPlaces  = 16
	promptPlaces = 64
)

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
	if strays, err := a.Runs.StrayBindings(ctx); err == nil {
		for _, b := range strays {
			slog.Warn("leaving some work alone", "reason", a.Runs.Targets.CheckBinding(b))
		}
	}
	if err := a.Hooks.SettleSecrets(ctx); err != nil {
		slog.Warn("cannot give the hooks their secrets yet", "error", err)
	}
	background(func() { loop.Every(ctx, 2*time.Second, "tidy the database", a.Tidy) })
	for _, chore := range a.Chores(worker) {
		background(func() { loop.Every(ctx, chore.Pause, chore.What, chore.Do) })
	}
	if !worker { // only workers deliver runs again, so the queue does not grow while there is none
		loop.Every(ctx, 500*time.Millisecond, "recover runs", a.Worker.Reap)
		return group.Wait()
	}
	background(func() { loop.Every(ctx, 500*time.Millisecond, "recover runs", a.Worker.Sweep) })

	self := store.Worker{ID: store.NewID(), Name: a.Worker.Name, Version: Version(), StartedAt: store.Now()}
	background(func() {
		loop.Every(ctx, store.WorkerSilence/3, "report that this worker is alive", func(ctx context.Context) error { return a.Store.SeeWorker(ctx, self) })
		_ = a.Store.ForgetWorker(context.WithoutCancel(ctx), self.ID) // otherwise it lapses
	})
	group.Go(func() error {
		return a.Queue.Serve(ctx, runner.Ordinary, lightPlaces+a.Runs.HeavyLimit*len(a.Runs.Targets), a.Worker.Work)
	})
	group.Go(func() error { return a.Queue.Serve(ctx, runner.Prompt, promptPlaces, a.Worker.Work) })
	background(func() { loop.Every(ctx, 3*time.Second, "check whether the database was restored", a.Runs.RecheckHome) })
	background(func() { a.keepTime(ctx) })
	background(func() { a.Inboxes.Consume(ctx, self.ID) })
	for _, hook := range a.Hooks.Hooks {
		background(func() {
			loop.Every(ctx, 500*time.Millisecond, "notify "+hook.Name, func(ctx context.Context) error { return a.Hooks.Deliver(ctx, hook.Name) })
		})
	}
	background(func() { loop.Every(ctx, time.Minute, "mark resolved failures", a.Store.MarkResolved) })
	background(func() { loop.Every(ctx, 10*time.Minute, "prune the history", a.Prune) })
	return group.Wait()
}

// Prune removes what has expired, unless some process has done so within the hour.
func (a *App) Prune(ctx context.Context) error {
	if due, err := a.Store.Lease(ctx, "prune", store.NewID(), time.Hour); !due {
		return err
	}
	if err := a.Store.Prune(ctx, time.Now(), time.Duration(a.Settings.KeepDays)*24*time.Hour); err != nil {
		return err
	}
	return a.Tidy(ctx)
}

// keepTime fires schedules and timed draws until ctx ends.
func (a *App) keepTime(ctx context.Context) {
	loop.Paced(ctx, "fire schedules", func(ctx context.Context) (time.Duration, error) { return a.Clock.Tick(ctx, time.Now()) })
}

// Tidy completes erasures, and gives the disk the space that is no longer used.
func (a *App) Tidy(ctx context.Context) error {
	return errors.Join(a.Features.Tidy(ctx), a.Store.Shrink(ctx))
}

// A Site is a web server, and where it listens.
type Site struct {
	Listener net.Listener
	Handler  http.Handler
}

// ServeWeb is Serve beside web servers.
func (a *App) ServeWeb(ctx context.Context, worker bool, sites ...Site) error {
	if err := a.ShareGuarded(ctx); err != nil { // a full disk must not keep the pages from saying so
		slog.Warn("cannot store which targets need a second admin", "error", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.Serve(ctx, worker) })
	for _, site := range sites {
		server := &http.Server{Handler: site.Handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute}
		group.Go(func() error {
			if err := server.Serve(site.Listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error { return stopAtEnd(ctx, server) })
	}
	return group.Wait()
}

// stopAtEnd gives a server a few seconds to finish its requests once ctx has ended.
func stopAtEnd(ctx context.Context, server *http.Server) error {
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
