package main

import (
	"context"
	"fmt"
	"os"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/trim"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
)

type purgeCommand struct {
	selectionFlags
	MembersOf app.Verbatim `placeholder:"KEY" help:"Remove matching members of this set, hash or sorted set instead of keys."`
	Backup    bool         `help:"Save each key first, so that the purge can be undone for 7 days."`
	FromRun   string       `placeholder:"DRY_RUN" help:"Delete just the keys that this dry run listed, if they still meet its conditions."`
}

func (c purgeCommand) Run(ctx context.Context, a *app.App) error {
	key, err := single("members-of", c.MembersOf)
	if err != nil {
		return err
	}
	p := purge.Params{MembersOf: key, Backup: c.Backup, FromRun: c.FromRun}
	question := func(limit string) string {
		if p.Backup {
			return "This can be undone for 7 days. Delete them, pausing at " + limit + "?"
		}
		return "This cannot be undone. Delete them, pausing at " + limit + "?"
	}
	return c.sweep(ctx, a, a.Purge, &p, &p.Selection, change{question, "nothing was deleted"})
}

type expireCommand struct {
	selectionFlags
	TTL    string `name:"ttl" required:"" placeholder:"7d" help:"The least that each key lives from now on."`
	Spread string `placeholder:"1h" help:"Each lives longer by a random part of this (default: a tenth of the TTL; 0 for none)."`
}

func (c expireCommand) Run(ctx context.Context, a *app.App) error {
	p := expire.Params{TTL: c.TTL, Spread: c.Spread}
	question := func(limit string) string {
		return "This can be undone until they expire. Have them expire in " + c.TTL + ", pausing at " + limit + "?"
	}
	return c.sweep(ctx, a, a.Expire, &p, &p.Selection, change{question, "nothing was changed"})
}

type trimCommand struct {
	selectionFlags
	OlderThan string `placeholder:"30d" help:"Remove the entries of streams and sorted sets that are older than this."`
	ScoreUnit string `placeholder:"s|ms" help:"For sorted sets: their scores are Unix times in this unit."`
	Keep      *int64 `placeholder:"N" help:"Instead, keep only the newest N entries."`
	Newest    string `placeholder:"left|right" help:"For lists: left if they grow by LPUSH, right if by RPUSH."`
}

func (c trimCommand) Run(ctx context.Context, a *app.App) error {
	p := trim.Params{OlderThan: c.OlderThan, ScoreUnit: c.ScoreUnit, Keep: c.Keep, Newest: c.Newest}
	question := func(limit string) string {
		return "This cannot be undone. Remove the entries, pausing at " + limit + "?"
	}
	return c.sweep(ctx, a, a.Trim, &p, &p.Selection, change{question, "nothing was removed"})
}

type undoCommand struct {
	ID string `arg:"" name:"run" help:"The id of the purge or the expiry."`
	output
}

// single returns the value of a flag that is Verbatim only to keep its bytes.
func single(flag string, values app.Verbatim) (keyname.Name, error) {
	switch {
	case len(values) == 0:
		return "", nil
	case len(values) > 1:
		return "", problem.Flag(flag, "Give --%s only once.", flag)
	}
	return keyname.Name(values[0]), nil
}

func (c undoCommand) Run(ctx context.Context, a *app.App) error {
	if err := a.Worker.Reap(ctx); err != nil {
		return err
	}
	kind, err := a.Runs.UndoKind(ctx, c.ID)
	if err != nil {
		return err
	}
	_, err = start(ctx, a, c.output, kind, runner.UndoParams{Run: c.ID})
	return err
}

type dropBackupCommand struct {
	ID string `arg:"" name:"run" help:"The id of the purge."`
}

func (c dropBackupCommand) Run(ctx context.Context, a *app.App) error {
	if err := a.Purge.DropBackup(ctx, command.Operator(), c.ID); err != nil {
		return err
	}
	fmt.Println("The backup is dropped.")
	return a.Tidy(ctx)
}

type reportCommand struct {
	ID string `arg:"" name:"run"`
}

func (c reportCommand) Run(ctx context.Context, a *app.App) error {
	if _, err := a.Runs.Get(ctx, command.Operator(), c.ID); err != nil {
		return err
	}
	if err := a.Accounts.RecordDownload(ctx, command.Operator(), c.ID, message.Text("keys-"+c.ID)); err != nil {
		return err
	}
	return a.Purge.WriteReport(ctx, c.ID, os.Stdout)
}
