package store

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"steward/internal/message"
	"steward/internal/problem"
)

// columnsOf returns the columns of a row type.
func columnsOf[T any]() []string {
	var names []string
	for _, field := range columnMapper.TypeMap(reflect.TypeFor[T]()).Index {
		if !field.Embedded && !strings.Contains(field.Path, ".") { // the fields of a Time, say, are not columns
			names = append(names, field.Path)
		}
	}
	return names
}

// columnsExcept lists T's columns for a SELECT that leaves out the large ones.
func columnsExcept[T any](left ...string) string {
	return strings.Join(slices.DeleteFunc(columnsOf[T](), func(name string) bool { return slices.Contains(left, name) }), ", ")
}

// insert adds rows, all or none, and returns how many were new. onConflict is what follows ON CONFLICT, if anything.
func insert[T any](ctx context.Context, s *Store, table, onConflict string, rows ...T) (added int64, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	columns := columnsOf[T]()
	query := "INSERT INTO " + table + " (" + strings.Join(columns, ", ") + ") VALUES (:" + strings.Join(columns, ", :") + ")"
	if onConflict != "" {
		query += " ON CONFLICT " + onConflict
	}
	if len(rows) == 1 {
		return s.insertBound(ctx, query, rows)
	}
	// SQLite is quickest with one statement used again for each row, and PostgreSQL with few round trips.
	write := insertInGroups[T]
	if s.sqlite {
		write = insertEach[T]
	}
	err = s.Tx(ctx, func(tx Tx) error {
		added, err = write(tx, s, query, rows)
		return err
	})
	return added, err
}

// insertBound adds a slice of rows in one statement.
func (s *Store) insertBound(ctx context.Context, query string, rows any) (int64, error) {
	statement, args, err := s.writer.BindNamed(query, rows)
	if err != nil {
		return 0, fmt.Errorf("bind the rows to insert: %w", err)
	}
	return s.affected(ctx, statement, args...)
}

func insertInGroups[T any](ctx context.Context, s *Store, query string, rows []T) (added int64, _ error) {
	for group := range slices.Chunk(rows, 50) {
		n, err := s.insertBound(ctx, query, group)
		if err != nil {
			return 0, err
		}
		added += n
	}
	return added, nil
}

// insertEach runs in a transaction.
func insertEach[T any](ctx context.Context, s *Store, query string, rows []T) (added int64, _ error) {
	statement, err := current(ctx).PrepareNamedContext(ctx, query)
	if err != nil {
		return 0, fmt.Errorf("prepare to insert: %w", err)
	}
	defer statement.Close()
	for i := range rows {
		result, err := statement.ExecContext(ctx, &rows[i])
		if err != nil {
			return 0, s.explain(err)
		}
		n, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		added += n
	}
	return added, nil
}

// add inserts rows that cannot conflict.
func add[T any](ctx context.Context, s *Store, table string, rows ...T) error {
	_, err := insert(ctx, s, table, "", rows...)
	return err
}

// put inserts rows, or replaces those with the same keys.
func put[T any](ctx context.Context, s *Store, table, key string, rows ...T) error {
	var sets []string
	for _, name := range columnsOf[T]() {
		if !slices.Contains(strings.Split(key, ", "), name) {
			sets = append(sets, name+" = excluded."+name)
		}
	}
	_, err := insert(ctx, s, table, "("+key+") DO UPDATE SET "+strings.Join(sets, ", "), rows...)
	return err
}

// putNamed is put for a table whose rows people tell apart by name.
func putNamed[T any](ctx context.Context, s *Store, table, id, name string, row T) error {
	return s.Tx(ctx, func(tx Tx) error {
		if err := s.Lock(tx, table); err != nil {
			return err
		}
		others, err := all[string](tx, s, "SELECT id FROM "+table+" WHERE name = $1 AND id <> $2", name, id)
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return &problem.Error{Code: problem.Conflict, Field: "name", Message: message.New("common.name_taken", name)}
		}
		return put(tx, s, table, "id", row)
	})
}
