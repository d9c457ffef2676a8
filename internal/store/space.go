package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"steward/internal/loop"
)

// enableShrinking lets a SQLite file give space back. One that was made without that is rewritten, once.
func (s *Store) enableShrinking(ctx context.Context) error {
	const incremental = 2
	modes, err := returning[int](ctx, s, "SELECT auto_vacuum FROM pragma_auto_vacuum")
	if err != nil || modes[0] == incremental {
		return err
	}
	if err := s.exec(ctx, "VACUUM"); err != nil {
		slog.Warn("the database cannot give space back until it has been rewritten, which is tried again at the next start", "error", err)
	}
	_, err = s.emptyLog(ctx)
	return err
}

// Shrink gives the disk the space of what has been deleted from a SQLite file, in steps that hold up no other writer.
func (s *Store) Shrink(ctx context.Context) error {
	const slack = 2048 // pages that are kept for the next writes: 8 MB
	if !s.sqlite {
		return nil
	}
	for shrunk := false; ; shrunk = true {
		free, err := one[int](ctx, s, "store.row", "SELECT freelist_count * (SELECT auto_vacuum FROM pragma_auto_vacuum) / 2 FROM pragma_freelist_count")
		if err != nil || free <= slack && !shrunk {
			return err
		}
		if free == 0 {
			_, err := s.emptyLog(ctx) // the file shrinks as the log is written to it
			return err
		}
		if err := s.exec(ctx, "PRAGMA incremental_vacuum(256)"); err != nil {
			return err
		}
		if err := loop.Sleep(ctx, betweenSteps); err != nil {
			return err
		}
	}
}

// betweenSteps lets other processes in between the steps of a long series of writes.
const betweenSteps = 2 * time.Millisecond

// inSteps repeats a deletion of a few rows until it finds none.
func (s *Store) inSteps(ctx context.Context, query string, args ...any) error {
	for first := true; ; first = false {
		more, err := s.changed(ctx, query, args...)
		if !more || err != nil {
			return err
		}
		if !first && current(ctx) == nil {
			time.Sleep(betweenSteps)
		}
	}
}

// Scrub removes what is left of deleted rows, and reports whether it could: a reader that began before they were deleted keeps them.
func (s *Store) Scrub(ctx context.Context) (bool, error) {
	if s.sqlite {
		return s.emptyLog(ctx)
	}
	// VACUUM passes over the rows that a snapshot still needs, so it must come after those that are open now.
	horizon, err := returning[int64](ctx, s, "SELECT txid_current() % 4294967296")
	if err != nil {
		return false, err
	}
	for range 10 {
		older, err := one[int](ctx, s, "store.row", `SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND backend_type = 'client backend' AND age(backend_xmin) > age(CAST(CAST(CAST($1 AS BIGINT) AS TEXT) AS xid))`, horizon[0])
		if err != nil {
			return false, err
		}
		if older == 0 {
			return true, s.vacuum(ctx, "blobs, joins, removals, places, dead_letters, uploads, runs, run_params, run_log")
		}
		if err := loop.Sleep(ctx, 20*time.Millisecond); err != nil {
			return false, err
		}
	}
	return false, nil
}

// vacuum has PostgreSQL free the deleted rows of some tables now. It blocks neither readers nor writers, and may take long.
func (s *Store) vacuum(ctx context.Context, tables string) error {
	if s.sqlite {
		return nil
	}
	_, err := s.writer.ExecContext(ctx, "VACUUM "+tables)
	return s.explain(err)
}

// emptyLog writes SQLite's log to the file and truncates it, unless a reader needs it. It does not wait, since writers would too.
func (s *Store) emptyLog(ctx context.Context) (emptied bool, err error) {
	var result struct{ Busy, Log, Checkpointed int }
	if err := s.reader.GetContext(ctx, &result, "PRAGMA wal_checkpoint(PASSIVE)"); err != nil { // the bulk, beside the writers
		return false, s.explain(err)
	}
	conn, err := s.writer.Connx(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx = context.WithoutCancel(ctx)
	if _, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 20"); err != nil {
		return false, err
	}
	err = conn.GetContext(ctx, &result, "PRAGMA wal_checkpoint(TRUNCATE)")
	_, resetErr := conn.ExecContext(ctx, "PRAGMA "+busyTimeout)
	return err == nil && result.Busy == 0, errors.Join(s.explain(err), resetErr)
}
