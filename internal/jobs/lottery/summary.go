package lottery

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

// Summarize implements runner.Summarizer.
func (Drawer) Summarize(_ context.Context, o runner.Outcome[DrawParams, Result]) (s summary.Summary, _ error) {
	page := summary.Link{Text: "lottery.open", Path: "/lotteries/" + o.Subject.ID(), To: o.Subject.ID(), Primary: true}
	if r := o.Result; r != nil {
		page.Text = "lottery.see_winners"
		s.Count("lottery.entrants", r.Entrants)
		s.Count("lottery.left", r.Left)
		s.CountIfAny("lottery.unawarded", int64(r.Unawarded))
		s.Output = r.writeAwards
	}
	if o.Subject != "" {
		s.Links = []summary.Link{page}
	}
	return s, nil
}

func (r Result) writeAwards(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, award := range slices.Concat(r.Winners, r.Reserves) {
		line := fmt.Sprintf("%s\t%s\t%s", cmp.Or(award.Prize, "Reserve"), award.Entrant, award.Name)
		fmt.Fprintln(out, strings.TrimRight(line, "\t"))
	}
	return out.Flush()
}

// Announce implements runner.Announcer. Every draw is announced, not only those of a job that asks for it.
func (k Drawer) Announce(ctx context.Context, run store.Run, notice *runner.Notice) error {
	if run.State != store.Succeeded {
		return nil
	}
	l, err := k.Lotteries.db.Lottery(ctx, run.Subject.ID())
	if err != nil {
		return err
	}
	*notice = runner.Notice{Event: "draw.finished", Text: message.New("runner.notice_finished", run.Title, run.Status)}
	if l.Late || run.Late {
		*notice = runner.Notice{Event: "draw.late", Text: message.New("lottery.notice_late", run.Title, run.Status)}
	}
	return nil
}

// Summarize implements runner.Summarizer.
func (Importer) Summarize(_ context.Context, o runner.Outcome[ImportParams, ImportResult]) (s summary.Summary, _ error) {
	s.Links = []summary.Link{{Text: "lottery.back", Path: "/lotteries/" + o.Subject.ID(), To: o.Subject.ID(), Primary: true}}
	if r := o.Result; r != nil {
		s.Figures = Figures(store.EntrantList{Added: r.Added, Repeated: r.Repeated, Rejected: r.Rejected})
		s.Links = append(s.Links, summary.Link{Text: "lottery.see_receipt", Path: "/lotteries/" + o.Subject.ID() + "/lists/" + r.List, To: r.List})
	}
	return s, nil
}

// Figures are the head of a list's receipt.
func Figures(list store.EntrantList) []summary.Figure {
	return []summary.Figure{{Label: "common.added", Value: list.Added}, {Label: "lottery.repeated", Value: list.Repeated}, {Label: "lottery.rejected", Value: list.Rejected}}
}

// Announce implements runner.Announcer. The reason for a failure may quote the file, so it stays out of notifications.
func (Importer) Announce(_ context.Context, run store.Run, notice *runner.Notice) error {
	if run.State == store.Failed {
		notice.Text = message.New("runner.notice_failed", run.Title)
	}
	return nil
}
