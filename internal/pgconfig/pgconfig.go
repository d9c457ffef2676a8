// Package pgconfig opens PostgreSQL in a way that also works behind a pooler such as PgBouncer.
package pgconfig

import (
	"cmp"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// ErrMalformed stands in for pgx's own error, which may quote the password.
var ErrMalformed = errors.New("the address is not a PostgreSQL URL")

// Open reads an address, and does not connect yet. It names no prepared statement and sets
// nothing for the session, since a pooler may give each transaction another server connection.
func Open(address string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, ErrMalformed
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	return stdlib.OpenDB(*config), nil
}
