package store

import (
	"context"
	"errors"
	"io"

	"steward/internal/problem"
)

// Upload is a file that a user sent. It lives in the database so that every machine can read it.
type Upload struct {
	ID        string
	Subject   string // the lottery or index that it is for
	Filename  string
	Size      int64
	CreatedAt Time
}

// Content is the file's bytes.
func (u Upload) Content() Blob { return Blob{Owner: u.ID, Name: "content"} }

// SaveUpload stores a file. Its row is written first, so that whatever a crash leaves is pruned with it.
func (s *Store) SaveUpload(ctx context.Context, subject, filename string, content io.Reader) (Upload, error) {
	u := Upload{ID: NewID(), Subject: subject, Filename: Text(filename), CreatedAt: Now()}
	if err := add(ctx, s, "uploads", u); err != nil {
		return u, err
	}
	w := s.WriteBlob(ctx, u.Content())
	var err error
	if u.Size, err = w.ReadFrom(content); err == nil {
		err = w.Flush()
	}
	if err == nil && u.Size == 0 {
		err = problem.Field("file", "table.empty")
	}
	if err != nil {
		return u, errors.Join(err, s.DeleteUpload(context.WithoutCancel(ctx), u))
	}
	return u, put(ctx, s, "uploads", "id", u)
}

// Upload returns a whole upload that was sent for the subject.
func (s *Store) Upload(ctx context.Context, subject, id string) (Upload, error) {
	return one[Upload](ctx, s, "store.upload", "SELECT * FROM uploads WHERE id = $1 AND subject = $2 AND size > 0", id, subject)
}

// DeleteUpload removes a file.
func (s *Store) DeleteUpload(ctx context.Context, u Upload) error {
	if err := s.DeleteBlob(ctx, u.Content()); err != nil {
		return err
	}
	return s.exec(ctx, "DELETE FROM uploads WHERE id = $1", u.ID)
}
