// Package migrations holds the schema, written once for SQLite and PostgreSQL.
package migrations

import "embed"

// Files are goose migrations. One that has been released never changes.
//
//go:embed *.sql
var Files embed.FS
