package store

import (
	"bufio"
	"context"
	"io"
	"iter"

	"github.com/klauspost/compress/s2"

	"steward/internal/problem"
)

// Blob names bulk data that is stored in numbered chunks and deleted with its owner.
type Blob struct {
	Owner string // the id of a run, an upload or a lottery
	Name  string
}

// streamChunk keeps each write short enough not to hold up other writers.
const streamChunk = 1 << 20

// PutChunk stores or replaces one chunk. Empty data removes it.
func (s *Store) PutChunk(ctx context.Context, b Blob, seq int64, data []byte) error {
	if len(data) == 0 {
		return s.exec(ctx, "DELETE FROM blobs WHERE owner = $1 AND name = $2 AND seq = $3", b.Owner, b.Name, seq)
	}
	return s.exec(ctx, "INSERT INTO blobs VALUES ($1, $2, $3, $4) ON CONFLICT (owner, name, seq) DO UPDATE SET data = excluded.data",
		b.Owner, b.Name, seq, s2.Encode(nil, data)) //nolint:staticcheck // S2 is the released format of blobs
}

// Chunk is a piece of a blob.
type Chunk struct {
	Seq  int64
	Data []byte
}

func (s *Store) chunk(ctx context.Context, b Blob, condition string, seq int64) (Chunk, error) {
	c, err := one[Chunk](ctx, s, "store.row", "SELECT seq, data FROM blobs WHERE owner = $1 AND name = $2 AND "+condition+" LIMIT 1", b.Owner, b.Name, seq)
	if err == nil {
		c.Data, err = s2.Decode(nil, c.Data)
	}
	return c, err
}

// Chunk returns the chunk with that number.
func (s *Store) Chunk(ctx context.Context, b Blob, seq int64) (Chunk, error) {
	return s.chunk(ctx, b, "seq = $3", seq)
}

// walk yields each next chunk from seq on. No query stays open between them, so a slow reader holds nothing.
func (s *Store) walk(ctx context.Context, b Blob, next string, seq int64, yield func(Chunk, error) bool) {
	for {
		c, err := s.chunk(ctx, b, next, seq)
		if problem.Is(err, problem.NotFound) || !yield(c, err) || err != nil {
			return
		}
		seq = c.Seq
	}
}

// Chunks yields the data of a blob's chunks, in order.
func (s *Store) Chunks(ctx context.Context, b Blob) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		s.walk(ctx, b, "seq > $3 ORDER BY seq", -1, func(c Chunk, err error) bool { return yield(c.Data, err) })
	}
}

// ChunksAfter yields the chunks whose numbers are above seq, in order.
func (s *Store) ChunksAfter(ctx context.Context, b Blob, seq int64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) { s.walk(ctx, b, "seq > $3 ORDER BY seq", seq, yield) }
}

// ChunksBefore yields the chunks whose numbers are below seq, last first.
func (s *Store) ChunksBefore(ctx context.Context, b Blob, seq int64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) { s.walk(ctx, b, "seq < $3 ORDER BY seq DESC", seq, yield) }
}

// HasBlob reports whether any chunk of the blob is stored.
func (s *Store) HasBlob(ctx context.Context, b Blob) (bool, error) {
	n, err := s.countUpTo(ctx, 1, "blobs WHERE owner = $1 AND name = $2", b.Owner, b.Name)
	return n > 0, err
}

// DeleteBlob removes a blob a little at a time, so that outside a transaction other writers get their turns.
func (s *Store) DeleteBlob(ctx context.Context, b Blob) error {
	return s.inSteps(ctx, `DELETE FROM blobs WHERE owner = $1 AND name = $2
		AND seq IN (SELECT seq FROM blobs WHERE owner = $1 AND name = $2 LIMIT 4)`, b.Owner, b.Name)
}

// deleteBlobsOf is DeleteBlob for all that belong to an owner.
func (s *Store) deleteBlobsOf(ctx context.Context, owner string) error {
	names, err := all[string](ctx, s, "SELECT DISTINCT name FROM blobs WHERE owner = $1", owner)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.DeleteBlob(ctx, Blob{owner, name}); err != nil {
			return err
		}
	}
	return nil
}

// CopyBlob writes a blob's chunks to w, end to end.
func (s *Store) CopyBlob(ctx context.Context, w io.Writer, b Blob) error {
	for data, err := range s.Chunks(ctx, b) {
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadBlob returns a blob as a stream, which the caller closes.
func (s *Store) ReadBlob(ctx context.Context, b Blob) io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(s.CopyBlob(ctx, w, b)) }()
	return r
}

// WriteBlob returns a stream that fills a new blob. The caller flushes it.
func (s *Store) WriteBlob(ctx context.Context, b Blob) *bufio.Writer {
	var seq int64
	return bufio.NewWriterSize(writerFunc(func(data []byte) (int, error) {
		seq++
		return len(data), s.PutChunk(ctx, b, seq, data)
	}), streamChunk)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
