// Package store holds all of Steward's SQL, written once for SQLite and PostgreSQL.
//
// A transaction travels in the context: any method called with the context that
// Tx passes to its function takes part in that transaction.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"modernc.org/sqlite"

	"steward/internal/problem"
	"steward/migrations"
)

// Store is an open database at the current schema.
type Store struct {
	// On SQLite writers queue for one connection, which is fairer and quicker than its busy handler.
	reader, writer *sqlx.DB
	sqlite         bool
	// now is the database's clock as an SQL expression. Leases use it, so that
	// machines whose clocks differ still agree on them.
	now string
}

// OpenSQLite opens or makes the database file, readable by its owner alone.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	guard := flock.New(path + ".lock")
	if _, err := guard.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer guard.Close()
	// Closing any descriptor of a database drops this process's locks on it, so only a new file is opened here.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "secure_delete(ON)",
			"wal_autocheckpoint(10000)", // one batch of scattered joins fills the default 1,000 pages, and so is written twice
		},
	}.Encode()}
	connector, err := sqlite.NewConnector(dsn.String())
	if err != nil {
		return nil, err
	}
	reader, writer := sql.OpenDB(preparingConnector{connector}), sql.OpenDB(preparingConnector{connector})
	s := &Store{reader: pool(reader, 8), writer: pool(writer, 1), sqlite: true, now: "CAST(unixepoch('subsec') * 1000 AS BIGINT)"}
	return s.migrated(ctx, goose.DialectSQLite3)
}

// OpenPostgres connects to a PostgreSQL database.
func OpenPostgres(ctx context.Context, address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil { // its text may quote the password
		return nil, problem.New(problem.Invalid, "--db must be a URL such as postgres://user:password@host/steward.")
	}
	// A frozen process must not keep rows locked past its leases.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = "8000"
	db := pool(stdlib.OpenDB(*config), 16)
	s := &Store{reader: db, writer: db, now: "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	return s.migrated(ctx, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func pool(db *sql.DB, size int) *sqlx.DB {
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	wrapped := sqlx.NewDb(db, "")
	wrapped.Mapper = columnMapper
	return wrapped
}

// migrated brings the schema up to date, or closes the store.
func (s *Store) migrated(ctx context.Context, dialect goose.Dialect, options ...goose.ProviderOption) (_ *Store, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("cannot open the database: %w", err), s.Close())
		}
	}()
	provider, err := goose.NewProvider(dialect, s.writer.DB, migrations.Files, options...)
	if err != nil {
		return nil, err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil { // several first starts race to make goose's own table
		if found, known, err = provider.GetVersions(ctx); err != nil {
			return nil, err
		}
	}
	if found > known {
		return nil, problem.New(problem.Conflict,
			"it was made by a newer Steward (schema %d; this one knows %d) and was left untouched. Upgrade this program.", found, known)
	}
	if found < known {
		if _, err := provider.Up(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close releases the connections.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// Now reads the database's clock.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	now, err := one[Time](ctx, s, "clock", "SELECT "+s.now)
	return now.Time, err
}

// Backup writes a consistent copy of a SQLite database to a new file, while others use it.
func (s *Store) Backup(ctx context.Context, path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := s.reader.ExecContext(ctx, "VACUUM INTO $1", path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return file.Sync()
}

// Scrub empties SQLite's write-ahead log, the last place where deleted rows could be read.
func (s *Store) Scrub(ctx context.Context) error {
	if !s.sqlite {
		return nil
	}
	return s.exec(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
}

// Meta returns a value that all processes share, first storing initial if there is none.
func (s *Store) Meta(ctx context.Context, name, initial string) (string, error) {
	value, err := one[string](ctx, s, name, "SELECT value FROM meta WHERE name = $1", name)
	if !problem.Is(err, problem.NotFound) {
		return value, err
	}
	if err := s.exec(ctx, "INSERT INTO meta VALUES ($1, $2) ON CONFLICT DO NOTHING", name, initial); err != nil {
		return "", err
	}
	return s.Meta(ctx, name, initial)
}

// SetMeta replaces a shared value.
func (s *Store) SetMeta(ctx context.Context, name, value string) error {
	return s.exec(ctx, "INSERT INTO meta VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
}
