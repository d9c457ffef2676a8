package store

import (
	"context"
	"time"
)

// Prune removes, as of now, the history older than keep and whatever else has
// expired. Lotteries, dead letters, unfinished runs and the audit log stay.
func (s *Store) Prune(ctx context.Context, now time.Time, keep time.Duration) error {
	before, yesterday := now.Add(-keep), At(now.Add(-24*time.Hour))
	const idle = "NOT EXISTS (SELECT 1 FROM runs AS other WHERE other.subject = runs.id AND other.finished_at = 0)"
	const backedUp = "EXISTS (SELECT 1 FROM blobs WHERE owner = runs.id AND name = '" + BackupBlob + "')"

	expired, err := all[string](ctx, s, "SELECT id FROM runs WHERE id < $1 AND finished_at BETWEEN 1 AND $2 AND "+backedUp+" AND "+idle,
		firstID(now.Add(-BackupLife)), At(now.Add(-BackupLife)))
	if err != nil {
		return err
	}
	for _, id := range expired {
		if err := s.ExpireBackup(ctx, id); err != nil {
			return err
		}
	}
	for {
		old, err := all[string](ctx, s, "SELECT id FROM runs WHERE id < $1 AND finished_at BETWEEN 1 AND $2 AND NOT "+backedUp+" AND "+idle+" LIMIT 100", firstID(before), At(before))
		if err != nil {
			return err
		}
		if len(old) == 0 {
			break
		}
		for _, id := range old {
			if err := s.deleteBlobsOf(ctx, id); err != nil {
				return err
			}
		}
		var a arguments
		if err := s.exec(ctx, "DELETE FROM runs WHERE id IN "+list(&a, old), a...); err != nil {
			return err
		}
	}
	uploads, err := all[Upload](ctx, s, `SELECT * FROM uploads WHERE created_at < $1
		AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.subject = uploads.subject AND finished_at = 0)`, At(before))
	if err != nil {
		return err
	}
	for _, u := range uploads {
		if err := s.DeleteUpload(ctx, u); err != nil {
			return err
		}
	}
	for query, limit := range map[string]Time{
		"DELETE FROM ticks WHERE (job_id, due_at) IN (SELECT job_id, due_at FROM ticks WHERE due_at < $1 LIMIT 2000)":       At(before),
		"DELETE FROM inbox_seen WHERE (inbox_id, mark) IN (SELECT inbox_id, mark FROM inbox_seen WHERE at < $1 LIMIT 2000)": At(before),
		"DELETE FROM inbox_counts WHERE minute < $1":                                    yesterday,
		"DELETE FROM freezes WHERE ends_at < $1":                                        yesterday,
		"DELETE FROM sent_forms WHERE at < $1":                                          yesterday,
		"DELETE FROM workers WHERE seen_at < $1":                                        yesterday,
		"DELETE FROM sign_in_attempts WHERE since < $1":                                 yesterday,
		"DELETE FROM credentials WHERE kind <> 'token' AND expires_at BETWEEN 1 AND $1": At(now),
	} {
		if err := s.inSteps(ctx, query, limit); err != nil {
			return err
		}
	}
	return nil
}
