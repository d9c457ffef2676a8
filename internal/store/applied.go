package store

import "context"

// MarkApplied records that a job, an index or an inbox was made from a file.
func (s *Store) MarkApplied(tx Tx, id string) error {
	return s.exec(tx, "INSERT INTO applied VALUES ($1)", id)
}

// Applied returns the ids that MarkApplied was given.
func (s *Store) Applied(ctx context.Context) (map[string]bool, error) {
	ids, err := all[string](ctx, s, "SELECT id FROM applied")
	applied := make(map[string]bool, len(ids))
	for _, id := range ids {
		applied[id] = true
	}
	return applied, err
}
