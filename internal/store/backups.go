package store

import (
	"context"
	"time"
)

// BackupBlob is the name of the blob in which a purge keeps the values that it deleted.
const BackupBlob = "backup"

// BackupLife is how long after its run ends a backup is kept.
const BackupLife = 7 * 24 * time.Hour

// expiredBlob marks a run whose backup has begun to go, so that a part of it is never taken for the whole.
const expiredBlob = "expired"

// HasBackup reports whether a purge has a backup, and all of it.
func (s *Store) HasBackup(ctx context.Context, runID string) (bool, error) {
	if has, err := s.HasBlob(ctx, Blob{runID, BackupBlob}); !has {
		return false, err
	}
	expired, err := s.BackupExpired(ctx, runID)
	return err == nil && !expired, err
}

// BackupExpired reports whether a purge's backup has been removed, or has begun to be.
func (s *Store) BackupExpired(ctx context.Context, runID string) (bool, error) {
	return s.HasBlob(ctx, Blob{runID, expiredBlob})
}

// MarkBackupExpired makes a purge's backup count as gone. ExpireBackup then removes it.
func (s *Store) MarkBackupExpired(ctx context.Context, runID string) error {
	return s.PutChunk(ctx, Blob{runID, expiredBlob}, 0, []byte{1})
}

// ExpireBackup removes a purge's backup.
func (s *Store) ExpireBackup(ctx context.Context, runID string) error {
	if err := s.MarkBackupExpired(ctx, runID); err != nil {
		return err
	}
	if err := s.DeleteBlob(ctx, Blob{runID, BackupBlob}); err != nil {
		return err
	}
	return s.vacuum(ctx, "blobs")
}

// BackupSize returns how many bytes of the database a purge's backup takes.
func (s *Store) BackupSize(ctx context.Context, runID string) (int64, error) {
	return one[int64](ctx, s, "store.row", "SELECT CAST(coalesce(sum(length(data)), 0) AS BIGINT) FROM blobs WHERE owner = $1 AND name = $2", runID, BackupBlob)
}
