package main

import (
	"context"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/manifest"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// An installation is a Steward that a command steers: the one in the settings, or another through its API.
type installation interface {
	runJob(ctx context.Context, job string, args runner.Args) (runner.View, error)
	// look returns a run that is being waited for.
	look(ctx context.Context, id string) (runner.View, error)
	runs(ctx context.Context, state store.State, most int) ([]runner.View, error)
	cancel(ctx context.Context, id string) (runner.View, error)
	export(ctx context.Context) (string, error)
	apply(ctx context.Context, file string, options manifest.Options) (manifest.Result, error)
}

type where struct {
	Server string `env:"STEWARD_SERVER" placeholder:"URL" help:"Use the API of the Steward at this address."`
	Token  string `env:"STEWARD_TOKEN" placeholder:"TOKEN" help:"For --server."`
}

func (w where) connect(open command.Opener) (installation, error) {
	if w.Server != "" {
		return newRemote(w.Server, w.Token)
	}
	if w.Token != "" { // with an unset variable, the command would otherwise work on a database of its own
		return nil, problem.Flag("server", "--token needs --server.")
	}
	a, err := open()
	return local{a}, err
}

type local struct{ *app.App }

func view(run store.Run, err error) (runner.View, error) { return runner.NewView(run), err }

func (l local) runJob(ctx context.Context, job string, args runner.Args) (runner.View, error) {
	return view(l.Schedule.Run(ctx, command.Operator(), job, args))
}

// look also does the run's work, and sends what there is to tell of it, if there is no worker.
func (l local) look(ctx context.Context, id string) (runner.View, error) {
	if err := l.Worker.Help(ctx, id); err != nil {
		return runner.View{}, err
	}
	run, err := l.Runs.Get(ctx, command.Operator(), id)
	if err == nil && !runner.Active(run.State) {
		tidyUp(ctx, l.App)
	}
	return view(run, err)
}

func (l local) runs(ctx context.Context, state store.State, most int) ([]runner.View, error) {
	if err := l.Worker.Reap(ctx); err != nil { // there may be no server to notice a dead command
		return nil, err
	}
	return l.Runs.Views(ctx, command.Operator(), store.RunFilter{State: state}, store.Page{Limit: most})
}

func (l local) cancel(ctx context.Context, id string) (runner.View, error) {
	return view(l.Runs.Stop(ctx, command.Operator(), id, runner.Cancel))
}

func (l local) export(ctx context.Context) (string, error) {
	return l.Manifests.Export(ctx, command.Operator())
}

func (l local) apply(ctx context.Context, file string, options manifest.Options) (manifest.Result, error) {
	return l.Manifests.Apply(ctx, command.Operator(), file, options)
}
