// Package command is what the two programs share: parsing, signals, logging and exit statuses.
package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"os/user"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/problem"
	"steward/internal/redisops"
)

// Globals are the flags of every command.
type Globals struct {
	app.Settings `group:"Settings"`
	Version      kong.VersionFlag `help:"Print the version."`
}

// Exit statuses other than 0.
const (
	failed     = 1
	wrongUsage = 2
)

// Main parses the command line into cli, runs the chosen command and exits. A command's
// Run may ask for a context that ends on Ctrl-C or SIGTERM, the settings, and an open App.
func Main(name, description string, cli any, globals *Globals, options ...kong.Option) {
	options = append(options, kong.Name(name), kong.Description(description), kong.Vars{"version": "steward " + name + " " + app.Version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	parser := kong.Must(cli, options...)
	parsed, err := parser.Parse(os.Args[1:])
	if err == nil {
		err = refuseEmpty(parsed)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\nSee %s --help.\n", name, err, name)
		os.Exit(wrongUsage)
	}
	if err := run(parsed, &globals.Settings); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, withFlag(redisops.Explain(err), parsed))
		if p := problem.As(err); p != nil && p.Code == problem.Invalid && !slices.Contains([]string{"", "file", "encoding", "entrants"}, p.Field) {
			os.Exit(wrongUsage)
		}
		os.Exit(failed)
	}
}

// refuseEmpty keeps an unset shell variable from silently dropping a filter or choosing another server.
func refuseEmpty(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if step.Flag == nil || step.Flag.Name == "cursor" || step.Flag.Name == "lottery-prefix" {
			continue
		}
		value := parsed.FlagValue(step.Flag)
		if values, _ := value.(app.Verbatim); value == "" || slices.Contains(values, "") {
			return problem.Flag(step.Flag.Name, "--%s is empty. Is a variable unset?", step.Flag.Name)
		}
	}
	return nil
}

func run(parsed *kong.Context, settings *app.Settings) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	slog.SetLogLoggerLevel(slog.LevelWarn)

	var opened *app.App
	defer func() {
		if opened != nil {
			err = errors.Join(err, opened.Close())
		}
	}()
	parsed.BindTo(ctx, (*context.Context)(nil))
	open := func() (_ *app.App, err error) {
		opened, err = app.Open(ctx, *settings)
		return opened, err
	}
	if err := parsed.BindSingletonProvider(open); err != nil {
		return err
	}
	return parsed.Run(settings, Opener(open))
}

// An Opener opens the App, for a command that does not always need one. It is called once at most.
type Opener func() (*app.App, error)

// LogAsServer turns on the full log: text for a terminal, and JSON for anything else.
func LogAsServer() {
	var handler slog.Handler = slog.NewJSONHandler(os.Stderr, nil)
	if IsTerminal(os.Stderr) {
		handler = slog.NewTextHandler(os.Stderr, nil)
	}
	slog.SetDefault(slog.New(handler))
}

// IsTerminal reports whether a person is at the other end of a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Operator is whoever runs the program. With its settings they can do anything, so they are an admin.
func Operator() access.Actor {
	actor := access.Actor{Name: "terminal", Role: access.Admin, Origin: access.Terminal}
	if current, err := user.Current(); err == nil {
		actor.Name = current.Username
	}
	return actor
}
