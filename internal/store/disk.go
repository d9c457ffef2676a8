package store

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"steward/internal/problem"
)

// The reasons why nothing can be written. Each passes once an admin has made room.
var (
	ErrDiskFull = problem.New(problem.Unavailable,
		"store.disk_full")
	errCannotWrite = problem.New(problem.Unavailable,
		"store.cannot_write")
)

// OutOfSpace reports whether err is one of those.
func OutOfSpace(err error) bool { return errors.Is(err, ErrDiskFull) || errors.Is(err, errCannotWrite) }

// diskState is what this process last learnt of the disk.
type diskState struct {
	mu     sync.Mutex
	fault  error
	probed time.Time
}

// explain names a full disk as the cause of a failed write, and remembers it for CheckDisk.
func (s *Store) explain(err error) error {
	fault := diskFault(err)
	if fault == nil {
		return err
	}
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.disk.fault = fault
	return fault
}

func diskFault(err error) error {
	const diskFull = "53100" // an SQLSTATE
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == diskFull || errors.Is(err, unix.ENOSPC) {
		return ErrDiskFull
	}
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		switch refusal.Code() {
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE:
			return ErrDiskFull
		case sqlite3.SQLITE_IOERR_WRITE:
			return errCannotWrite
		}
	}
	return nil
}

// CheckDisk returns the reason if the database has no room to write. Any other failure is for other checks to find.
func (s *Store) CheckDisk(ctx context.Context) error {
	const leastFree, probeEvery = 1 << 20, 2 * time.Second
	if s.FreeSpace() < leastFree {
		return ErrDiskFull
	}
	// Only a write tells how PostgreSQL's disk is, and whether a failure has passed.
	s.disk.mu.Lock()
	fault, due := s.disk.fault, time.Since(s.disk.probed) > probeEvery
	if due {
		s.disk.probed = time.Now()
	}
	s.disk.mu.Unlock()
	if !due || fault == nil && s.sqlite {
		return fault
	}
	err := s.probe(ctx, fault != nil)
	if err == nil {
		s.disk.mu.Lock()
		defer s.disk.mu.Unlock()
		s.disk.fault = nil
	}
	if OutOfSpace(err) {
		return err
	}
	return nil
}

// probe writes and deletes a blob: a large one after a failure, since a small one can fit in the gaps of a full disk.
func (s *Store) probe(ctx context.Context, large bool) error {
	blob, data := Blob{Name: "probe"}, make([]byte, 1)
	if large {
		data = make([]byte, streamChunk)
	}
	rand.Read(data)
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := s.PutChunk(ctx, blob, 0, data); err != nil {
		return err
	}
	return s.PutChunk(ctx, blob, 0, nil)
}

// FreeSpace returns how many bytes the database's disk has left, or the largest number where that is not known, as on PostgreSQL.
func (s *Store) FreeSpace() int64 {
	var fs unix.Statfs_t
	if !s.sqlite || unix.Statfs(filepath.Dir(s.path), &fs) != nil || fs.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(fs.Bavail * uint64(fs.Bsize))
}
