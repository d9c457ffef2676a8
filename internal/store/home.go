package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A database records its home: facts about where it is kept, which a copy of its rows does not bring along.
// When the record and the facts differ, it has been restored from a copy.
const (
	homeMeta     = "home"
	timelineMeta = "home timeline"
	changesMeta  = "home changes"
)

// Home is where the database is now.
type Home struct {
	// place is the SQLite file's birth, or the ids of the PostgreSQL cluster, database and table.
	place string
	// timeline changes when PostgreSQL recovers to a point in time, and also at a failover. It is empty if unknown.
	timeline string
	// changes is the count in the witness file, which shows a copy that was written over the SQLite file itself.
	changes int64
}

// Home finds out where the database is. Call it outside a transaction.
func (s *Store) Home(ctx context.Context) (home Home, err error) {
	if s.sqlite {
		witnessed, _ := os.ReadFile(s.witnessPath()) // without the file, nothing is witnessed
		home.changes, _ = strconv.ParseInt(strings.TrimSpace(string(witnessed)), 10, 64)
		home.place, err = fileBirth(s.path)
		return home, err
	}
	for _, query := range []string{
		"SELECT CAST(system_identifier AS TEXT) FROM pg_control_system()",
		"SELECT oid || '/' || CAST(CAST('meta' AS regclass) AS oid) FROM pg_database WHERE datname = current_database()",
	} {
		fact, err := s.serverFact(ctx, query)
		if err != nil {
			return home, err
		}
		home.place += "/" + fact
	}
	home.timeline, err = s.serverFact(ctx, "SELECT substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)")
	return home, err
}

// serverFact returns "" for a function that the server lacks or denies, as managed services may.
func (s *Store) serverFact(ctx context.Context, query string) (string, error) {
	const notSupported, notInThisState, deniedOrMissing = "0A", "55", "42" // classes of SQLSTATE
	fact, err := one[string](ctx, s, "store.row", query)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code[:2] {
		case notSupported, notInThisState, deniedOrMissing:
			return "", nil
		}
	}
	return fact, err
}

// Standing is how a database's record of its home compares with the facts.
type Standing int

// The standings.
const (
	AtHome Standing = iota
	Unrecorded
	// OnAnotherTimeline is a failover if Steward ran through it, and otherwise may be a recovery to an earlier time.
	OnAnotherTimeline
	Restored
)

// Standing compares the record with the facts.
func (s *Store) Standing(ctx context.Context, home Home) (Standing, error) {
	rows, err := all[struct{ Name, Value string }](ctx, s, "SELECT name, value FROM meta WHERE name IN ($1, $2, $3)", homeMeta, timelineMeta, changesMeta)
	if err != nil {
		return AtHome, err
	}
	recorded := map[string]string{}
	for _, row := range rows {
		recorded[row.Name] = row.Value
	}
	changes, _ := strconv.ParseInt(recorded[changesMeta], 10, 64)
	switch {
	case recorded[homeMeta] == "":
		return s.firstStanding(ctx)
	case recorded[homeMeta] != home.place || changes < home.changes:
		return Restored, nil
	case home.timeline != "" && home.timeline != recorded[timelineMeta]:
		return OnAnotherTimeline, nil
	}
	return AtHome, nil
}

// firstStanding knows a dump of schema 5, which recorded no home: its migrations' rows were all loaded in one transaction.
func (s *Store) firstStanding(ctx context.Context) (Standing, error) {
	if s.sqlite {
		return Unrecorded, nil
	}
	writers, err := one[int](ctx, s, "store.row", "SELECT count(DISTINCT CAST(xmin AS TEXT)) FROM goose_db_version WHERE version_id <= 5")
	if writers == 1 {
		return Restored, err
	}
	return Unrecorded, err
}

// RecordHome makes this the database's home.
func (s *Store) RecordHome(ctx context.Context, home Home) error {
	for name, value := range map[string]string{homeMeta: home.place, timelineMeta: home.timeline, changesMeta: strconv.FormatInt(home.changes, 10)} {
		if err := s.SetMeta(ctx, name, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) witnessPath() string { return s.path + ".witness" }

// Witness counts, in the transaction and then in a file beside a SQLite database, a change that an earlier copy would lack.
// The file is written only after the commit, so it can lag behind the database but never lead it.
func (s *Store) Witness(tx Tx) error {
	if !s.sqlite {
		return nil
	}
	counts, err := returning[int64](tx, s, "UPDATE meta SET value = value + 1 WHERE name = $1 RETURNING CAST(value AS BIGINT)", changesMeta)
	if err != nil || len(counts) == 0 {
		return err
	}
	tx.AfterCommit(func(context.Context) {
		if err := s.writeWitness(counts[0]); err != nil {
			slog.Warn("cannot write the database's witness file", "error", err)
		}
	})
	return nil
}

func (s *Store) writeWitness(count int64) error {
	file, err := os.OpenFile(s.witnessPath(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%20d\n", count) // always as long, so that it needs no truncating
	return errors.Join(err, file.Close())
}
