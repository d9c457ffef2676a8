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

// ExpireBackup removes a purge's backup.
func (s *Store) ExpireBackup(ctx context.Context, runID string) error {
	if err := s.PutChunk(ctx, Blob{runID, expiredBlob}, 0, []byte{1}); err != nil {
		return err
	}
	return s.DeleteBlob(ctx, Blob{runID, BackupBlob})
}
