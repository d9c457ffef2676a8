package store

import (
	"context"
	"errors"
	"time"

	"github.com/pressly/goose/v3"

	"steward/internal/loop"
	"steward/internal/pgconfig"
	"steward/internal/problem"
)

// OpenPostgres connects to a PostgreSQL database.
func OpenPostgres(ctx context.Context, address string) (*Store, error) {
	opened, err := pgconfig.Open(address)
	if err != nil {
		return nil, problem.Flag("", "--db must be a URL such as postgres://user:password@host/steward.")
	}
	db := pool(opened, 16)
	s := &Store{reader: db, writer: db, now: "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"}
	if err := s.migratePostgres(ctx); err != nil {
		return nil, s.abandon(err)
	}
	return s, nil
}

// migratePostgres makes the processes that start together take turns. The lock belongs
// to a transaction, since behind a pooler one that belongs to a session may never be released.
func (s *Store) migratePostgres(ctx context.Context) error {
	const lockID = 0x5374657761726400 // "Steward"
	for {
		tx, err := s.writer.BeginTxx(ctx, nil)
		if err != nil {
			return err
		}
		var locked bool
		err = tx.GetContext(ctx, &locked, "SELECT pg_try_advisory_xact_lock($1)", int64(lockID))
		if locked {
			err = s.migrate(ctx, goose.DialectPostgres)
		}
		err = errors.Join(err, tx.Rollback())
		if locked || err != nil {
			return err
		}
		if err := loop.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
