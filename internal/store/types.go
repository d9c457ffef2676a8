package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// Time is stored as milliseconds since 1970; the zero Time as 0.
type Time struct{ time.Time }

// At returns t as it will read back from the database.
func At(t time.Time) Time { return Time{t.Truncate(time.Millisecond).UTC()} }

// Now returns the present by this machine's clock.
func Now() Time { return At(time.Now()) }

// Value implements driver.Valuer.
func (t Time) Value() (driver.Value, error) {
	if t.IsZero() {
		return int64(0), nil
	}
	return t.UnixMilli(), nil
}

// Scan implements sql.Scanner.
func (t *Time) Scan(src any) error {
	var ms sql.NullInt64
	err := ms.Scan(src)
	*t = Time{}
	if ms.Int64 != 0 {
		*t = At(time.UnixMilli(ms.Int64))
	}
	return err
}

// Duration is stored as milliseconds.
type Duration struct{ time.Duration }

// String is as people write it: 1m, not 1m0s. It is empty for zero.
func (d Duration) String() string {
	const day = 24 * time.Hour
	switch {
	case d.Duration == 0:
		return ""
	case d.Duration > day && d.Duration%day == 0:
		return fmt.Sprintf("%dd", d.Duration/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Duration.String())
}

// Value implements driver.Valuer.
func (d Duration) Value() (driver.Value, error) { return d.Milliseconds(), nil }

// Scan implements sql.Scanner.
func (d *Duration) Scan(src any) error {
	var ms sql.NullInt64
	err := ms.Scan(src)
	d.Duration = time.Duration(ms.Int64) * time.Millisecond
	return err
}

// List is a short slice stored as a JSON array.
type List[T any] []T

// Value implements driver.Valuer.
func (l List[T]) Value() (driver.Value, error) { return jsonValue([]T(l)) }

// Scan implements sql.Scanner.
func (l *List[T]) Scan(src any) error { return scanJSON(src, (*[]T)(l)) }

func jsonValue(v any) (driver.Value, error) {
	data, err := json.Marshal(v)
	return string(data), err
}

func scanJSON(src, into any) error {
	var text sql.NullString
	if err := text.Scan(src); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), into)
}

// Doc is a JSON document whose type a job kind knows. The empty Doc holds nothing.
type Doc string

// NewDoc encodes v.
func NewDoc(v any) (Doc, error) {
	data, err := json.Marshal(v)
	return Doc(data), err
}

// Decode fills v, which an empty Doc leaves as it is.
func (d Doc) Decode(v any) error {
	if d == "" {
		return nil
	}
	return json.Unmarshal([]byte(d), v)
}

// Equal reports whether two objects have the same fields, in whatever order.
func (d Doc) Equal(other Doc) bool {
	if d == other {
		return true
	}
	var mine, theirs map[string]json.RawMessage
	return d.Decode(&mine) == nil && other.Decode(&theirs) == nil && maps.EqualFunc(mine, theirs, slices.Equal)
}

// Text makes users' text fit for a text column, which on PostgreSQL takes neither NUL nor broken UTF-8.
func Text(s string) string {
	const longest = 4000
	if len(s) > longest {
		s = s[:longest] + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Binding ties work to a Redis: the target's name, and where that name pointed at the time.
type Binding struct {
	Target  string
	Address string
}

// boundTo is the condition that a row needs no Redis, or one of these.
func boundTo(a *arguments, bindings []Binding) string {
	pairs := []string{" "}
	for _, b := range bindings {
		pairs = append(pairs, b.Target+" "+b.Address)
	}
	return "target || ' ' || address IN " + list(a, pairs)
}

var lastID struct {
	sync.Mutex
	micros int64
}

// NewID returns 16 characters that sort by time: 55 bits of microseconds and 25 random ones. It is no secret.
func NewID() string {
	lastID.Lock()
	defer lastID.Unlock()
	lastID.micros = max(lastID.micros+1, time.Now().UnixMicro())
	return base32(lastID.micros, 11) + base32(rand.Int64(), 5)
}

// firstID is less than every id made from t on, and more than every earlier one.
func firstID(t time.Time) string { return base32(min(max(t.UnixMicro(), 0), 1<<55-1), 11) }

// timeOf returns when an id was made.
func timeOf(id string) time.Time {
	var micros int64
	for _, digit := range id[:min(len(id), 11)] {
		micros = micros<<5 | int64(strings.IndexRune(idDigits, digit))
	}
	return time.UnixMicro(micros).UTC()
}

const idDigits = "0123456789abcdefghjkmnpqrstvwxyz"

func base32(n int64, width int) string {
	text := make([]byte, width)
	for i := width - 1; i >= 0; i, n = i-1, n>>5 {
		text[i] = idDigits[n&31]
	}
	return string(text)
}
