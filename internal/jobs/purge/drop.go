package purge

import (
	"context"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// DropBackup removes a finished purge's backup before its time, after which the purge cannot be undone.
func (k Kind) DropBackup(ctx context.Context, by access.Actor, runID string) error {
	if err := by.Need(access.Manage); err != nil {
		return err
	}
	db := k.Store
	err := db.Tx(ctx, func(tx store.Tx) error {
		run, err := db.LockRun(tx, runID)
		if err != nil {
			return err
		}
		if err := k.droppable(tx, run); err != nil {
			return err
		}
		if err := db.MarkBackupExpired(tx, run.ID); err != nil {
			return err
		}
		return db.Audit(tx, by, run.ID, "purge.audit_drop_backup", run.ID)
	})
	if err != nil {
		return err
	}
	return db.ExpireBackup(context.WithoutCancel(ctx), runID)
}

func (k Kind) droppable(ctx context.Context, run store.Run) error {
	if !runner.Finished(run.State) {
		return problem.New(problem.Conflict, "purge.cancel_first", run.State)
	}
	undos, err := k.Store.UnfinishedRuns(ctx, store.RunFilter{Subject: run.AsSubject()})
	if err != nil {
		return err
	}
	if len(undos) > 0 {
		return problem.New(problem.Conflict, "purge.backup_in_use", undos[0].ID)
	}
	size, err := k.Store.BackupSize(ctx, run.ID)
	if err == nil && size == 0 {
		return problem.New(problem.Conflict, "purge.no_backup")
	}
	return err
}
