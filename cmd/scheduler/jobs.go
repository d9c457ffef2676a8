package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/loop"
	"steward/internal/manifest"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

type runCommand struct {
	Job  string       `arg:"" help:"The name of a saved job."`
	Arg  app.Verbatim `placeholder:"NAME=VALUE" help:"A value for a placeholder. Repeatable."`
	Wait bool         `help:"Wait until the run has ended or stopped, and exit 0 only if it has succeeded."`
	where
	output
}

func (c runCommand) Run(ctx context.Context, open command.Opener) error {
	args := runner.Args{}
	for _, arg := range c.Arg {
		name, value, written := strings.Cut(arg, "=")
		if _, repeated := args[name]; !written || repeated {
			return problem.Flag("arg", "Write each --arg once, as NAME=VALUE.")
		}
		args[name] = value
	}
	steward, err := c.connect(open)
	if err != nil {
		return err
	}
	run, err := steward.runJob(ctx, c.Job, args)
	if err == nil && c.Wait {
		run, err = await(ctx, steward, run)
	}
	switch {
	case err != nil:
		return err
	case c.JSON:
		err = printJSON(run)
	case run.State == store.Succeeded:
		fmt.Printf("%s Run %s.\n", run.Status, run.ID)
	case !c.Wait:
		fmt.Printf("Run %s is %s.\n", run.ID, run.State)
	}
	if c.Wait && run.State != store.Succeeded {
		return fmt.Errorf("run %s: %s. %s", run.ID, run.State, run.Error)
	}
	return err
}

// await follows a run, through a freeze too, and through a few minutes without an answer.
func await(ctx context.Context, steward installation, run runner.View) (runner.View, error) {
	const patience = 5 * time.Minute
	began, answered, shown := time.Now(), time.Now(), ""
	for runner.Active(run.State) || run.Halt == store.ByFreeze {
		now, err := steward.look(ctx, run.ID)
		switch {
		case ctx.Err() != nil:
			return run, fmt.Errorf("no longer waiting; run %s goes on unless you cancel it", run.ID)
		case err == nil:
			run, answered = now, time.Now()
		case problem.Lasting(err) || time.Since(answered) > patience:
			return run, fmt.Errorf("run %s: %w", run.ID, err)
		}
		if status := cmp.Or(run.Error, run.Status); status != shown && !runner.Finished(run.State) && time.Since(began) > time.Second {
			shown = status
			fmt.Fprintf(os.Stderr, "Run %s, %.0f%%: %s\n", run.ID, 100*run.Progress, status)
		}
		if runner.Active(run.State) || run.Halt == store.ByFreeze {
			_ = loop.Sleep(ctx, min(time.Since(began)/10+10*time.Millisecond, time.Second))
		}
	}
	return run, nil
}

type exportCommand struct{ where }

func (c exportCommand) Run(ctx context.Context, open command.Opener) error {
	steward, err := c.connect(open)
	if err != nil {
		return err
	}
	file, err := steward.export(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Print(file)
	return err
}

type applyCommand struct {
	File *os.File `arg:"" help:"YAML as export writes it, or - for standard input."`
	manifest.Options
	where
	output
}

func (c applyCommand) Run(ctx context.Context, open command.Opener) error {
	defer c.File.Close()
	file, err := io.ReadAll(io.LimitReader(c.File, manifest.MaxBytes+1))
	if err != nil {
		return err
	}
	steward, err := c.connect(open)
	if err != nil {
		return err
	}
	result, err := steward.apply(ctx, string(file), c.Options)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(result)
	}
	for _, change := range result.Changes {
		fmt.Printf("%s %s %q\n%s\n", change.Action, change.Kind, change.Name, change.Diff)
	}
	switch count := words.Count(len(result.Changes), "change"); {
	case len(result.Changes) == 0:
		fmt.Println("Nothing differs.")
	case c.DryRun:
		fmt.Printf("It would make %s.\n", count)
	default:
		fmt.Printf("Made %s.\n", count)
	}
	return nil
}
