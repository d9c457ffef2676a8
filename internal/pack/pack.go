// Package pack is the layout of stored blobs: a sequence of varints and of byte
// strings, each string after its length. Stored data depends on it.
package pack

import (
	"encoding/binary"
	"errors"
)

// ErrDamaged means that a blob ends in the middle of a value.
var ErrDamaged = errors.New("a stored blob is damaged")

// String appends s to a blob.
func String(blob []byte, s string) []byte { return append(Int(blob, int64(len(s))), s...) }

// Int appends n to a blob.
func Int(blob []byte, n int64) []byte { return binary.AppendVarint(blob, n) }

// Strings returns a blob of the strings alone.
func Strings(list []string) []byte {
	size := 0
	for _, s := range list {
		size += len(s) + 2
	}
	blob := make([]byte, 0, size)
	for _, s := range list {
		blob = String(blob, s)
	}
	return blob
}

// ReadStrings is the inverse of Strings.
func ReadStrings(blob []byte) ([]string, error) {
	var list []string
	r := NewReader(blob)
	for r.More() {
		list = append(list, r.Text())
	}
	return list, r.Err()
}

// Reader reads values in the order in which they were appended.
type Reader struct {
	blob []byte
	text string // the same bytes, so that all the strings share one allocation
	at   int
	err  error
}

// NewReader starts at the beginning of the blob.
func NewReader(blob []byte) *Reader { return &Reader{blob: blob, text: string(blob)} }

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return r.err == nil && r.at < len(r.blob) }

// Err returns ErrDamaged if any read went wrong.
func (r *Reader) Err() error { return r.err }

// Int reads a number.
func (r *Reader) Int() int64 {
	n, size := binary.Varint(r.blob[r.at:])
	if size <= 0 {
		r.err = ErrDamaged
		return 0
	}
	r.at += size
	return n
}

// Text reads a string.
func (r *Reader) Text() string {
	size := r.Int()
	if size < 0 || size > int64(len(r.blob)-r.at) {
		r.err = ErrDamaged
		return ""
	}
	r.at += int(size)
	return r.text[r.at-int(size) : r.at]
}
