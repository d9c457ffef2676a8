package store

import (
	"context"
	"database/sql/driver"
	"errors"
)

// preparingConnector makes SQLite connections that keep their prepared statements, as pgx does for
// PostgreSQL. Parsing a statement costs more than running most of Steward's.
type preparingConnector struct{ driver.Connector }

func (c preparingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &preparingConn{sqliteConn: conn.(sqliteConn), statements: map[string]sqliteStmt{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.SessionResetter
	driver.Validator
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A preparingConn relies on the store reading all of a query's rows before it runs another.
type preparingConn struct {
	sqliteConn
	statements map[string]sqliteStmt
}

func (c *preparingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args)
}

func (c *preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c *preparingConn) statement(query string) (sqliteStmt, error) {
	const mostStatements = 256
	if known, ok := c.statements[query]; ok {
		return known, nil
	}
	if len(c.statements) == mostStatements {
		if err := c.forget(); err != nil {
			return nil, err
		}
	}
	statement, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = statement.(sqliteStmt)
	return c.statements[query], nil
}

func (c *preparingConn) forget() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	clear(c.statements)
	return err
}

func (c *preparingConn) Close() error { return errors.Join(c.forget(), c.sqliteConn.Close()) }
