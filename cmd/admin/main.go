// Admin serves Steward's pages and API, and manages its accounts.
package main

import (
	"context"
	"fmt"
	"os"

	"steward/internal/app"
	"steward/internal/command"
)

type cli struct {
	command.Globals

	Serve serveCommand `cmd:"" help:"Serve the pages and the API, and run a worker."`
	User  struct {
		Add      addUserCommand  `cmd:"" help:"Add a user. The password comes from the terminal or standard input."`
		Password passwordCommand `cmd:"" help:"Give a user a new password."`
	} `cmd:"" help:"Manage users."`
	Token struct {
		Add addTokenCommand `cmd:"" help:"Add an API token, and print it."`
	} `cmd:"" help:"Manage API tokens."`
	Backup backupCommand `cmd:"" help:"Copy the SQLite database to a new file, while Steward runs."`
}

func main() {
	var c cli
	command.Main("admin", "Steward's web admin.", &c, &c.Globals)
}

type backupCommand struct {
	File string `arg:"" type:"path" help:"Must not exist yet."`
}

func (c backupCommand) Run(ctx context.Context, a *app.App) error {
	if err := a.Store.Backup(ctx, c.File); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s. To restore it, make it steward.db in an empty data folder.\n", c.File)
	return nil
}
