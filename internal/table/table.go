// Package table reads and writes the tables that people keep in files: CSV, TSV, plain text and xlsx.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"steward/internal/message"
	"steward/internal/problem"
)

// Limits on a file.
const (
	MaxBytes    = 200 << 20
	MaxUnzipped = 1 << 30
	MaxRowBytes = 4 << 20
	MaxColumns  = 1000
)

// headRows is how far down a header may stand.
const headRows = 50

// NoHeader is the Header of a table whose first row is data.
const NoHeader = -1

// Options say how to read a file, where the file cannot say so itself.
type Options struct {
	Sheet    string `json:"sheet,omitempty" doc:"Of an xlsx file; needed if several have the columns."`
	Encoding string `json:"encoding,omitempty" doc:"Of a text file that is not UTF-8 or UTF-16 with a mark, such as gbk, big5 or windows-1252."`
	Header   int    `json:"header_row,omitempty" doc:"The header's row from 1, or -1 for none; by default it is found."`
}

// Row is a row that is not blank.
type Row struct {
	Number int // as a spreadsheet shows it
	Cells  []string
}

// Cell returns the cell in a column, or "" if the row is shorter or the column is negative.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

func (r Row) filled() int {
	n := 0
	for _, cell := range r.Cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// Table is an open file, positioned after its header.
type Table struct {
	Sheets []string // of an xlsx file
	Sheet  string
	Rivals []string // the other sheets that would have done as well, if none was named
	Header Row      // its Number is 0 if there is none
	Head   []Row    // the first rows after it

	// Delimited is set for text, in which a row that is too long means a stray separator.
	Delimited bool

	// Doubt is set if the header that was found may be data or have data above it, or if the sheet has rivals.
	// A preview can go on, because it shows the choice; nothing else should.
	Doubt error

	next  func() (Row, error)
	ended error // what next last returned, once that is not a row
	close func() error
}

// Open starts to read a file. The header is the first row with the wanted column or, if
// none is wanted, the first that looks like one. The caller closes the table.
func Open(file io.Reader, options Options, wanted string) (*Table, error) {
	buffered := bufio.NewReaderSize(Limit(file), 1<<16)
	magic, err := buffered.Peek(8)
	wanted = headerName(wanted)
	switch {
	case len(magic) == 0 && errors.Is(err, io.EOF):
		return nil, problem.Field("file", "table.empty")
	case len(magic) == 0:
		return nil, err
	case bytes.HasPrefix(magic, []byte("\xD0\xCF\x11\xE0")):
		return nil, problem.Field("file", "table.old_xls")
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")):
		return openWorkbook(buffered, options, wanted)
	}
	t := &Table{Delimited: true, close: func() error { return nil }}
	if t.next, err = readText(buffered, options.Encoding, wanted); err != nil {
		return nil, err
	}
	return t, t.start(options.Header, wanted)
}

// start reads the first rows and finds the header among them.
func (t *Table) start(header int, wanted string) error {
	for t.Head, t.ended = nil, nil; len(t.Head) < headRows && t.ended == nil; {
		var row Row
		if row, t.ended = t.next(); t.ended == nil {
			t.Head = append(t.Head, row)
		}
	}
	if t.ended != nil && !errors.Is(t.ended, io.EOF) {
		return t.ended
	}
	at := -1
	switch t.Doubt = nil; {
	case header > 0:
		at = slices.IndexFunc(t.Head, func(r Row) bool { return r.Number == header })
		if at < 0 {
			return problem.Field("header_row", "table.bad_header_row", header, headRows)
		}
	case header == 0:
		at = findHeader(t.Head, wanted)
		if at >= 0 {
			t.Doubt = doubt(t.Head, at, wanted)
		}
	}
	t.Header = (Row{})
	if at >= 0 {
		t.Header = t.Head[at]
		t.Head = t.Head[at+1:]
	}
	return nil
}

// Rows yields the rows after the header, once. An error ends them.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for _, row := range t.Head {
			if !yield(row, nil) {
				return
			}
		}
		for t.ended == nil {
			var row Row
			if row, t.ended = t.next(); errors.Is(t.ended, io.EOF) || !yield(row, t.ended) {
				return
			}
		}
	}
}

// Close removes any temporary files.
func (t *Table) Close() error { return t.close() }

// Columns returns each column's header or, where it has none or shares it, its number as "#2".
func (t *Table) Columns() []string {
	width := 0
	for _, row := range append([]Row{t.Header}, t.Head...) {
		for i, cell := range row.Cells {
			if strings.TrimSpace(cell) != "" {
				width = max(width, i+1)
			}
		}
	}
	names := make([]string, width)
	for i := range names {
		names[i] = strings.TrimSpace(t.Header.Cell(i))
		if names[i] == "" || len(matches(t.Header, names[i])) > 1 {
			names[i] = "#" + strconv.Itoa(i+1)
		}
	}
	return names
}

// Column finds a column by its header or its number. An error is about the named form field. No name gives -1.
func (t *Table) Column(field, name string) (int, error) {
	if name == "" {
		return -1, nil
	}
	found, columns := matches(t.Header, name), t.Columns()
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "#")); err == nil && (len(found) == 0 || name[0] == '#') && n >= 1 && n <= len(columns) {
		return n - 1, nil
	}
	switch len(found) {
	case 0:
		return 0, problem.Field(field, "table.no_column", name, message.Some(columns, 20))
	case 1:
		return found[0], nil
	}
	return 0, problem.Field(field, "table.twin_columns", found[0]+1, found[1]+1, name)
}

// Guess returns the first column whose header is one of the names, in their order, or "".
func (t *Table) Guess(names ...string) string {
	for _, name := range names {
		if found := matches(t.Header, name); len(found) > 0 {
			return t.Columns()[found[0]]
		}
	}
	return ""
}

// fold drops what people vary in a header: letter case, width, spaces and joining marks.
func fold(header string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFKC.String(header)), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n_-.:\uFEFF", r)
	}), "")
}

// matches returns the columns with that header: those spelt exactly so, if there are any.
func matches(header Row, name string) []int {
	var exact, loose []int
	if name == "" {
		return nil
	}
	for i, cell := range header.Cells {
		if strings.TrimSpace(cell) == name {
			exact = append(exact, i)
		} else if len(cell) < 1000 && fold(cell) == fold(name) && fold(name) != "" {
			loose = append(loose, i)
		}
	}
	if exact != nil {
		return exact
	}
	return loose
}

// Limit returns a reader that fails after MaxBytes.
func Limit(r io.Reader) io.Reader { return &limited{Reader: r} }

// ErrTooLarge is the refusal of a file above MaxBytes.
var ErrTooLarge = &problem.Error{Code: problem.TooLarge, Field: "file", Message: "table.too_large"}

type limited struct {
	io.Reader
	read int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.read += int64(n)
	if l.read > MaxBytes {
		return 0, ErrTooLarge
	}
	return n, err
}
