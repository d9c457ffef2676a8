package store

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
)

type txKey struct{}

type transaction struct {
	*sqlx.Tx
	afterCommit []func(context.Context)
}

func current(ctx context.Context) *transaction {
	tx, _ := ctx.Value(txKey{}).(*transaction)
	return tx
}

// Tx runs fn in a transaction, or in the one that ctx already carries. Once
// begun it is not cut short by ctx, so a stop never leaves its outcome in doubt.
func (s *Store) Tx(ctx context.Context, fn func(context.Context) error) error {
	if current(ctx) != nil {
		return fn(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	begun, err := s.writer.BeginTxx(ctx, nil)
	if err != nil {
		return s.explain(err)
	}
	defer func() { _ = begun.Rollback() }() // does nothing after a commit
	tx := &transaction{Tx: begun}
	if s.sqlite { // holding the lock, its statements wait for nothing, and the driver would start a goroutine to watch each
		ctx = context.WithoutCancel(ctx)
	} else if _, err := tx.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 8000"); err != nil {
		return err // that setting keeps a frozen process from holding rows past its leases
	}
	if err := fn(context.WithValue(ctx, txKey{}, tx)); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return s.explain(err)
	}
	for _, after := range tx.afterCommit {
		after(ctx)
	}
	return nil
}

// AfterCommit runs fn once the transaction in ctx has committed, and not if it rolls back.
func AfterCommit(ctx context.Context, fn func(context.Context)) {
	tx := current(ctx)
	tx.afterCommit = append(tx.afterCommit, fn)
}

// Lock makes other transactions that lock the same name wait for the one in ctx.
func (s *Store) Lock(ctx context.Context, name string) error {
	if s.sqlite {
		return nil // its transactions already take turns
	}
	return s.exec(ctx, "INSERT INTO locks (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET holder = locks.holder", name)
}

// forUpdate ends a SELECT whose rows the transaction will change.
func (s *Store) forUpdate() string {
	if s.sqlite {
		return ""
	}
	return " FOR UPDATE"
}

// Lease takes or renews a named lease, and reports whether the holder has it. A length of 0 gives it up.
func (s *Store) Lease(ctx context.Context, name, holder string, length time.Duration) (bool, error) {
	return s.changed(ctx, `
		INSERT INTO locks VALUES ($1, $2, `+s.now+` + $3)
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until
		WHERE locks.holder = $2 OR locks.held_until <= `+s.now,
		name, holder, length.Milliseconds())
}
