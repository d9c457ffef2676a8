package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/problem"
	"steward/internal/store"
)

type runsCommand struct {
	State string `enum:",queued,running,paused,succeeded,failed,cancelled" default:"" help:"Only runs in this state."`
	Limit int    `default:"50" placeholder:"N" help:"The most runs to print (default: ${default})."`
	where
	output
}

func (c runsCommand) Run(ctx context.Context, open command.Opener) error {
	if c.Limit < 1 {
		return problem.Flag("limit", "--limit must be at least 1.")
	}
	steward, err := c.connect(open)
	if err != nil {
		return err
	}
	runs, err := steward.runs(ctx, store.State(c.State), c.Limit)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(runs)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "RUN\tKIND\tSTATE\tCREATED\tWHAT\tOUTCOME")
	for _, run := range runs {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%.60s\t%s\n", run.ID, run.Kind, run.State, run.CreatedAt.Format(time.RFC3339), strings.TrimSuffix(run.Title+": "+run.Detail, ": "), cmp.Or(run.Error, run.Status))
	}
	return out.Flush()
}

type resumeCommand struct {
	ID  string `arg:"" name:"run"`
	Max *int64 `placeholder:"N" help:"Raise the cap, or approve what the guard stopped: the most that it may delete or remove in all."`
	output
}

func (c resumeCommand) Run(ctx context.Context, a *app.App) error {
	if run, err := a.Runs.Get(ctx, command.Operator(), c.ID); err == nil && run.State == store.Running && !run.Parked() {
		fmt.Fprintf(os.Stderr, "Waiting up to %s, to be sure that its earlier process is gone.\n", a.Runs.Lease)
	}
	run, err := a.Worker.Adopt(ctx, command.Operator(), c.ID, c.Max)
	if err == nil {
		_, err = c.attend(ctx, a, run)
	}
	return err
}

type cancelCommand struct {
	ID string `arg:"" name:"run"`
	where
	output
}

func (c cancelCommand) Run(ctx context.Context, open command.Opener) error {
	steward, err := c.connect(open)
	if err != nil {
		return err
	}
	run, err := steward.cancel(ctx, c.ID)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(run)
	case run.State == store.Running:
		fmt.Println("It has been asked to stop.")
	default:
		fmt.Println("Cancelled.")
	}
	return nil
}
