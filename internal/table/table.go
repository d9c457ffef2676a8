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
	Sheet      string `json:"sheet,omitempty" doc:"Of an xlsx file; needed if several have the columns."`
	Encoding   string `json:"encoding,omitempty" doc:"Of a text file that is not UTF-8 or UTF-16 with a mark, such as gbk, big5 or windows-1252."`
	Header     int    `json:"header_row,omitempty" doc:"The header's row from 1, or -1 for none; by default it is found."`
	HiddenRows string `json:"hidden_rows,omitempty" doc:"keep or skip; needed if the sheet has rows that are hidden or filtered out."`
}

// The answers to whether hidden rows count.
const (
	KeepHidden = "keep"
	SkipHidden = "skip"
)

// Row is a row that is not blank.
type Row struct {
	Number  int // as a spreadsheet shows it
	Cells   []string
	hidden  bool
	numbers []storedNumber // of the cells that show something else
}

func (r *Row) set(column int, text string) {
	for len(r.Cells) <= column {
		r.Cells = append(r.Cells, "")
	}
	r.Cells[column] = text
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

	// HidesRows is set for a sheet in which a filter or a person has hidden rows.
	HidesRows bool
	// Delimited is set for text, in which a row that is too long means a stray separator.
	Delimited bool

	// Doubt is set if the header that was found may be data or have data above it, or if the sheet has rivals.
	// A preview can go on, because it shows the choice; nothing else should.
	Doubt error

	options Options
	stored  *storedRows // of a workbook's sheet
	next    func() (Row, error)
	ended   error // what next last returned, once that is not a row
	taken   int   // of Head, by Rows
	close   func() error
}

// Open starts to read a file. The caller closes the table.
func Open(file io.Reader, options Options, wanted Wanted) (*Table, error) {
	if !slices.Contains([]string{"", KeepHidden, SkipHidden}, options.HiddenRows) {
		return nil, problem.Field("hidden_rows", "table.bad_hidden_rows")
	}
	buffered := bufio.NewReaderSize(Limit(file), 1<<16)
	head, err := buffered.Peek(512)
	switch {
	case len(head) == 0 && errors.Is(err, io.EOF):
		return nil, problem.Field("file", "table.empty")
	case len(head) == 0:
		return nil, err
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return openWorkbook(buffered, options, wanted)
	}
	if err := checkIsText(head); err != nil {
		return nil, err
	}
	t := &Table{Delimited: true, options: options, close: func() error { return nil }}
	if t.next, err = readText(buffered, options.Encoding, wanted); err != nil {
		return nil, err
	}
	return t, t.start(wanted)
}

// start reads the first rows and finds the header among them.
func (t *Table) start(wanted Wanted) error {
	t.Head, t.ended = nil, nil
	for len(t.Head) < headRows && t.ended == nil {
		var row Row
		if row, t.ended = t.next(); t.ended == nil {
			t.Head = append(t.Head, row)
		}
	}
	if t.ended != nil && !errors.Is(t.ended, io.EOF) {
		return t.ended
	}
	at := -1
	t.Header, t.Doubt = Row{}, nil
	switch header := t.options.Header; {
	case header > 0:
		if at = slices.IndexFunc(t.Head, func(r Row) bool { return r.Number == header }); at < 0 {
			return problem.Field("header_row", "table.bad_header_row", header, headRows)
		}
	case header == 0:
		at, t.Doubt = findHeader(t.Head, wanted)
	}
	if at >= 0 {
		below := t.Head[at+1:]
		t.Header, t.Head = t.Head[at], below[headerRows(below):]
	}
	return nil
}

// Rows yields the rows after the header, once. An error ends them, and so does a hidden row of which nobody has said whether it counts.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for {
			row, err := t.nextRow()
			if err == nil && row.hidden && t.options.HiddenRows == "" {
				err = problem.Field("hidden_rows", "table.ask_hidden", row.Number)
			}
			if err == nil && row.hidden && t.options.HiddenRows == SkipHidden {
				continue
			}
			if errors.Is(err, io.EOF) || !yield(row, err) || err != nil {
				return
			}
		}
	}
}

func (t *Table) nextRow() (Row, error) {
	if t.taken < len(t.Head) {
		t.taken++
		return t.Head[t.taken-1], nil
	}
	if t.ended != nil {
		return Row{}, t.ended
	}
	return t.next()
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

// Headed returns the columns whose headings pass a test.
func (t *Table) Headed(test func(heading string) bool) (columns []int) {
	for i, cell := range t.Header.Cells {
		if test(cell) {
			columns = append(columns, i)
		}
	}
	return columns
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
		} else if Fold(cell) == Fold(name) && Fold(name) != "" {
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
