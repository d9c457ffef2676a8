package purge

import (
	"bufio"
	"context"
	"io"

	"steward/internal/keyname"
	"steward/internal/pack"
	"steward/internal/store"
)

// WriteReport writes the names that a purge deleted, that a dry run would, or that an
// undo could not restore: one a line, quoted where keyname.Name.String quotes.
func WriteReport(ctx context.Context, db *store.Store, runID string, w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	for data, err := range db.Chunks(ctx, reportOf(runID)) {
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
