package purge

import (
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/sweep"
)

// Facts implements runner.Describer.
func (Kind) Facts(p Params) []summary.Fact {
	facts := append(p.Describe(), p.CareFact())
	switch {
	case p.DryRun:
		return facts
	case p.Backup:
		return append(facts, summary.Fact{Label: "purge.backup", Text: "purge.backup_made"})
	}
	return append(facts, summary.Fact{Label: "purge.backup", Text: "common.none"})
}

// Describe says which names the purge takes, and how fast.
func (p Params) Describe() []summary.Fact {
	facts := p.ChoiceFacts()
	if p.MembersOf != "" {
		facts = append(facts, summary.Fact{Label: "keyspace.members_of", Names: []keyname.Name{p.MembersOf}})
	}
	if p.FromRun != "" {
		facts = slices.Insert(facts, 0, summary.Fact{Label: "purge.only", Text: "purge.only_listed", Path: "/runs/" + p.FromRun, To: p.FromRun})
	}
	return facts
}

// Summarize implements runner.Summarizer.
func (k Kind) Summarize(ctx context.Context, o runner.Outcome[Params, Result]) (s summary.Summary, err error) {
	r := o.Result
	if r == nil {
		return s, nil
	}
	s.Count("sweep.matched", r.Matched)
	s.Count("purge.deleted_count", r.Deleted)
	s.CountIfAny("sweep.protected", r.Protected)
	s.CountIfAny("purge.too_large", r.TooLarge)
	s.CountIfAny("purge.changing", r.Changing)
	s.List("purge.left", r.Left)
	sweep.NoteUnknownIdle(r.UnknownIdle, r.IdleDoubt, &s)
	if runner.Active(o.State) {
		return s, nil
	}
	if r.Unsettled > 0 {
		s.Warn(message.New("purge.cut_off", message.New("count.more_keys", r.Unsettled)))
	}
	if o.State == store.Succeeded && r.Matched+r.TooLarge+r.UnknownIdle == 0 {
		s.Warn(message.Sentences("sweep.nothing_matched", o.Params.spec().Hint(r.Protected)))
	}
	if r.Matched+r.Unsettled > 0 || o.Params.DryRun {
		k.OfferReport(ctx, o.Run, &s)
	}
	if !o.Params.DryRun {
		err = k.summarizeBackup(ctx, o.Run, &s)
		return s, err
	}
	if o.State == store.Succeeded && r.Matched > 0 {
		s.Actions = append(s.Actions, summary.Action{
			Text: "purge.apply", Path: "/runs/" + o.ID + "/purge", Primary: true, Command: "To delete just these: scheduler purge --from-run " + o.ID,
		})
	}
	return s, nil
}

// summarizeBackup says what has become of a purge's backup, and what can be done with it.
func (k Kind) summarizeBackup(ctx context.Context, run store.Run, s *summary.Summary) error {
	undo, err := k.UndoAction(ctx, run, "purge.undo_question", s)
	if err != nil {
		return err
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
	if undo == nil {
		return nil
	}
	s.Actions = append(s.Actions, undo...)
	if runner.Finished(run.State) {
		s.Actions = append(s.Actions, summary.Action{
			Text: "purge.drop_backup", Path: "/runs/" + run.ID + "/backup/drop",
			Question: message.New("purge.drop_backup_question", bytes),
			Danger:   true,
		})
	}
	return nil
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
		s.Links = append(s.Links, summary.Link{Text: "sweep.download", Path: "/runs/" + o.ID + "/report", Command: "To list them all: scheduler report " + o.ID})
	}
	return s, nil
}
