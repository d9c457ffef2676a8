// Package app wires Steward's parts together. Both programs, and the tests, start from an App.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"steward/internal/account"
	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyspace"
	"steward/internal/monitor"
	"steward/internal/notify"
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

	Runs      *runner.Service
	Jobs      *schedule.Service
	Lotteries *lottery.Service
	Indexes   *tagindex.Service
	Inboxes   *inbox.Service
	Hooks     *notify.Service
	Accounts  *account.Service

	Purge purge.Kind
}

// Open opens the database. It connects to no Redis, so one that is down never stops a start.
func Open(ctx context.Context, settings Settings) (*App, error) {
	host, _ := os.Hostname()
	a := &App{Settings: settings}
	a.Runs = &runner.Service{Protect: settings.protected(), Worker: fmt.Sprintf("%s:%d", host, os.Getpid()), Lease: settings.Lease, HeavyLimit: settings.HeavyLimit}
	a.Hooks = &notify.Service{PublicURL: settings.PublicURL}
	a.Indexes = &tagindex.Service{Runs: a.Runs, Databases: tagindex.Databases{}, LotteryPrefix: settings.LotteryPrefix}
	if err := a.readAddresses(); err != nil {
		return nil, err
	}
	if err := a.openStores(ctx); err != nil {
		return nil, err
	}

	a.Monitor = monitor.New(a.Store, a.Queue.Check)
	a.Accounts = &account.Service{Store: a.Store}
	a.Jobs = &schedule.Service{Store: a.Store, Runs: a.Runs}
	a.Lotteries = &lottery.Service{Store: a.Store, Runs: a.Runs, SetPrefix: settings.LotteryPrefix,
		NewHat: func(name string) redisops.Hat { return redisops.NewHat(a.Queue.Scratch(), name) }}
	a.Inboxes = &inbox.Service{Store: a.Store, Runs: a.Runs, Lotteries: a.Lotteries, Indexes: a.Indexes, Hooks: a.Hooks, Taken: a.Monitor.Taken}
	a.Hooks.Store, a.Indexes.Store, a.Indexes.Jobs = a.Store, a.Store, a.Jobs
	a.Runs.Store, a.Runs.Queue, a.Runs.Alert = a.Store, a.Queue, a.Hooks.Alert
	a.Lotteries.Intake = a.Inboxes
	a.Runs.Changed = func(ctx context.Context, run store.Run) error {
		store.AfterCommit(ctx, func(context.Context) { a.Monitor.Changed(run) })
		return a.Hooks.RunChanged(ctx, run)
	}

	a.Purge = purge.Kind{Runs: a.Runs, Keepers: []keyspace.Keeper{a.Lotteries.KeptKeys, a.Indexes.KeptKeys, a.Inboxes.KeptKeys}}
	a.Runs.Register(
		runner.Define(a.Purge),
		runner.Define(purge.Undo{Runs: a.Runs}),
		runner.Define(lottery.Drawer{Lotteries: a.Lotteries}),
		runner.Define(lottery.Importer{Lotteries: a.Lotteries}),
		runner.Define(tagindex.Rebuilder{Indexes: a.Indexes}),
		runner.Define(tagindex.Refresher{Indexes: a.Indexes}),
		runner.Define(inbox.Letters{Inboxes: a.Inboxes}),
	)
	if err := a.Runs.NoticeRestore(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("check whether the database was restored: %w", err), a.Close())
	}
	return a, nil
}

func (a *App) readAddresses() error {
	return cmp.Or(
		eachNamed("target", a.Settings.Target, "default", func(name, address string) error {
			target, err := redisops.NewTarget(name, address)
			a.Runs.Targets = append(a.Runs.Targets, target)
			return err
		}),
		eachNamed("source", a.Settings.Source, "", func(name, address string) (err error) {
			a.Indexes.Databases[name], err = tagindex.OpenDatabase(name, address)
			return err
		}),
		eachNamed("hook", a.Settings.Hook, "", func(name, address string) error {
			hook, err := notify.NewHook(name, address)
			a.Hooks.Hooks = append(a.Hooks.Hooks, hook)
			return err
		}),
	)
}

func (a *App) openStores(ctx context.Context) (err error) {
	s, dir := a.Settings, ""
	if s.DB == "" || s.Queue == "" {
		if dir, err = s.DataDir(); err != nil {
			return err
		}
	}
	if s.DB != "" {
		a.Store, err = store.OpenPostgres(ctx, s.DB)
	} else {
		a.Store, err = store.OpenSQLite(ctx, filepath.Join(dir, SQLiteFile))
	}
	if err != nil {
		return err
	}
	// Installations that share a Redis each have a queue of their own.
	installation, err := a.Store.InitMeta(ctx, "installation", store.NewID())
	if err == nil && s.Queue != "" {
		a.Queue, err = queue.Shared(installation, s.Queue)
	} else if err == nil {
		a.Queue, err = queue.Private(installation, dir)
	}
	if err != nil {
		return errors.Join(err, a.Store.Close())
	}
	return nil
}

// Uses returns everything that Steward does on a target.
func (a *App) Uses() []redisops.Use { return slices.Concat(a.Runs.Uses(), tagindex.Uses, inbox.Uses) }

// Close releases everything.
func (a *App) Close() error {
	err := errors.Join(a.Queue.Close(), a.Indexes.Databases.Close(), a.Store.Close())
	for _, target := range a.Runs.Targets {
		err = errors.Join(err, target.Close())
	}
	return err
}
