package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"steward/internal/app"
	"steward/internal/command"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/table"
	"steward/internal/words"
)

type fileOptions struct {
	Encoding   string `placeholder:"E" help:"The file's encoding, if it is not UTF-8: windows-1252, gb18030, big5…"`
	Sheet      string `help:"The sheet of an xlsx file."`
	HeaderRow  int    `placeholder:"N" help:"The header's row, or -1 for none (default: found)."`
	HiddenRows string `enum:",keep,skip" default:"" placeholder:"keep|skip" help:"Whether rows that the sheet hides or filters out count."`
}

func (f fileOptions) options() table.Options {
	return table.Options{Encoding: f.Encoding, Sheet: f.Sheet, Header: f.HeaderRow, HiddenRows: f.HiddenRows}
}

// openTable refuses a file that is too large before reading any of it.
func openTable(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > table.MaxBytes {
		return nil, table.ErrTooLarge
	}
	return os.Open(path)
}

type drawCommand struct {
	File         string       `xor:"entrants" required:"" placeholder:"F" help:"Entrants in a CSV, TSV, text or xlsx file."`
	Set          app.Verbatim `xor:"entrants" required:"" placeholder:"KEY" help:"Entrants in a Redis set, which the winners leave."`
	Column       string       `placeholder:"C" help:"The column of ids, by header or number."`
	NameColumn   string       `placeholder:"C" help:"The column of display names, or none (default: the one headed so)."`
	WeightColumn string       `placeholder:"C" help:"The column that says how many tickets each entrant holds, or none (default: the one headed so)."`
	Region       string       `placeholder:"CN" help:"The country of the entrants' phone numbers, or none if the ids are not such."`
	SkipRejected bool         `help:"Draw even if some people's rows cannot be used."`
	Winners      int          `xor:"prizes" required:"" placeholder:"N" help:"How many equal prizes."`
	Prize        app.Verbatim `xor:"prizes" required:"" placeholder:"NAME=N" help:"A prize and its quantity, best first. Repeatable."`
	Reserves     int          `placeholder:"N" help:"How many reserves to draw after the winners."`
	Record       string       `placeholder:"F" help:"A new file for the record that scheduler verify checks."`
	fileOptions
	onTarget
	output
}

// Help implements kong.HelpProvider.
func (drawCommand) Help() string {
	return "Give either --file or --set, and either --winners or --prize."
}

func (c drawCommand) prizes() ([]store.Prize, error) {
	if len(c.Prize) == 0 {
		return lottery.Prizes(c.Winners), nil
	}
	prizes := make([]store.Prize, len(c.Prize))
	for i, given := range c.Prize {
		cut := strings.LastIndex(given, "=")
		quantity, err := strconv.Atoi(given[cut+1:])
		if cut < 0 || err != nil {
			return nil, problem.Flag("prize", "Write --prize as NAME=N, such as --prize 'Gift card=10'.")
		}
		prizes[i] = store.Prize{Name: given[:cut], Quantity: quantity}
	}
	return prizes, nil
}

func (c drawCommand) Run(ctx context.Context, a *app.App) (err error) {
	prizes, prizesErr := c.prizes()
	set, setErr := single("set", c.Set)
	if err := errors.Join(prizesErr, setErr); err != nil {
		return err
	}
	if err := a.Queue.Check(ctx); err != nil { // the tickets are drawn there
		return err
	}
	var record *os.File
	if c.Record != "" { // before the draw, which cannot be repeated if the file turns out to be unwritable
		if info, err := os.Stat(c.Record); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return problem.Flag("record", "%s exists, so nothing was drawn. Give --record a new file.", c.Record)
		}
		if record, err = os.OpenFile(c.Record, os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
			return err
		}
		defer func() {
			if info, statErr := record.Stat(); statErr == nil && info.Mode().IsRegular() && info.Size() == 0 {
				_ = os.Remove(c.Record)
			}
			err = errors.Join(err, record.Close())
		}()
	}
	params := lottery.DrawParams{Set: set, Target: c.On, Prizes: prizes, Reserves: c.Reserves, Region: c.Region}
	if set == "" {
		l, err := c.enter(ctx, a, prizes)
		if err != nil {
			return err
		}
		params = lottery.DrawParams{Lottery: l.ID}
	}
	run, err := start(ctx, a, c.output, lottery.DrawKind, params)
	if err != nil || record == nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	l, err := a.Lotteries.Get(ctx, run.Subject.ID())
	if err != nil {
		return err
	}
	return a.Lotteries.WriteRecord(ctx, l, record)
}

// enter makes a lottery of the file's entrants, and prints the receipt.
func (c drawCommand) enter(ctx context.Context, a *app.App, prizes []store.Prize) (store.Lottery, error) {
	file, err := openTable(c.File)
	if err != nil {
		return store.Lottery{}, err
	}
	defer file.Close()
	by, name := command.Operator(), store.Text(filepath.Base(c.File))
	l, err := a.Lotteries.Create(ctx, by, lottery.Rules{Name: lottery.OneOffName(name, "UTC"), Prizes: prizes, Reserves: c.Reserves, Region: c.Region})
	if err != nil {
		return l, err
	}
	columns := lottery.Columns{Options: c.options(), ID: c.Column, Name: c.NameColumn, Weight: c.WeightColumn}
	err = columns.ReadFile(file, lottery.MatcherFor(l), func(entries iter.Seq2[lottery.Entry, error]) error {
		list, err := a.Lotteries.Add(ctx, by, l, message.Text(name), entries)
		if err != nil {
			return err
		}
		if err := c.printReceipt(ctx, a, list); err != nil {
			return err
		}
		return checkLookAlikes(ctx, a, l)
	})
	if err != nil {
		return l, errors.Join(err, a.Lotteries.Delete(context.WithoutCancel(ctx), by, l.ID))
	}
	return l, nil
}

// printReceipt fails if someone would be left out of a draw that cannot be taken back.
func (c drawCommand) printReceipt(ctx context.Context, a *app.App, list store.EntrantList) error {
	const shown = 50
	fmt.Fprintln(os.Stderr, lottery.Summary(list))
	remarks, leftOut := 0, 0
	for remark, err := range a.Lotteries.Receipt(ctx, list) {
		if err != nil {
			return err
		}
		remarks++
		if remark.Rejected && !lottery.Harmless(remark.Reason) {
			leftOut++
		}
		if remarks <= shown {
			fmt.Fprintf(os.Stderr, "  row %d, %q: %s\n", remark.Row, remark.Value, remark.Reason)
		}
	}
	if leftOut > 0 && !c.SkipRejected {
		return problem.Flag("file", "Nothing was drawn, because %s would be left out. Fix the file, or give --skip-rejected.", words.Count(leftOut, "row"))
	}
	return nil
}

// checkLookAlikes points out ids that may be one person's, and fails if only a region could say.
func checkLookAlikes(ctx context.Context, a *app.App, l store.Lottery) error {
	review, err := a.Lotteries.ReviewOf(ctx, l)
	for _, alike := range review.LookAlikes {
		ids := strings.Join(keyname.Texts(alike.IDs), ", ")
		fmt.Fprintln(os.Stderr, "These look alike, and count as different entrants:", ids)
	}
	if err != nil {
		return err
	}
	return review.CheckNumbers(l)
}
