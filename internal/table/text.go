package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"steward/internal/message"
	"steward/internal/problem"
)

// usualEncodings are named in a message. Any name in the WHATWG Encoding Standard works.
var usualEncodings = []string{"utf-8", "windows-1252", "gb18030", "big5", "shift_jis", "euc-kr", "windows-1251", "windows-1250", "utf-16le"}

// document begins text whose every line would pass for an id. Many programs export a web page as "list.xls".
var document = regexp.MustCompile(`(?i)^\s*(<(!doctype|html|head|meta|table|\?xml)\b|\[?\s*\{\s*"|\{\\rtf|%PDF-)`)

// checkIsText says what a file is, if its first bytes show that it is not text.
func checkIsText(head []byte) error {
	kind := http.DetectContentType(head)
	binary := bytes.IndexByte(head, 0) >= 0 // since a name such as BMW also begins as a bitmap does
	switch {
	case bytes.HasPrefix(head, []byte("\xD0\xCF\x11\xE0")):
		return problem.Field("file", "table.old_xls")
	case binary && strings.HasPrefix(kind, "image/"):
		return notATable(message.New("table.a_picture", strings.ToUpper(path.Base(kind))))
	case binary && (kind == "application/x-gzip" || kind == "application/x-rar-compressed"):
		return notATable("table.an_archive")
	}
	return nil
}

func notATable(what message.Message) error {
	return problem.Field("file", "table.not_a_table", what)
}

// readText returns the rows of delimited text. The encoding is never guessed: Big5 reads as GB18030 without an error.
func readText(file io.Reader, encodingName string, wanted Wanted) (func() (Row, error), error) {
	chosen := encoding.Nop
	if encodingName != "" {
		var err error
		if chosen, err = htmlindex.Get(encodingName); err != nil {
			return nil, problem.Field("encoding", "table.unknown_encoding", encodingName, strings.Join(usualEncodings, ", "))
		}
	}
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(chosen.NewDecoder())), 1<<16)
	head, _ := text.Peek(text.Size()) // an error comes again when it is read
	if document.Match(head) {
		return nil, problem.Field("file", "table.document")
	}
	r := &textReader{rowBuffer: rowBuffer{source: text}}
	r.csv = csv.NewReader(&r.rowBuffer)
	r.csv.FieldsPerRecord, r.csv.Comma = -1, separator(bytes.ReplaceAll(head, []byte("\r"), []byte("\n")), wanted)
	r.csv.TrimLeadingSpace = r.csv.Comma != '\t'
	return r.next, nil
}

// separator picks the one that yields the wanted column, and else the one that splits most rows alike.
func separator(head []byte, wanted Wanted) rune {
	if bytes.HasPrefix(head, []byte("sep=")) && len(head) > 4 && bytes.ContainsAny(head[4:5], "\t;,|") {
		return rune(head[4])
	}
	const none = '\x1f' // a plain list is one column, commas and all
	best, bestScore := none, 0
	for _, candidate := range "\t;,|，" {
		reader := csv.NewReader(bytes.NewReader(head))
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = candidate, -1, true
		rowsOfWidth, score, named := map[int]int{}, 0, 0
		for range headRows {
			cells, err := reader.Read()
			if err != nil {
				break
			}
			rowsOfWidth[len(cells)]++
			if len(cells) > 1 {
				score = max(score, rowsOfWidth[len(cells)])
				if wanted.in(Row{Cells: cells}) {
					named = headRows
				}
			}
		}
		// One stray semicolon in a plain list does not make it a table.
		score += named
		if score > bestScore && 2*score > rowsOfWidth[1] {
			best, bestScore = candidate, score
		}
	}
	return best
}

type textReader struct {
	rowBuffer rowBuffer
	csv       *csv.Reader
	padding   *regexp.Regexp // spaces after a closing quote
	broken    int            // line breaks inside cells so far, which a spreadsheet does not count as rows
}

func (r *textReader) next() (Row, error) {
	for {
		cells, err := r.csv.Read()
		raw := r.rowBuffer.cut(r.csv.InputOffset())
		var line int
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			line = fault.StartLine
			if cells, err = r.lenient(raw, fault); err != nil {
				return Row{}, err
			}
		} else if err != nil {
			return Row{}, err
		} else {
			line, _ = r.csv.FieldPos(0)
		}
		row := Row{Number: line - r.broken, Cells: cells}
		r.broken += bytes.Count(bytes.Trim(raw, "\r\n"), []byte("\n"))
		if err := checkText(row, raw); err != nil {
			return Row{}, err
		}
		fence := len(cells) == 1 && strings.HasPrefix(cells[0], "```") // around a table copied from a chat
		if row.filled() > 0 && !fence && (line > 1 || !strings.HasPrefix(cells[0], "sep=")) {
			return row, nil
		}
	}
}

// lenient reads a row again whose only fault is an inch mark in a cell without quotes, or spaces after a
// closing quote. Leniency throughout would let one open quote swallow the rest of the file without a word.
func (r *textReader) lenient(raw []byte, fault *csv.ParseError) ([]string, error) {
	if errors.Is(fault.Err, csv.ErrBareQuote) || fault.Line == fault.StartLine {
		if r.padding == nil {
			r.padding = regexp.MustCompile(`" +([\r\n` + string(r.csv.Comma) + `]|$)`)
		}
		raw = r.padding.ReplaceAll(raw, []byte(`"$1`))
		reader := csv.NewReader(io.MultiReader(bytes.NewReader(raw), strings.NewReader("\nend")))
		reader.Comma = r.csv.Comma
		reader.TrimLeadingSpace = r.csv.TrimLeadingSpace
		reader.FieldsPerRecord = -1
		reader.LazyQuotes = true
		if rows, err := reader.ReadAll(); err == nil && len(rows) == 2 && slices.Equal(rows[1], []string{"end"}) {
			return rows[0], nil
		}
	}
	return nil, problem.Field("file", "table.open_quote", fault.StartLine-r.broken)
}

func checkText(row Row, raw []byte) error {
	switch {
	case len(raw) > MaxRowBytes:
		return errLongRow
	case !utf8.Valid(raw) || bytes.ContainsRune(raw, utf8.RuneError) || bytes.IndexByte(raw, 0) >= 0:
		return problem.Field("encoding", "table.bad_encoding", row.Number)
	case len(row.Cells) > MaxColumns:
		return tooWide(row.Number)
	}
	return nil
}

var errLongRow = problem.Field("file", "table.long_row")

func tooWide(row int) error {
	return problem.Field("file", "table.too_wide", row, MaxColumns)
}

// rowBuffer keeps the bytes of the row being read, and bounds them.
type rowBuffer struct {
	source *bufio.Reader
	held   []byte
	offset int64
	err    error
}

func (t *rowBuffer) Read(p []byte) (int, error) {
	if len(t.held) > MaxRowBytes {
		t.err = errLongRow
	}
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.source.Read(p)
	t.endLines(p[:n])
	t.held = append(t.held, p[:n]...)
	if t.err == nil {
		t.err = err
	}
	return n, err
}

// endLines makes a carriage return alone end a line, as it does for Excel and in its "CSV (Macintosh)".
func (t *rowBuffer) endLines(p []byte) {
	for at := bytes.IndexByte(p, '\r'); at >= 0; at = bytes.IndexByte(p, '\r') {
		next := p[at+1:]
		if len(next) == 0 {
			next, _ = t.source.Peek(1) // an error comes again when it is read
		}
		if len(next) == 0 || next[0] != '\n' {
			p[at] = '\n'
		}
		p = p[at+1:]
	}
}

// cut returns the bytes held before an offset, and forgets them.
func (t *rowBuffer) cut(offset int64) []byte {
	raw := t.held[:offset-t.offset]
	t.held = t.held[len(raw):]
	t.offset = offset
	return raw
}
