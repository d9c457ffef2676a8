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

	_ "modernc.org/sqlite" // the "sqlite" driver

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
		return Database{}, problem.New(problem.Invalid, "The source %q must be postgres://user:password@host/database or sqlite:PATH.", name)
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
		return d, problem.Field("database", "There is no source database %q. Start Steward with --source NAME=URL.", name)
	}
	return d, nil
}

type sqlReader struct {
	Database
	query string
}

func (r sqlReader) readAll(ctx context.Context, _ *numbering, emit func(string, reading)) error {
	return r.each(ctx, "", nil, emit)
}

func (r sqlReader) read(ctx context.Context, ids []string) ([]reading, error) {
	// An id with a NUL is in no database, and PostgreSQL would refuse the question.
	list, err := json.Marshal(slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return strings.Contains(id, "\x00") }))
	if err != nil {
		return nil, err
	}
	values := map[string][]string{}
	err = r.each(ctx, " AND CAST(id AS TEXT) IN ("+r.ids+")", []any{string(list)}, func(id string, row reading) { values[id] = append(values[id], row.value) })
	readings := make([]reading, len(ids))
	for i, id := range ids {
		slices.Sort(values[id])
		readings[i].value = strings.Join(values[id], valueBreak)
	}
	return readings, err
}

// each runs the admin's query in a transaction that cannot write.
func (r sqlReader) each(ctx context.Context, condition string, args []any, emit func(string, reading)) (err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = problem.New(problem.Invalid, "The source database cannot be read: %v.", err)
		}
	}()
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
