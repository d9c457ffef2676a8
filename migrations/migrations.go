// Package migrations holds the schema, written once for SQLite and PostgreSQL. A migration that has been released never changes.
package migrations

import (
	"context"
	"database/sql"
	"embed"

	"github.com/pressly/goose/v3"
)

// Files are the migrations written in SQL.
//
//go:embed *.sql
var Files embed.FS

// InGo returns the migrations that rewrite what SQL cannot in the same way on both engines.
func InGo() []*goose.Migration {
	return []*goose.Migration{
		goose.NewGoMigration(7, &goose.GoFunc{RunTx: storeTargetsOnce}, nil),
		goose.NewGoMigration(9, &goose.GoFunc{RunTx: hashEventIDs}, nil),
		goose.NewGoMigration(12, &goose.GoFunc{RunTx: followVixieCron}, nil),
		goose.NewGoMigration(17, &goose.GoFunc{RunTx: giveLotteriesSecrets}, nil),
	}
}

type pair struct{ key, value string }

// pairs reads all the rows of a query with two text columns.
func pairs(ctx context.Context, tx *sql.Tx, query string, args ...any) ([]pair, error) {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []pair
	for rows.Next() {
		var p pair
		if err := rows.Scan(&p.key, &p.value); err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, rows.Err()
}

// rewrite passes each value that the query finds through change, and gives the update its key and the new value.
func rewrite(ctx context.Context, tx *sql.Tx, query, update string, change func(string) (string, error)) error {
	rows, err := pairs(ctx, tx, query)
	if err != nil {
		return err
	}
	for _, row := range rows {
		value, err := change(row.value)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, update, row.key, value); err != nil {
			return err
		}
	}
	return nil
}
