package store

import (
	"context"
	"time"
)

// Worker is a process that takes runs from the queue.
type Worker struct {
	ID, Name, Version string
	StartedAt, SeenAt Time
}

// WorkerSilence is how long a worker may go unseen before it counts as dead.
const WorkerSilence = 10 * time.Second

// SeeWorker records that a worker is alive.
func (s *Store) SeeWorker(ctx context.Context, w Worker) error {
	return s.exec(ctx, "INSERT INTO workers VALUES ($1, $2, $3, $4, "+s.now+") ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at",
		w.ID, w.Name, w.Version, w.StartedAt)
}

// ForgetWorker records that a worker has stopped.
func (s *Store) ForgetWorker(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM workers WHERE id = $1", id)
}

// Workers lists the living workers.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	return all[Worker](ctx, s, "SELECT * FROM workers WHERE seen_at > "+s.now+" - $1 ORDER BY id", WorkerSilence.Milliseconds())
}
