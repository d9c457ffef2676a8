package store

import "context"

// Index is a family of tag sets and the source that they should agree with.
type Index struct {
	ID, Name string
	Binding
	Prefix    string
	Source    Doc
	CreatedAt Time
}

// SaveIndex makes or replaces an index.
func (s *Store) SaveIndex(ctx context.Context, x Index) error {
	return putNamed(ctx, s, "tag_indexes", x.ID, x.Name, x)
}

// Index finds an index by id or name.
func (s *Store) Index(ctx context.Context, ref string) (Index, error) {
	return named[Index](ctx, s, "store.index", "tag_indexes", ref, "")
}

// Indexes lists all indexes by name.
func (s *Store) Indexes(ctx context.Context) ([]Index, error) {
	return all[Index](ctx, s, "SELECT * FROM tag_indexes ORDER BY name")
}

// DeleteIndex removes an index. Its sets stay in Redis.
func (s *Store) DeleteIndex(ctx context.Context, id string) error {
	return s.execEach(ctx, []string{"DELETE FROM blobs WHERE owner = $1", "DELETE FROM tag_indexes WHERE id = $1"}, id)
}

// Results returns a subject's latest successful runs of a kind, other than dry runs, with their results, newest first.
func (s *Store) Results(ctx context.Context, subject Subject, kind string, limit int) ([]Run, error) {
	return all[Run](ctx, s, "SELECT id, created_at, result FROM runs WHERE subject = $1 AND subject <> '' AND state || '' = 'succeeded' AND kind = $2 AND NOT dry_run ORDER BY id DESC LIMIT $3", subject, kind, limit)
}
