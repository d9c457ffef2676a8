package tagindex

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"steward/internal/pgconfig"
	"steward/internal/problem"
)

// Database is a shop's own SQL database, which is only ever read.
type Database struct {
	db *sql.DB
	// How each engine spells the tags as text, and the ids in a JSON array.
	tags, ids string
}

// Databases are the --source databases, by name.
type Databases map[string]Database

// OpenDatabase reads postgres://… or sqlite:PATH. It does not connect yet.
func OpenDatabase(name, address string) (Database, error) {
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok {
		dsn := url.URL{Scheme: "file", OmitHost: true, Path: strings.TrimPrefix(path, "//"), RawQuery: "mode=ro&_pragma=query_only(1)&_pragma=busy_timeout(10000)"}
		db, err := sql.Open("sqlite", dsn.String())
		return Database{db, "CAST(tags AS TEXT)", "SELECT value FROM json_each($1)"}, err
	}
	db, err := pgconfig.Open(address)
	if err != nil || !strings.HasPrefix(address, "postgres") {
		return Database{}, problem.Flag("source", "The source %q must be postgres://user:password@host/database or sqlite:PATH.", name)
	}
	// By way of JSON, an array column comes out as a JSON array and text as itself.
	return Database{db, "to_jsonb(tags) #>> '{}'", "SELECT json_array_elements_text(CAST($1 AS json))"}, nil
}

// Close closes them all.
func (all Databases) Close() (err error) {
	for _, d := range all {
		err = errors.Join(err, d.db.Close())
	}
	return err
}

// Names returns their names, sorted.
func (all Databases) Names() []string { return slices.Sorted(maps.Keys(all)) }

func (all Databases) find(name string) (Database, error) {
	d, ok := all[name]
	if !ok {
		return d, problem.Field("database", "tagindex.no_database", name)
	}
	return d, nil
}

type sqlReader struct {
	Database
	query string
}

func (r sqlReader) readAll(ctx context.Context, _ *numbering, emit func(string, reading)) error {
	return r.each(ctx, wholeSilence, "", nil, emit)
}

func (r sqlReader) read(ctx context.Context, ids []string) ([]reading, error) {
	// An id with a NUL is in no database, and PostgreSQL would refuse the question.
	list, err := json.Marshal(slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return strings.Contains(id, "\x00") }))
	if err != nil {
		return nil, err
	}
	values := map[string][]string{}
	err = r.each(ctx, itemSilence, " AND CAST(id AS TEXT) IN ("+r.ids+")", []any{string(list)}, func(id string, row reading) { values[id] = append(values[id], row.value) })
	readings := make([]reading, len(ids))
	for i, id := range ids {
		slices.Sort(values[id])
		readings[i].value = strings.Join(values[id], valueBreak)
	}
	return readings, err
}

// How long a source may go without giving a row. A whole catalogue may first have to be sorted or joined.
const (
	wholeSilence = 10 * time.Minute
	itemSilence  = 30 * time.Second
)

// sourceError says whether a failure to read a source may pass: only a refusal of the query or the login itself will not.
func sourceError(err error) error {
	code := problem.Unavailable
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes of SQLSTATE for the connection, a rollback, resources, locks, a shutdown and the system.
		if !slices.Contains([]string{"08", "40", "53", "55", "57", "58"}, refusal.Code[:2]) {
			code = problem.Invalid
		}
	} else if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		if !slices.Contains([]int{sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_INTERRUPT}, refusal.Code()&0xff) {
			code = problem.Invalid
		}
	}
	return problem.New(code, "tagindex.database_unreadable", err)
}

// each runs the admin's query in a transaction that cannot write, and gives up on a source that goes silent.
func (r sqlReader) each(ctx context.Context, silence time.Duration, condition string, args []any, emit func(string, reading)) error {
	watched, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watchdog := time.AfterFunc(silence, giveUp)
	defer watchdog.Stop()
	rows := 0
	err := r.run(watched, condition, args, func(id string, row reading) {
		rows++
		if rows%256 == 1 {
			watchdog.Reset(silence)
		}
		emit(id, row)
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case watched.Err() != nil:
		return problem.New(problem.Unavailable, "tagindex.database_silent", silence)
	}
	return sourceError(err)
}

func (r sqlReader) run(ctx context.Context, condition string, args []any, emit func(string, reading)) error {
	tx, err := r.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	rows, err := tx.QueryContext(ctx, "WITH steward_source (id, tags) AS (\n"+r.query+"\n) SELECT CAST(id AS TEXT), coalesce("+r.tags+
		", '') FROM steward_source WHERE id IS NOT NULL"+condition, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id, value string
		if err := rows.Scan(&id, &value); err != nil {
			return err
		}
		emit(id, reading{value: value})
	}
	return rows.Err()
}
