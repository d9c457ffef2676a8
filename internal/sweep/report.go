package sweep

import (
	"bufio"
	"context"
	"io"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/pack"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/summary"
)

// WriteReport writes the names that a run changed, that a dry run would, or that an
// undo could not restore: one a line, quoted where keyname.Name.String quotes.
func (e Engine) WriteReport(ctx context.Context, runID string, w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	for data, err := range e.Store.Chunks(ctx, ReportOf(runID)) {
		if err != nil {
			return err
		}
		names, err := pack.ReadStrings(data)
		if err != nil {
			return err
		}
		for _, name := range names {
			if _, err := out.WriteString(keyname.Name(name).String() + "\n"); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// OfferReport adds to a summary the way to its run's list of keys. In a terminal, a dry run prints that list.
func (e Engine) OfferReport(ctx context.Context, run store.Run, s *summary.Summary) {
	s.Links = append(s.Links, summary.Link{Text: "sweep.download", Path: "/runs/" + run.ID + "/report"})
	if run.DryRun {
		s.Output = func(w io.Writer) error { return e.WriteReport(ctx, run.ID, w) }
	}
}

// NoteUnknownIdle adds to a summary why some keys were not chosen.
func NoteUnknownIdle(count int64, doubt redisops.IdleDoubt, s *summary.Summary) {
	if count > 0 {
		s.Warn(unknownIdle(count, doubt))
	}
}

func unknownIdle(count int64, doubt redisops.IdleDoubt) message.Message {
	return message.New("sweep.unknown_idle", count, doubt)
}
