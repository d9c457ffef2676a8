package purge

import (
	"context"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
)

// Facts implements runner.Describer.
func (Kind) Facts(p Params) []summary.Fact {
	facts := p.ChoiceFacts()
	if p.DryRun {
		return append(facts, summary.Fact{Label: "purge.dry_run", Text: "purge.deletes_nothing"})
	}
	limit := summary.Fact{Label: "purge.cap", Text: "common.none"}
	if p.Max != nil {
		limit.Text = message.New("common.text", p.Max)
	}
	backup := summary.Fact{Label: "purge.backup", Text: "common.none"}
	if p.Backup {
		backup.Text = "purge.backup_made"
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
	add(p.FromRun != "", summary.Fact{Label: "purge.only", Text: "purge.only_listed", Path: "/runs/" + p.FromRun, To: p.FromRun})
	add(len(p.Patterns) > 0, summary.Fact{Label: message.New("count.patterns", len(p.Patterns)), Names: p.Patterns})
	add(len(p.Prefixes) > 0, summary.Fact{Label: message.New("count.prefixes", len(p.Prefixes)), Names: p.Prefixes})
	add(len(p.Excludes) > 0, summary.Fact{Label: "keyspace.except", Names: p.Excludes})
	add(p.Regex != "", summary.Fact{Label: "keyspace.also_matching", Names: []keyname.Name{keyname.Name(p.Regex)}})
	add(p.MembersOf != "", summary.Fact{Label: "keyspace.members_of", Names: []keyname.Name{p.MembersOf}})
	add(p.Type != "", summary.Fact{Label: "keyspace.type", Text: message.Text(p.Type)})
	add(p.NoTTL, summary.Fact{Label: "keyspace.expiry", Text: "keyspace.no_ttl"})
	add(p.Rate > 0, summary.Fact{Label: "purge.pace", Text: message.New("purge.per_second", p.Rate)})
	return facts
}

// Summarize implements runner.Summarizer.
func (k Kind) Summarize(ctx context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, err error) {
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("purge.matched", r.Matched)
	s.Count("purge.deleted_count", r.Deleted)
	s.CountIfAny("purge.protected", r.Protected)
	s.CountIfAny("purge.too_large", r.TooLarge)
	s.CountIfAny("purge.changing", r.Changing)
	s.List("purge.left", r.Left)
	if runner.Active(o.State) {
		return s, nil
	}
	if r.Unsettled > 0 {
		s.Warn(message.New("purge.cut_off", message.New("count.more_keys", r.Unsettled)))
	}
	if o.State == store.Succeeded && r.Matched+r.TooLarge == 0 {
		s.Warn(message.Sentences("purge.nothing_matched", o.Params.Hint(r.Protected)))
	}
	if r.Matched+r.Unsettled > 0 {
		s.Links = append(s.Links, summary.Link{Text: "purge.download", Path: "/runs/" + o.ID + "/report"})
	}
	if !o.Params.DryRun {
		err = k.summarizeBackup(ctx, o.Run, &s)
		return s, err
	}
	s.Output = func(w io.Writer) error { return k.WriteReport(ctx, o.ID, w) }
	if o.State == store.Succeeded && r.Matched > 0 {
		s.Actions = append(s.Actions, summary.Action{
			Text: "purge.apply", Path: "/runs/" + o.ID + "/purge", Primary: true, Command: "To delete just these: scheduler purge --from-run " + o.ID,
		})
	}
	return s, nil
}

// summarizeBackup says what has become of a purge's backup, and what can be done with it.
func (k Kind) summarizeBackup(ctx context.Context, run store.Run, s *summary.Summary) error {
	undos, err := k.Store.Runs(ctx, store.RunFilter{Subject: run.AsSubject(), Kinds: []string{UndoName}}, store.Page{Limit: 1})
	if err != nil {
		return err
	}
	undo := summary.Action{
		Text: "purge.undo", Path: "/runs/" + run.ID + "/undo", Command: "To undo it within 7 days: scheduler undo " + run.ID,
		Question: "purge.undo_question",
	}
	if run.State == store.Paused {
		undo.Question = message.Sentences(undo.Question, "purge.undo_cancels")
	}
	undoing := false
	for _, latest := range undos {
		undoing = runner.Active(latest.State)
		undo.Text, undo.Path = "purge.undo_again", undo.Path+"?after="+latest.ID
		s.Notes = append(s.Notes, noteOfUndo(latest))
	}
	expired, err := k.Store.BackupExpired(ctx, run.ID)
	if err != nil {
		return err
	}
	if expired {
		s.Facts = append(s.Facts, summary.Fact{Label: "purge.backup_now", Text: "purge.backup_gone"})
		return nil
	}
	size, err := k.Store.BackupSize(ctx, run.ID)
	if err != nil || size == 0 {
		return err
	}
	bytes := humanize.Bytes(uint64(size))
	kept := message.New("purge.backup_size", bytes)
	if runner.Finished(run.State) {
		kept = message.New("purge.backup_until", bytes, message.Time(run.FinishedAt.Add(store.BackupLife).Truncate(time.Minute)))
	}
	s.Facts = append(s.Facts, summary.Fact{Label: "purge.backup_now", Text: kept})
	if undoing {
		return nil
	}
	s.Actions = append(s.Actions, undo)
	if runner.Finished(run.State) {
		s.Actions = append(s.Actions, summary.Action{
			Text: "purge.drop_backup", Path: "/runs/" + run.ID + "/backup/drop",
			Question: message.New("purge.drop_backup_question", bytes),
			Danger:   true,
		})
	}
	return nil
}

func noteOfUndo(undo store.Run) summary.Note {
	state := message.New("purge.undo_is", undo.Actor, undo.State)
	switch undo.State {
	case store.Succeeded:
		state = message.New("purge.undo_finished", undo.Actor)
	case store.Failed:
		state = message.New("purge.undo_failed", undo.Actor)
	}
	text := message.Sentences(state, undo.Status)
	return summary.Note{Text: text, Path: "/runs/" + undo.ID, Warn: undo.State != store.Succeeded}
}

// Summarize implements runner.Summarizer.
func (Undo) Summarize(_ context.Context, o runner.Outcome[UndoParams, UndoResult]) (s summary.Summary, _ error) {
	s.Links = []summary.Link{{Text: "purge.undone_purge", Path: "/runs/" + o.Subject.ID(), To: o.Subject.ID()}}
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("purge.restored_count", r.Restored)
	s.CountIfAny("purge.existing", r.Existing)
	s.CountIfAny("purge.expired", r.Expired)
	s.CountIfAny("purge.rejected", r.Rejected)
	s.List("purge.not_restored", r.Left)
	if len(r.Left) > 0 {
		s.Links = append(s.Links, summary.Link{Text: "purge.download", Path: "/runs/" + o.ID + "/report", Command: "To list them all: scheduler report " + o.ID})
	}
	return s, nil
}
