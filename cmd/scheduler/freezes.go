package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/runner"
)

type freezeCommand struct {
	Add        addFreezeCommand   `cmd:"" help:"Hold every run that would change a target's data, except draws."`
	List       listFreezesCommand `cmd:"" default:"1" help:"List the freezes that have not ended."`
	Lift       liftFreezeCommand  `cmd:"" help:"End a freeze, or call it off."`
	LetThrough letThroughCommand  `cmd:"" help:"Let one run through."`
}

type addFreezeCommand struct {
	From   time.Time `placeholder:"RFC3339" help:"When it begins (default: now)."`
	Until  time.Time `required:"" placeholder:"RFC3339" help:"When it ends."`
	Reason string    `required:"" placeholder:"TEXT" help:"Why."`
	onTarget
}

func (c addFreezeCommand) Run(ctx context.Context, a *app.App) error {
	f, err := a.Runs.Freeze(ctx, command.Operator(), runner.FreezeSpec{Target: c.On, From: c.From, Until: c.Until, Reason: c.Reason})
	if err == nil {
		fmt.Println(f.ID)
	}
	return err
}

type listFreezesCommand struct{}

func (listFreezesCommand) Run(ctx context.Context, a *app.App) error {
	freezes, err := a.Runs.Freezes(ctx)
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "FREEZE\tTARGET\tFROM\tUNTIL\tREASON")
	for _, f := range freezes {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", f.ID, f.Target, f.StartsAt.Format(time.RFC3339), f.EndsAt.Format(time.RFC3339), f.Reason)
	}
	return out.Flush()
}

type liftFreezeCommand struct {
	ID string `arg:"" name:"freeze"`
}

func (c liftFreezeCommand) Run(ctx context.Context, a *app.App) error {
	return a.Runs.Lift(ctx, command.Operator(), c.ID)
}

type letThroughCommand struct {
	ID     string `arg:"" name:"run"`
	Reason string `required:"" placeholder:"TEXT" help:"Why, for the audit log."`
	output
}

// Run carries the run out here, since there may be no worker.
func (c letThroughCommand) Run(ctx context.Context, a *app.App) error {
	if _, err := a.Runs.LetThrough(ctx, command.Operator(), c.ID, c.Reason); err != nil {
		return err
	}
	return resumeCommand{ID: c.ID, output: c.output}.Run(ctx, a)
}
