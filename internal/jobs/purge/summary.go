package purge

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/words"
)

// Facts implements runner.Describer.
func (Kind) Facts(p Params) []summary.Fact {
	facts := p.ChoiceFacts()
	if p.DryRun {
		return append(facts, summary.Fact{Label: "Dry run", Text: "Deletes nothing"})
	}
	limit := summary.Fact{Label: "Cap", Text: "None"}
	if p.Max != nil {
		limit.Text = words.Number(*p.Max)
	}
	backup := summary.Fact{Label: "Backup", Text: "None"}
	if p.Backup {
		backup.Text = "Kept for 7 days"
	}
	return append(facts, limit, backup)
}

// ChoiceFacts say which names the purge takes, and how fast.
func (p Params) ChoiceFacts() []summary.Fact {
	var facts []summary.Fact
	add := func(set bool, fact summary.Fact) {
		if set {
			facts = append(facts, fact)
		}
	}
	add(p.FromRun != "", summary.Fact{Label: "Only", Text: "Those that the dry run listed, if they still meet its conditions", Path: "/runs/" + p.FromRun})
	add(len(p.Patterns) > 0, summary.Fact{Label: words.Count(len(p.Patterns), "pattern"), Names: p.Patterns})
	add(len(p.Prefixes) > 0, summary.Fact{Label: "Prefixes: " + words.Number(len(p.Prefixes)), Names: p.Prefixes})
	add(len(p.Excludes) > 0, summary.Fact{Label: "Except", Names: p.Excludes})
	add(p.Regex != "", summary.Fact{Label: "Also matching", Names: []keyname.Name{keyname.Name(p.Regex)}})
	add(p.MembersOf != "", summary.Fact{Label: "Members of", Names: []keyname.Name{p.MembersOf}})
	add(p.Type != "", summary.Fact{Label: "Type", Text: p.Type})
	add(p.NoTTL, summary.Fact{Label: "Expiry", Text: "Only keys that never expire"})
	add(p.Rate > 0, summary.Fact{Label: "Pace", Text: words.Number(p.Rate) + " a second"})
	return facts
}

// Summarize implements runner.Summarizer.
func (k Kind) Summarize(ctx context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, err error) {
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("Matched", r.Matched)
	s.Count("Deleted", r.Deleted)
	s.CountIfAny("Protected, so skipped", r.Protected)
	s.CountIfAny("Too large to back up", r.TooLarge)
	s.CountIfAny("Changing too often to back up", r.Changing)
	s.List("These were left in place:", r.Left)
	if runner.Active(o.State) {
		return s, nil
	}
	if r.Unsettled > 0 {
		s.Warn(fmt.Sprintf("It was cut off while deleting %s. They are in the list, and may be gone.", words.Count(r.Unsettled, "more key")))
	}
	if o.State == store.Succeeded && r.Matched+r.TooLarge == 0 {
		s.Warn("Nothing matched. " + o.Params.Hint(r.Protected))
	}
	if r.Matched+r.Unsettled > 0 {
		s.Links = append(s.Links, summary.Link{Text: "Download the list", Path: "/runs/" + o.ID + "/report"})
	}
	if !o.Params.DryRun {
		err = k.summarizeBackup(ctx, o.Run, &s)
		return s, err
	}
	s.Output = func(w io.Writer) error { return k.WriteReport(ctx, o.ID, w) }
	if o.State == store.Succeeded && r.Matched > 0 {
		s.Actions = append(s.Actions, summary.Action{Link: summary.Link{
			Text: "Purge these…", Path: "/runs/" + o.ID + "/purge", Primary: true, Command: "To delete just these: scheduler purge --from-run " + o.ID,
		}})
	}
	return s, nil
}

// summarizeBackup says what has become of a purge's backup, and what can be done with it.
func (k Kind) summarizeBackup(ctx context.Context, run store.Run, s *summary.Summary) error {
	undos, err := k.Store.Runs(ctx, store.RunFilter{Subject: run.ID, Kinds: []string{UndoName}}, store.Page{Limit: 1})
	if err != nil {
		return err
	}
	undo := summary.Action{
		Link:     summary.Link{Text: "Undo", Path: "/runs/" + run.ID + "/undo", Command: "To undo it within 7 days: scheduler undo " + run.ID},
		Question: "Bring the deleted keys back? A key that exists again is left as it is.",
	}
	undoing := false
	for _, latest := range undos {
		undoing = runner.Active(latest.State)
		undo.Text = "Undo again"
		s.Notes = append(s.Notes, noteOfUndo(latest))
	}
	expired, err := k.Store.BackupExpired(ctx, run.ID)
	if err != nil {
		return err
	}
	if expired {
		s.Facts = append(s.Facts, summary.Fact{Label: "Backup now", Text: "Expired or dropped"})
		return nil
	}
	size, err := k.Store.BackupSize(ctx, run.ID)
	if err != nil || size == 0 {
		return err
	}
	bytes := humanize.Bytes(uint64(size))
	s.Facts = append(s.Facts, summary.Fact{Label: "Backup now", Text: bytes})
	if undoing {
		return nil
	}
	s.Actions = append(s.Actions, undo)
	if runner.Finished(run.State) {
		s.Actions = append(s.Actions, summary.Action{
			Link:     summary.Link{Text: "Drop the backup", Path: "/runs/" + run.ID + "/backup/drop"},
			Question: "That frees " + bytes + " in Steward’s database. The purge can then never be undone.",
			Danger:   true,
		})
	}
	return nil
}

func noteOfUndo(undo store.Run) summary.Note {
	state := "is " + string(undo.State)
	switch undo.State {
	case store.Succeeded:
		state = "has finished"
	case store.Failed:
		state = "has failed"
	}
	text := fmt.Sprintf("%s started an undo, and it %s. %s", undo.Actor, state, undo.Status)
	return summary.Note{Text: text, Path: "/runs/" + undo.ID, Warn: undo.State != store.Succeeded}
}

// Summarize implements runner.Summarizer.
func (Undo) Summarize(_ context.Context, o runner.Outcome[UndoParams, UndoResult]) (s summary.Summary, _ error) {
	s.Links = []summary.Link{{Text: "The purge that this undoes", Path: "/runs/" + o.Subject}}
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("Restored", r.Restored)
	s.CountIfAny("Exist again, so left alone", r.Existing)
	s.CountIfAny("Would have expired", r.Expired)
	s.CountIfAny("Unreadable to this Redis", r.Rejected)
	s.List("Not restored:", r.Left)
	if len(r.Left) > 0 {
		s.Links = append(s.Links, summary.Link{Text: "Download the list", Path: "/runs/" + o.ID + "/report", Command: "To list them all: scheduler report " + o.ID})
	}
	return s, nil
}
