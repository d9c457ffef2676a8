package tagindex

import (
	"context"
	"io"

	"steward/internal/access"
	"steward/internal/store"
)

// Get returns a saved index by its id or name.
func (s *Service) Get(ctx context.Context, ref string) (store.Index, error) {
	return s.db.Index(ctx, ref)
}

// All returns the saved indexes, by name.
func (s *Service) All(ctx context.Context) ([]store.Index, error) { return s.db.Indexes(ctx) }

// Rebuilt returns an index's latest successful rebuilds with their results, newest first.
func (s *Service) Rebuilt(ctx context.Context, x store.Index, most int) ([]store.Run, error) {
	return s.db.Results(ctx, x.AsSubject(), Kind, most)
}

// SaveUpload copies a file into the database, so that a resumed run reads the same bytes. The ref is empty for a one-off rebuild.
func (s *Service) SaveUpload(ctx context.Context, ref, filename string, content io.Reader) (upload store.Upload, err error) {
	var x store.Index
	if ref != "" {
		if x, err = s.Get(ctx, ref); err != nil {
			return upload, err
		}
	}
	return s.db.SaveUpload(ctx, x.ID, filename, content)
}

// DeleteUpload removes a file that no run needs.
func (s *Service) DeleteUpload(ctx context.Context, upload store.Upload) error {
	return s.db.DeleteUpload(ctx, upload)
}

// RevisionOf returns the revision of an index and its schedule.
func (s *Service) RevisionOf(ctx context.Context, x store.Index) (access.Revision, error) {
	definition, err := s.DefinitionOf(ctx, x)
	return access.NewRevision(x.ID, definition, x.Binding), err
}

// getAsSeen is Get that refuses an index which has been changed since the actor saw it.
func (s *Service) getAsSeen(ctx context.Context, by access.Actor, ref string) (store.Index, error) {
	x, err := s.Get(ctx, ref)
	if err != nil {
		return x, err
	}
	revision, err := s.RevisionOf(ctx, x)
	if err != nil {
		return x, err
	}
	return x, by.CheckRevision(revision)
}
