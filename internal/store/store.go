// Package store holds all of Steward's SQL, written once for SQLite and PostgreSQL.
//
// A transaction travels in a context of the type Tx: any method that is given one takes part in it.
// The methods that make sense only in a transaction take nothing else.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"steward/internal/problem"
	"steward/migrations"
)

// Store is an open database at the current schema.
type Store struct {
	// On SQLite writers queue for one connection, which is fairer and quicker than its busy handler.
	reader, writer *sqlx.DB
	sqlite         bool
	path           string // of the SQLite file
	disk           diskState
	// now is the database's clock as an SQL expression. Leases use it, so that
	// machines whose clocks differ still agree on them.
	now string
}

func pool(db *sql.DB, size int) *sqlx.DB {
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	wrapped := sqlx.NewDb(db, "postgres") // for its $1 placeholders, which SQLite takes too
	wrapped.Mapper = columnMapper
	return wrapped
}

// migrate brings the schema up to date.
func (s *Store) migrate(ctx context.Context, dialect goose.Dialect) error {
	provider, err := goose.NewProvider(dialect, s.writer.DB, migrations.Files, goose.WithGoMigrations(migrations.InGo()...))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("it was made by a newer Steward (schema %d; this one knows %d) and was left untouched. Upgrade this program", found, known)
	}
	if found < known {
		_, err = provider.Up(ctx)
	}
	return err
}

// abandon closes a store that could not be made ready.
func (s *Store) abandon(cause error) error {
	return errors.Join(fmt.Errorf("cannot open the database: %w", s.explain(cause)), s.Close())
}

// Close releases the connections.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// Now reads the database's clock.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	now, err := one[Time](ctx, s, "store.row", "SELECT "+s.now)
	return now.Time, err
}

// Meta returns a value that all processes share, or "" if there is none.
func (s *Store) Meta(ctx context.Context, name string) (string, error) {
	value, err := one[string](ctx, s, "store.row", "SELECT value FROM meta WHERE name = $1", name)
	if problem.Is(err, problem.NotFound) {
		return "", nil
	}
	return value, err
}

// InitMeta is Meta that first stores initial if there is no value.
func (s *Store) InitMeta(ctx context.Context, name, initial string) (string, error) {
	value, err := s.Meta(ctx, name)
	if err != nil || value != "" {
		return value, err
	}
	if err := s.exec(ctx, "INSERT INTO meta VALUES ($1, $2) ON CONFLICT DO NOTHING", name, initial); err != nil {
		return "", err
	}
	return s.Meta(ctx, name)
}

// SetMeta replaces a shared value.
func (s *Store) SetMeta(ctx context.Context, name, value string) error {
	return s.exec(ctx, "INSERT INTO meta VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
}

// DeleteMeta removes a shared value.
func (s *Store) DeleteMeta(ctx context.Context, name string) error {
	return s.exec(ctx, "DELETE FROM meta WHERE name = $1", name)
}
