// Admin serves Steward's pages and API, and manages its accounts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/problem"
	"steward/internal/store"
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

func (c backupCommand) Run(ctx context.Context, settings *app.Settings) error {
	if settings.DB != "" {
		return problem.Flag("", "Back up PostgreSQL with pg_dump.")
	}
	dir, err := settings.DataDir()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, app.SQLiteFile)
	if _, err := os.Stat(path); err != nil { // opening it would make an empty one, and that would be copied
		return fmt.Errorf("there is no database to back up: %w. Check --data", err)
	}
	db, err := store.OpenSQLite(ctx, path)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Backup(ctx, c.File), db.Close()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s. To restore it, stop Steward and make it %s in an empty data folder.\n", c.File, app.SQLiteFile)
	return nil
}
