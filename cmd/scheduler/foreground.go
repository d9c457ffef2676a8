package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/loop"
	"steward/internal/runner"
	"steward/internal/store"
)

type output struct {
	JSON bool `help:"Print JSON and nothing else."`
}

type onTarget struct {
	On string `placeholder:"NAME" help:"The target to use, if there are several."`
}

func printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// start records a run and carries it out here. A Redis that cannot be reached is reported at once, not retried.
func start[P any](ctx context.Context, a *app.App, out output, kind string, params P) (store.Run, error) {
	doc, err := store.NewDoc(params)
	if err != nil {
		return store.Run{}, err
	}
	plan, _, err := a.Runs.Check(ctx, command.Operator(), kind, doc)
	if err == nil && plan.Target != "" {
		_, err = a.Runs.Targets.Client(ctx, plan.Binding)
	}
	if err != nil {
		return store.Run{}, err
	}
	run, err := a.Runs.Submit(ctx, command.Operator(), runner.Request{Kind: kind, Params: doc, Foreground: true})
	if err != nil {
		return run, err
	}
	return out.attend(ctx, a, run)
}

// attend carries out a foreground run and prints it. It returns an error unless the run succeeded.
func (out output) attend(ctx context.Context, a *app.App, run store.Run) (store.Run, error) {
	// Ctrl-Z pauses the run too: a suspended process could be holding SQLite's write lock.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTSTP)
	defer stop()
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	id := run.ID
	watcher.Go(func() { showProgress(watching, a, id) })
	run, err := a.Worker.Attend(ctx, id)
	stopWatching()
	watcher.Wait()
	if err != nil {
		return run, err
	}
	ctx = context.WithoutCancel(ctx)
	if out.JSON {
		err = printJSON(runner.NewView(run))
	} else {
		err = describe(ctx, a, run, os.Stdout, os.Stderr)
	}
	tidyUp(ctx, a)
	return run, errors.Join(err, verdict(run))
}

// tidyUp does after a run what a worker would.
func tidyUp(ctx context.Context, a *app.App) {
	for _, hook := range a.Hooks.Hooks { // a worker, if there is one, sends whatever fails here
		if err := a.Hooks.Deliver(ctx, hook.Name); err != nil {
			fmt.Fprintln(os.Stderr, "A notification waits to be sent:", err)
		}
	}
	if err := a.Prune(ctx); err != nil { // there may be no worker to let backups expire
		fmt.Fprintln(os.Stderr, "Old history could not be pruned:", err)
	}
}

// verdict says why a run has not succeeded, and what to do next.
func verdict(run store.Run) error {
	next := ""
	switch {
	case run.State == store.Succeeded:
		return nil
	case run.Halt == store.ByApproval:
		next = "\nOnce that is given, in the admin or through the API, a worker carries it out. To call it off: scheduler cancel " + run.ID
	case run.Halt == store.ByFreeze:
		next = fmt.Sprintf("\nA worker will then carry it out. To call it off: scheduler cancel %s\nTo run it now: scheduler freeze let-through %[1]s --reason TEXT", run.ID)
	case run.Needs != nil && run.Halt == store.ByGuard:
		next = fmt.Sprintf("\nOnly if they should all be removed: scheduler resume %s --max %d", run.ID, *run.Needs)
	case run.Needs != nil:
		next = fmt.Sprintf("\nTo allow more: scheduler resume %s --max %d", run.ID, *run.Needs)
	case run.State == store.Paused && run.Halt != store.ByGuard || run.State == store.Failed && run.Fraction > 0 && run.Checkpoint != "" && runner.Allows(run, runner.Resume):
		next = "\nTo go on: scheduler resume " + run.ID
	}
	return fmt.Errorf("run %s: %s. %s%s", run.ID, run.State, command.Say(run.Error), next)
}

// showProgress keeps a bar on a terminal, and elsewhere prints a line now and then.
func showProgress(ctx context.Context, a *app.App, id string) {
	const steps = 1000
	var bar *progressbar.ProgressBar
	pause, shown := time.Second, ""
	if command.IsTerminal(os.Stderr) {
		pause = 200 * time.Millisecond
		bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(20), progressbar.OptionShowDescriptionAtLineEnd())
		defer func() { _ = bar.Clear() }()
	}
	for loop.Sleep(ctx, pause) == nil {
		run, err := a.Runs.Get(ctx, command.Operator(), id)
		status := run.Status.String()
		if run.State == store.Queued && run.Error != "" {
			status = "Trying again. " + run.Error.String()
		}
		switch {
		case err != nil:
		case bar != nil:
			bar.Describe(status)
			_ = bar.Set(min(int(run.Fraction*steps), steps-1))
		case status != shown:
			shown = status
			fmt.Fprintf(os.Stderr, "Run %s, %.0f%%: %s\n", id, 100*run.Fraction, status)
		}
	}
}
