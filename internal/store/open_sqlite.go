package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

const busyTimeout = "busy_timeout(30000)"

var sqlitePragmas = []string{
	busyTimeout, "foreign_keys(ON)", "secure_delete(ON)", "synchronous(FULL)",
	"fullfsync(ON)", "checkpoint_fullfsync(ON)", // on macOS a plain fsync leaves the data in the drive's cache
	"wal_autocheckpoint(10000)", // one batch of scattered joins fills the default 1,000 pages, and so is written twice
	"journal_size_limit(67108864)",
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
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_txlock": {"immediate"}, "_pragma": sqlitePragmas}.Encode()}
	connector, err := sqlite.NewConnector(dsn.String())
	if err != nil {
		return nil, err
	}
	reader, writer := sql.OpenDB(preparingConnector{connector}), sql.OpenDB(preparingConnector{connector})
	s := &Store{reader: pool(reader, 8), writer: pool(writer, 1), sqlite: true, path: path, now: "CAST(unixepoch('subsec') * 1000 AS BIGINT)"}
	if err := s.prepareSQLite(ctx); err != nil {
		return nil, s.abandon(err)
	}
	return s, nil
}

func (s *Store) prepareSQLite(ctx context.Context) error {
	// Steward's own file is always in WAL mode, and the copy that Backup makes never is.
	copied, err := returning[bool](ctx, s, "SELECT journal_mode <> 'wal' AND EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'meta') FROM pragma_journal_mode")
	if err != nil {
		return err
	}
	if copied[0] {
		if err := s.SetMeta(ctx, homeMeta, "a copy"); err != nil {
			return err
		}
	}
	for _, pragma := range []string{"auto_vacuum = INCREMENTAL", "journal_mode = WAL"} {
		if err := s.exec(ctx, "PRAGMA "+pragma); err != nil {
			return err
		}
	}
	if err := s.migrate(ctx, goose.DialectSQLite3); err != nil {
		return err
	}
	return s.enableShrinking(ctx)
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
