package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/store"
	"steward/internal/words"
)

// describe prints a run's result for a person.
func describe(ctx context.Context, a *app.App, run store.Run) error {
	if run.Result == "" {
		return nil
	}
	switch run.Kind {
	case purge.Name:
		return describePurge(ctx, a, run)
	case purge.UndoName:
		return describeUndo(run)
	case lottery.DrawKind:
		return describeDraw(run)
	case tagindex.Kind:
		return describeReindex(run)
	}
	fmt.Println(run.Status)
	return nil
}

func mention(count int64, format string, names ...keyname.Name) {
	if count == 0 {
		return
	}
	fmt.Fprintf(os.Stderr, format+"\n", words.Number(count))
	for _, name := range names[:min(len(names), 10)] {
		fmt.Fprintln(os.Stderr, "   ", name)
	}
}

func describePurge(ctx context.Context, a *app.App, run store.Run) error {
	var p purge.Params
	var r purge.Result
	params, err := a.Store.Params(ctx, run.ID)
	if err := errors.Join(err, params.Decode(&p), run.Result.Decode(&r)); err != nil {
		return err
	}
	if p.DryRun { // the list alone goes to standard output
		err = purge.WriteReport(ctx, a.Store, run.ID, os.Stdout)
		fmt.Fprintln(os.Stderr, run.Status)
		if run.State == store.Succeeded && r.Matched > 0 {
			fmt.Fprintln(os.Stderr, "To delete just these: scheduler purge --from-run", run.ID)
		}
	} else {
		fmt.Printf("%s Run %s.\n", run.Status, run.ID)
	}
	mention(r.Protected, "Protected, and so skipped: %s.")
	mention(r.TooLarge+r.Changing, "Left in place, being too large or changing too often to back up: %s.", r.Left...)
	if p.Backup && r.Deleted > 0 {
		fmt.Fprintln(os.Stderr, "To undo it within 7 days: scheduler undo", run.ID)
	}
	return err
}

func describeUndo(run store.Run) error {
	var r purge.UndoResult
	err := run.Result.Decode(&r)
	fmt.Printf("Restored %s. Run %s.\n", words.Count(r.Restored, "key"), run.ID)
	mention(r.Existing, "Not restored because they exist again: %s.")
	mention(r.Expired, "Not restored because they would have expired by now: %s.")
	mention(r.Rejected, "Not restored because this Redis cannot read their dumps: %s.")
	mention(r.Existing+r.Expired+r.Rejected, "To list all %s: scheduler report "+run.ID, r.Left...)
	return err
}

func describeDraw(run store.Run) error {
	var r lottery.Result
	if err := run.Result.Decode(&r); err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, award := range append(r.Winners, r.Reserves...) {
		fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf("%s\t%s\t%s", cmp.Or(award.Prize, "Reserve"), award.Entrant, award.Name), "\t"))
	}
	err := out.Flush()
	fmt.Fprintf(os.Stderr, "%s Run %s.\n", run.Status, run.ID)
	mention(int64(r.Unawarded), "Prizes not awarded, for want of entrants: %s.")
	return err
}

func describeReindex(run store.Run) error {
	var r tagindex.Result
	err := run.Result.Decode(&r)
	fmt.Printf("The source has %s, %s and %s. %s Run %s.\n", words.Count(r.Items, "item"), words.Count(r.Tags, "tag"), words.Count(r.Pairs, "pair"), run.Status, run.ID)
	for _, c := range r.Changes[:min(len(r.Changes), 10)] {
		fmt.Printf("    %s: +%s -%s\n", c.Tag, words.Number(c.Added), words.Number(c.Removed))
	}
	mention(r.Unreadable, "Items left alone because their tags cannot be read: %s.", r.UnreadableItems...)
	mention(r.Foreign, "Keys left alone because they are not sets: %s.", r.ForeignKeys...)
	for _, twins := range r.CaseTwins {
		fmt.Fprintln(os.Stderr, "These tags differ only by case:", strings.Join(keyname.Texts(twins), ", "))
	}
	if r.DryRun && r.Guard != "" {
		fmt.Fprintln(os.Stderr, "The guard would stop this.", r.Guard)
	}
	return err
}
