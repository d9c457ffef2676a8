package runner

import (
	"context"
	"fmt"

	"steward/internal/store"
)

// None is the checkpoint or the result of a kind that has none.
type None struct{}

// Attempt is one process's turn at a run whose checkpoint is a C and whose result is an R.
type Attempt[C, R any] struct {
	*Lease
	// Checkpoint and Result are what earlier attempts last saved, or else zero.
	Checkpoint C
	Result     R
}

func newAttempt[C, R any](lease *Lease) (*Attempt[C, R], error) {
	a := &Attempt[C, R]{Lease: lease}
	if err := lease.Run.Checkpoint.Decode(&a.Checkpoint); err != nil {
		return nil, fmt.Errorf("read the run's checkpoint: %w", err)
	}
	if err := lease.Run.Result.Decode(&a.Result); err != nil {
		return nil, fmt.Errorf("read the run's result: %w", err)
	}
	return a, nil
}

// HasCheckpoint reports whether an earlier attempt saved one.
func (a *Attempt[C, R]) HasCheckpoint() bool { return a.Run.Checkpoint != "" }

// Step is what one checkpoint stores, all or nothing.
type Step[C, R any] struct {
	Checkpoint *C // nil keeps the last one
	Result     *R // the outcome so far; nil keeps the last one
	// Write stores whatever else belongs to the step, in the same transaction.
	Write func(tx store.Tx) error
	// Final marks a step that cannot be taken back. It fails if the run
	// has been asked to stop, and after it the run can no longer be asked to.
	Final bool
}

// Save commits a step, unless another attempt has taken the run. It works after ctx has ended.
func (a *Attempt[C, R]) Save(ctx context.Context, step Step[C, R]) error {
	checkpoint, err := encodeIfSet(step.Checkpoint)
	if err != nil {
		return fmt.Errorf("encode the checkpoint: %w", err)
	}
	result, err := encodeIfSet(step.Result)
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	if err := a.renew(ctx, store.Renewal{Checkpoint: checkpoint, Result: result, Commit: step.Final}, step.Write); err != nil {
		return err
	}
	if a.worker.Saved == nil {
		return nil
	}
	return a.worker.Saved(a.Run)
}

// SaveResult is Save for a step that is only a result.
func (a *Attempt[C, R]) SaveResult(ctx context.Context, result R) error {
	return a.Save(ctx, Step[C, R]{Result: &result})
}

func encodeIfSet[T any](value *T) (store.Doc, error) {
	if value == nil {
		return "", nil
	}
	return store.NewDoc(value)
}
