// Scheduler is Steward's worker, and runs one-off jobs in a terminal.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"steward/internal/app"
	"steward/internal/calendar"
	"steward/internal/command"
	"steward/internal/jobs"
	"steward/internal/problem"
)

type cli struct {
	command.Globals

	Serve      serveCommand      `cmd:"" help:"Work on runs, fire schedules and consume inboxes."`
	Purge      purgeCommand      `cmd:"" help:"Delete the keys that match."`
	Expire     expireCommand     `cmd:"" help:"Give a time to live to the keys that match and have none."`
	Trim       trimCommand       `cmd:"" help:"Remove the old end of the streams, sorted sets and lists that match."`
	Undo       undoCommand       `cmd:"" help:"Restore what a purge with --backup deleted, or take back an expiry."`
	Draw       drawCommand       `cmd:"" help:"Draw winners from a file or a Redis set."`
	Verify     verifyCommand     `cmd:"" help:"Recompute the winners from a draw's record."`
	Reindex    reindexCommand    `cmd:"" help:"Repair tag sets from their source."`
	Tags       tagsCommand       `cmd:"" help:"Find items by their tags."`
	Cron       cronCommand       `cmd:"" help:"Print the next times of a cron expression."`
	Run        runCommand        `cmd:"" help:"Start a saved job."`
	Export     exportCommand     `cmd:"" help:"Print the jobs, indexes and inboxes as YAML."`
	Apply      applyCommand      `cmd:"" help:"Make the jobs, indexes and inboxes match a YAML file."`
	Freeze     freezeCommand     `cmd:"" help:"Keep runs from changing a target for a time."`
	Runs       runsCommand       `cmd:"" help:"List runs, newest first."`
	Resume     resumeCommand     `cmd:"" help:"Go on with a paused or failed run."`
	Cancel     cancelCommand     `cmd:"" help:"Cancel a run for good."`
	DropBackup dropBackupCommand `cmd:"" help:"Remove a purge's backup early, and give its space back. The purge can then not be undone."`
	Report     reportCommand     `cmd:"" help:"Print the keys that a run changed, or that an undo could not restore."`
}

func main() {
	var c cli
	command.Main("scheduler", "Steward's worker and one-off jobs.", &c, &c.Globals, kindCommands(jobs.Catalog())...)
}

type serveCommand struct {
	Monitor string `env:"STEWARD_MONITOR" placeholder:"ADDRESS" help:"Where to answer /healthz, /readyz and /metrics (default: nowhere)."`
}

func (c serveCommand) Run(ctx context.Context, a *app.App) error {
	command.LogAsServer()
	if err := a.CheckQueue(ctx); err != nil {
		return err
	}
	slog.Info("worker started", "worker", a.Worker.Name, "version", app.Version())
	if c.Monitor == "" {
		return a.Serve(ctx, true)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Monitor)
	if err != nil {
		return err
	}
	return a.ServeWeb(ctx, true, app.Site{Listener: listener, Handler: a.Monitor})
}

type cronCommand struct {
	Expression string    `arg:"" help:"Five fields in quotes, @daily, or '@every 10m'."`
	Zone       string    `default:"UTC" help:"A zone such as Europe/Berlin."`
	From       time.Time `placeholder:"RFC3339" help:"Count from here (default: now)."`
	Count      int       `default:"5" help:"How many times."`
}

func (c cronCommand) Run() error {
	schedule, err := calendar.Parse(c.Expression, c.Zone)
	if err != nil {
		return err
	}
	if c.Count < 1 || c.Count > 100_000 {
		return problem.Flag("count", "--count must be from 1 to 100000.")
	}
	if c.From.IsZero() {
		c.From = time.Now()
	}
	for _, due := range schedule.Upcoming(c.From, c.Count) {
		fmt.Println(due.Format(time.RFC3339))
	}
	return nil
}
