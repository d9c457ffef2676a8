package store

import (
	"context"
	"fmt"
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

// Tx is the context of a transaction. A function that takes one runs inside it, and so must not wait on anything else.
type Tx struct {
	context.Context //nolint:containedctx // it is that context, under a type that says so
}

// Tx runs fn in a transaction, or in the one that ctx already carries. Once
// begun it is not cut short by ctx, so a stop never leaves its outcome in doubt.
func (s *Store) Tx(ctx context.Context, fn func(Tx) error) error {
	if current(ctx) != nil {
		return fn(Tx{ctx})
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	begun, err := s.writer.BeginTxx(ctx, nil)
	if err != nil {
		return s.explain(fmt.Errorf("begin a transaction: %w", err))
	}
	defer func() { _ = begun.Rollback() }() // does nothing after a commit
	if s.sqlite {                           // holding the lock, its statements wait for nothing, and the driver would start a goroutine to watch each
		ctx = context.WithoutCancel(ctx)
	} else if _, err := begun.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 8000"); err != nil {
		return fmt.Errorf("bound the transaction: %w", err) // so that a frozen process cannot hold rows past its leases
	}
	tx := &transaction{Tx: begun}
	if err := fn(Tx{context.WithValue(ctx, txKey{}, tx)}); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return s.explain(fmt.Errorf("commit a transaction: %w", err))
	}
	for _, after := range tx.afterCommit {
		after(ctx)
	}
	return nil
}

// AfterCommit runs fn once the transaction has committed, and not if it rolls back.
func (tx Tx) AfterCommit(fn func(context.Context)) {
	open := current(tx)
	open.afterCommit = append(open.afterCommit, fn)
}

// Lock makes other transactions that lock the same name wait for this one.
func (s *Store) Lock(tx Tx, name string) error {
	if s.sqlite {
		return nil // its transactions already take turns
	}
	return s.exec(tx, "INSERT INTO locks (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET holder = locks.holder", name)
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
