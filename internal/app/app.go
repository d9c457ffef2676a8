// Package app wires Steward's parts together. Both programs, and the tests, start from an App.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"steward/internal/account"
	"steward/internal/inbox"
	"steward/internal/jobs"
	"steward/internal/jobs/lottery"
	"steward/internal/mail"
	"steward/internal/manifest"
	"steward/internal/monitor"
	"steward/internal/notify"
	"steward/internal/once"
	"steward/internal/queue"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
)

// version is set when a release is built.
var version string

// Version returns the release, or what Go knows of the build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "development")
	}
	return cmp.Or(version, "development")
}

// App is one process's Steward.
type App struct {
	Settings Settings
	Store    *store.Store
	Queue    *queue.Queue
	Monitor  *monitor.Monitor

	Runs     *runner.Client
	Worker   *runner.Worker
	Schedule *schedule.Service
	Clock    *schedule.Clock
	Inboxes  *inbox.Service
	Hooks    *notify.Service
	Accounts *account.Service
	Forms    *once.Service
	// Manifests exports the jobs, indexes and inboxes as a file, and applies one.
	Manifests *manifest.Service
	*jobs.Features

	outside outside
}

// Open opens the database. It connects to no Redis, so one that is down never stops a start.
func Open(ctx context.Context, settings Settings) (*App, error) {
	outside, err := readOutside(settings)
	if err != nil {
		return nil, err
	}
	db, err := openStore(ctx, settings)
	if err != nil {
		return nil, err
	}
	runQueue, err := openQueue(ctx, settings, db)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	a := assemble(settings, outside, db, runQueue)
	if err := a.adoptGuarded(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("read which targets need a second admin: %w", err), a.Close())
	}
	if err := a.Runs.NoticeRestore(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("check whether the database was restored: %w", err), a.Close())
	}
	return a, nil
}

// assemble builds each part from those before it.
func assemble(settings Settings, outside outside, db *store.Store, runQueue *queue.Queue) *App {
	accounts := account.NewService(db, outside.provider)
	metrics := monitor.New(db, runQueue.Check, accounts.Bearer)
	hooks := notify.NewService(db, outside.hooks, settings.PublicURL)
	runs := runner.NewClient(db, runQueue, hooks, metrics.Changed, runner.Config{
		Targets: outside.targets, Protect: settings.protected(), Guarded: outside.guarded, Lease: settings.Lease, HeavyLimit: settings.HeavyLimit,
	})
	saved := schedule.NewService(db, runs, hooks)
	inboxes := inbox.NewService(db, runs, hooks, metrics.Taken)
	features := jobs.New(jobs.Parts{
		Store: db, Runs: runs, Schedule: saved, Inboxes: inboxes, Databases: outside.databases, Endpoints: outside.endpoints,
		Lotteries: lottery.Parts{
			Inboxes: inboxes, Hooks: hooks, Outbox: mail.NewOutbox(db, outside.sender), Beacon: outside.beacon, SetPrefix: settings.LotteryPrefix, EntrantURL: settings.EntrantURL,
			NewTicketPool: func(name string) redisops.TicketPool { return redisops.NewTicketPool(runQueue.Scratch(), name) },
		},
	})
	runs.Kinds.Add(features.Kinds()...)
	inboxes.Accept(features.EventTypes()...)
	return &App{
		Settings: settings, Store: db, Queue: runQueue, Monitor: metrics,
		Runs: runs, Worker: runner.NewWorker(runs, processName()), Schedule: saved, Clock: schedule.NewClock(saved, features.Timers()...),
		Inboxes: inboxes, Hooks: hooks, Accounts: accounts, Forms: once.NewService(db),
		Manifests: manifest.NewService(db, runs.Kinds, saved, features.Indexes, inboxes), Features: features, outside: outside,
	}
}

func processName() string {
	host, _ := os.Hostname() // the process id alone still tells workers apart
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

// Uses returns everything that Steward does on a target.
func (a *App) Uses() []redisops.Use {
	return slices.Concat(a.Runs.Kinds.Uses(), a.Features.Uses(), inbox.Uses, []redisops.Use{redisops.QuietUse})
}

// Close releases everything.
func (a *App) Close() error { return errors.Join(a.Queue.Close(), a.outside.close(), a.Store.Close()) }
