package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/table"
	"steward/internal/words"
)

type purgeCommand struct {
	Patterns     app.Verbatim `arg:"" optional:"" name:"pattern" help:"Redis globs, in quotes."`
	Prefix       app.Verbatim `placeholder:"TEXT" help:"A literal prefix. Repeatable."`
	PatternsFrom string       `placeholder:"FILE" help:"More patterns, one a line; a line in double quotes may use escapes."`
	PrefixesFrom string       `placeholder:"FILE" help:"More prefixes, likewise."`
	Exclude      app.Verbatim `placeholder:"GLOB" help:"Names to leave. Repeatable."`
	Regex        string       `placeholder:"RE" help:"Only names that also match this."`
	Type         string       `help:"Only keys of this type."`
	NoTTL        bool         `name:"no-ttl" help:"Only keys that have no expiry at the moment of deletion."`
	MembersOf    app.Verbatim `placeholder:"KEY" help:"Remove matching members of this set, hash or sorted set instead of keys."`
	Rate         int          `placeholder:"N" help:"The most deletions a second."`
	Max          *int64       `placeholder:"N" help:"Pause before deleting more than this."`
	Backup       bool         `help:"Save each key first, so that the purge can be undone for 7 days."`
	DryRun       bool         `help:"Delete nothing, and list what would go."`
	AllKeys      bool         `help:"Confirm a pattern that could match everything."`
	FromRun      string       `placeholder:"DRY_RUN" help:"Delete just the keys that this dry run listed, if they still meet its conditions."`
	Yes          bool         `short:"y" help:"Skip the preview and the question."`
	onTarget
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

func readNames(path string) ([]keyname.Name, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(table.Limit(file), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	return keyname.ParseAll(words.Lines(string(text)))
}

func (c purgeCommand) Run(ctx context.Context, a *app.App) error {
	patterns, patternsErr := readNames(c.PatternsFrom)
	prefixes, prefixesErr := readNames(c.PrefixesFrom)
	key, keyErr := single("members-of", c.MembersOf)
	if err := errors.Join(patternsErr, prefixesErr, keyErr); err != nil {
		return err
	}
	p := purge.Params{
		Target: c.On, Patterns: append(c.Patterns.Names(), patterns...), Prefixes: append(c.Prefix.Names(), prefixes...), Excludes: c.Exclude.Names(),
		Regex: c.Regex, Type: c.Type, NoTTL: c.NoTTL, MembersOf: key, Rate: c.Rate, Max: c.Max, Backup: c.Backup, DryRun: c.DryRun, AllKeys: c.AllKeys,
		FromRun: c.FromRun,
	}
	if !c.Yes && !c.DryRun {
		if err := confirm(ctx, a, &p); err != nil {
			return err
		}
	}
	_, err := start(ctx, a, c.output, purge.Name, p)
	return err
}

func mention(count int64, format string) {
	if count > 0 {
		fmt.Fprintf(os.Stderr, format+"\n", words.Number(count))
	}
}

// confirm shows the preview, gives the purge its cap, and asks.
func confirm(ctx context.Context, a *app.App, p *purge.Params) error {
	if _, err := a.Purge.Plan(ctx, command.Operator(), p); err != nil { // a dry run brings its cap and its backup
		return err
	}
	preview, err := a.Purge.Preview(ctx, *p)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "On %s (%s): %s %s\n", preview.Target, preview.Address, preview.Summary, command.Say(preview.Hint))
	mention(preview.TooLarge, "Too large to back up, and so left in place: %s.")
	for _, spared := range preview.Spared {
		fmt.Fprintf(os.Stderr, "The exclude %s spares %s.\n", spared.Exclude, words.Number(spared.Count))
	}
	if preview.Exact && preview.Count == 0 {
		return errors.New("nothing was deleted")
	}
	if preview.Bytes > 0 {
		fmt.Fprintln(os.Stderr, preview.Freed())
	}
	mention(preview.Protected, "Protected, and so skipped: %s.")
	for _, group := range preview.Groups {
		fmt.Fprintf(os.Stderr, "%12s  %s…\n", words.Number(group.Count), group.Prefix)
	}
	if len(preview.Samples) > 0 {
		fmt.Fprintln(os.Stderr, "For example:", strings.Join(keyname.Texts(preview.Samples), "  "))
	}
	if p.Max == nil {
		p.Max = &preview.Cap
	}
	undo := "This cannot be undone."
	if p.Backup {
		undo = "This can be undone for 7 days."
	}
	fmt.Fprintf(os.Stderr, "%s Delete them, pausing at %s? [y/N] ", undo, words.Number(*p.Max))

	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(os.Stderr)
	return errors.New("nothing was deleted. Answer y, or in a script give --yes")
}

type undoCommand struct {
	ID string `arg:"" name:"run" help:"The id of the purge."`
	output
}

func (c undoCommand) Run(ctx context.Context, a *app.App) error {
	if err := a.Worker.Reap(ctx); err != nil {
		return err
	}
	_, err := start(ctx, a, c.output, purge.UndoName, purge.UndoParams{Run: c.ID})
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
	return a.Purge.WriteReport(ctx, c.ID, os.Stdout)
}
