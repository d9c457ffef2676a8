package main

import (
	"bufio"
	"cmp"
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
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/sweep"
	"steward/internal/table"
	"steward/internal/words"
)

// selectionFlags are those of every command that changes the keys that match.
type selectionFlags struct {
	Patterns     app.Verbatim `arg:"" optional:"" name:"pattern" help:"Redis globs, in quotes."`
	Prefix       app.Verbatim `placeholder:"TEXT" help:"A literal prefix. Repeatable."`
	PatternsFrom string       `placeholder:"FILE" help:"More patterns, one a line; a line in double quotes may use escapes."`
	PrefixesFrom string       `placeholder:"FILE" help:"More prefixes, likewise."`
	Exclude      app.Verbatim `placeholder:"GLOB" help:"Names to leave. Repeatable."`
	Regex        string       `placeholder:"RE" help:"Only names that also match this."`
	Type         string       `help:"Only keys of this type."`
	NoTTL        bool         `name:"no-ttl" help:"Only keys that have no expiry."`
	Idle         string       `placeholder:"30d" help:"Only keys that nothing has read or written for this long."`
	LargerThan   string       `placeholder:"1MB" help:"Only keys that take more memory than this."`
	Rate         int          `placeholder:"N" help:"The most changes a second."`
	Max          *int64       `placeholder:"N" help:"Pause before making more changes than this."`
	DryRun       bool         `help:"Change nothing, and list the keys."`
	AllKeys      bool         `help:"Confirm a pattern that could match everything."`
	ScanReplicas bool         `help:"Scan a replica that has caught up, and send the master only the changes."`
	Yes          bool         `short:"y" help:"Skip the preview and the question."`
	onTarget
	output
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

func (f selectionFlags) selection() (sweep.Selection, error) {
	patterns, patternsErr := readNames(f.PatternsFrom)
	prefixes, prefixesErr := readNames(f.PrefixesFrom)
	return sweep.Selection{
		Target: f.On, Patterns: append(f.Patterns.Names(), patterns...), Prefixes: append(f.Prefix.Names(), prefixes...), Excludes: f.Exclude.Names(),
		Regex: f.Regex, Type: f.Type, NoTTL: f.NoTTL, Idle: f.Idle, LargerThan: f.LargerThan,
		Rate: f.Rate, Max: f.Max, DryRun: f.DryRun, AllKeys: f.AllKeys, ScanReplicas: f.ScanReplicas,
	}, errors.Join(patternsErr, prefixesErr)
}

// A change is how a command asks before it goes ahead.
type change struct {
	// question is given the cap. It is called once the parameters have been planned.
	question func(limit string) string
	refusal  string
}

// sweep fills in the selection of some parameters, and runs them, if need be after a preview and a question.
func (f selectionFlags) sweep[P any](ctx context.Context, a *app.App, kind runner.Previewer[P, sweep.Preview], params *P, selected *sweep.Selection, c change) (err error) {
	if *selected, err = f.selection(); err != nil {
		return err
	}
	if !f.Yes && !f.DryRun {
		if _, err := kind.Plan(ctx, command.Operator(), params); err != nil { // a dry run brings its cap and its backup
			return err
		}
		preview, err := kind.Preview(ctx, *params)
		if err != nil {
			return err
		}
		if !printPreview(preview) {
			return errors.New(c.refusal)
		}
		selected.Max = cmp.Or(selected.Max, &preview.Cap)
		if !ask(ctx, c.question(words.Number(*selected.Max))) {
			return errors.New(c.refusal + ". Answer y, or in a script give --yes")
		}
	}
	_, err = start(ctx, a, f.output, kind.Traits().Name, *params)
	return err
}

func mention(count int64, format string) {
	if count > 0 {
		fmt.Fprintf(os.Stderr, format+"\n", words.Number(count))
	}
}

// printPreview reports whether there may be anything to do.
func printPreview(preview sweep.Preview) bool {
	fmt.Fprintf(os.Stderr, "On %s (%s): %s %s\n", preview.Target, preview.Address, preview.Summary, command.Say(preview.Hint))
	mention(preview.TooLarge, "Too large to back up, and so left in place: %s.")
	for _, spared := range preview.Spared {
		fmt.Fprintf(os.Stderr, "The exclude %s spares %s.\n", spared.Exclude, words.Number(spared.Count))
	}
	if preview.Exact && preview.Count == 0 {
		return false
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
	return true
}

func ask(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return true
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(os.Stderr)
	return false
}
