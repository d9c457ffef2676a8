package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/reflectx"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/words"
)

// A struct's fields are its table's columns: JobID is job_id.
var (
	wordStart    = regexp.MustCompile(`([a-z])([A-Z])`)
	columnMapper = reflectx.NewMapperFunc("db", func(field string) string {
		return strings.ToLower(wordStart.ReplaceAllString(field, "${1}_${2}"))
	})
)

func (s *Store) reading(ctx context.Context) sqlx.QueryerContext {
	if tx := current(ctx); tx != nil {
		return tx
	}
	return s.reader
}

func (s *Store) writing(ctx context.Context) sqlx.ExtContext {
	if tx := current(ctx); tx != nil {
		return tx
	}
	return s.writer
}

// bounded keeps a statement from waiting for ever on a PostgreSQL that has gone silent. A transaction has its own limit.
func (s *Store) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.sqlite || current(ctx) != nil {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Minute)
}

// one returns the query's only row, or a NotFound error that speaks of what.
func one[T any](ctx context.Context, s *Store, what message.Message, query string, args ...any) (T, error) {
	var row T
	// Such text names no row, and PostgreSQL would fail on it.
	if slices.ContainsFunc(args, func(arg any) bool { text, ok := arg.(string); return ok && !words.Plain(text) }) {
		return row, notFound(what)
	}
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	err := sqlx.GetContext(ctx, s.reading(ctx), &row, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		return row, notFound(what)
	}
	return row, whileReading(err)
}

func whileReading(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read from the database: %w", err)
}

func notFound(what message.Message) error {
	return problem.New(problem.NotFound, "common.not_found", what)
}

func all[T any](ctx context.Context, s *Store, query string, args ...any) ([]T, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	rows := []T{}
	err := sqlx.SelectContext(ctx, s.reading(ctx), &rows, query, args...)
	return rows, whileReading(err)
}

// returning is all for a statement that writes.
func returning[T any](ctx context.Context, s *Store, query string, args ...any) ([]T, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	var rows []T
	err := sqlx.SelectContext(ctx, s.writing(ctx), &rows, query, args...)
	return rows, s.explain(err)
}

func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.affected(ctx, query, args...)
	return err
}

// execEach runs several statements on the same arguments, in one transaction.
func (s *Store) execEach(ctx context.Context, queries []string, args ...any) error {
	return s.Tx(ctx, func(tx Tx) error {
		for _, query := range queries {
			if err := s.exec(tx, query, args...); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) affected(ctx context.Context, query string, args ...any) (int64, error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	result, err := s.writing(ctx).ExecContext(ctx, query, args...)
	if err != nil {
		return 0, s.explain(fmt.Errorf("write to the database: %w", err))
	}
	return result.RowsAffected()
}

func (s *Store) changed(ctx context.Context, query string, args ...any) (bool, error) {
	n, err := s.affected(ctx, query, args...)
	return n > 0, err
}

// named finds a row by its id or else its name.
func named[T any](ctx context.Context, s *Store, what message.Message, table, ref, suffix string) (T, error) {
	return one[T](ctx, s, what, "SELECT * FROM "+table+" WHERE id = $1 OR name = $1 ORDER BY id = $1 DESC LIMIT 1"+suffix, ref)
}

// arguments numbers the values of a statement that is put together piece by piece.
type arguments []any

func (a *arguments) add(value any) string {
	*a = append(*a, value)
	return "$" + strconv.Itoa(len(*a))
}

// list returns "($1, $2)"; for no values, a list that holds nothing.
func list[T any](a *arguments, values []T) string {
	if len(values) == 0 {
		return "(NULL)"
	}
	marks := make([]string, len(values))
	for i, value := range values {
		marks[i] = a.add(value)
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

// present returns those of the values that a query finds. The query takes an owner as $1, and ends in IN.
func present[T comparable](ctx context.Context, s *Store, query, owner string, values []T) (map[T]bool, error) {
	found := map[T]bool{}
	for group := range slices.Chunk(values, 100) {
		a := arguments{owner}
		rows, err := all[T](ctx, s, query+list(&a, group), a...)
		if err != nil {
			return nil, err
		}
		for _, value := range rows {
			found[value] = true
		}
	}
	return found, nil
}

// Page asks for the rows that follow a cursor, in the order of their list.
type Page struct {
	After string // the id, or for lists in name order the name, of the last row already seen
	Limit int
}

// newestFirst ends a query that has a WHERE clause.
func (p Page) newestFirst(a *arguments) string {
	tail := " ORDER BY id DESC LIMIT " + strconv.Itoa(p.Limit)
	if p.After == "" {
		return tail
	}
	return " AND id < " + a.add(Text(p.After)) + tail
}

// countUpTo counts the rows of "table WHERE …" as far as most, so that a long history costs no more than a short one.
func (s *Store) countUpTo(ctx context.Context, most int, rows string, args ...any) (int, error) {
	return one[int](ctx, s, "store.row", "SELECT count(*) FROM (SELECT 1 FROM "+rows+" LIMIT "+strconv.Itoa(most)+") AS few", args...)
}
