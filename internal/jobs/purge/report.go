package purge

import (
	"bufio"
	"context"
	"io"

	"steward/internal/keyname"
	"steward/internal/pack"
)

// WriteReport writes the names that a purge deleted, that a dry run would, or that an
// undo could not restore: one a line, quoted where keyname.Name.String quotes.
func (k Kind) WriteReport(ctx context.Context, runID string, w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	for data, err := range k.Store.Chunks(ctx, reportOf(runID)) {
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
