package table_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"steward/internal/problem"
	"steward/internal/table"
)

// read returns the header, which is nil if there is none, and then the rows. A doubt about the header is an error.
func read(file io.Reader, options table.Options, wanted string) (rows [][]string, err error) {
	t, err := table.Open(file, options, wanting(wanted))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	rows = append(rows, t.Header.Cells)
	for row, err := range t.Rows() {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row.Cells)
	}
	return rows, t.Doubt
}

// wantRows compares with rows written as "header|header / cell|cell".
func wantRows(t *testing.T, file string, options table.Options, wanted, want string) {
	t.Helper()
	rows, err := read(strings.NewReader(file), options, wanted)
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	if got := strings.Join(lines, " / "); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func wantRefusal(t *testing.T, file string, options table.Options, wanted, want string) {
	t.Helper()
	if _, err := read(strings.NewReader(file), options, wanted); problem.As(err) == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v; want a message with %q", err, want)
	}
}

func TestText(t *testing.T) {
	for _, c := range []struct{ name, file, wanted, want string }{
		{"separator line", "sep=;\nid;note\n1;a,b\n", "id", "id|note / 1|a,b"},
		{"full-width commas", "id，name\n1，甲\n", "id", "id|name / 1|甲"},
		{"a stray separator in a plain list", "name\nIda\nRao, Uma\nTom\n", "name", "name / Ida / Rao, Uma / Tom"},
		{"carriage returns around a line feed in a cell", "id,note\r1,\"a\nb\"\r2,c\r", "id", "id|note / 1|a\nb / 2|c"},
		{"mixed line endings", "id\n1\r2\r\n3\r\r\n4", "id", "id / 1 / 2 / 3 / 4"},
		{"inch mark and padded quotes", "id,note\n1,9\" pan\n\"2\" , \"b\" \n", "id", "id|note / 1|9\" pan / 2|b"},
		{"code fence", "```csv\nid,name\n1,Ida\n```\n", "id", "id|name / 1|Ida"},
		{"title that says what a header says", "Email\n\nemail,name\ni@x.test,Ida\n", "email", "email|name / i@x.test|Ida"},
		{"label above the header", "Name:,Raffle\nemail,name\ni@x.test,Ida\n", "name", "email|name / i@x.test|Ida"},
		{"title with an address", "Sent by hr@x.test\nemail,name\ni@x.test,Ida\n", "", "email|name / i@x.test|Ida"},
		{"unknown header over numbers", "Nom,Billets\nIda,3\n", "1", "Nom|Billets / Ida|3"},
		{"header of a list of names", "Participants\nIda\nTom\n", "", "Participants / Ida / Tom"},
		{"no header over names", "Ida\nTom\n", "", " / Ida / Tom"},
		{"no header over spaced names", "Ida\n\nTom\n\nUma\n", "", " / Ida / Tom / Uma"},
		{"no header over user names in the second column", ",Ida\n\n,tom2\n,uma\n", "", " / |Ida / |tom2 / |uma"},
		{"no header over addresses", "Ida,i@x.test\nTom,t@x.test\n", "2", " / Ida|i@x.test / Tom|t@x.test"},
		{"no header over phones", "Ida,15500000001\nTom,15500000002\n", "2", " / Ida|15500000001 / Tom|15500000002"},
		{"a cell equal to the column's number", "3\n1\n2\n", "1", " / 3 / 1 / 2"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRows(t, c.file, table.Options{}, c.wanted, c.want) })
	}
}

func TestTextRefused(t *testing.T) {
	for _, c := range []struct{ name, file, wanted, want string }{
		{"empty", "", "", "empty"},
		{"old workbook", "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "", "old .xls"},
		{"web page", "\n<html><table>\n<tr><td>1</td></tr>", "", "web page"},
		{"JSON", "[\n {\"id\": 1}\n]", "", "JSON"},
		{"cut off in quotes", "id,note\n1,\"a\nb\"\n2,\"cut", "id", "Row 3 has a quotation mark"},
		{"cut off far down", "id,note\n" + strings.Repeat("1,a\n", 99) + "2,\"cut\nhere", "id", "Row 101 has a quotation mark"},
		{"quote that swallows rows", "id,note\n1,\"a\n2,b\n3,\"c\"\n", "id", "Row 2 has a quotation mark"},
		{"one column too many", "id\n" + strings.Repeat("a,", table.MaxColumns) + "a\n", "id", "Row 2 has more than 1,000 columns"},
		{"one byte too many", "id\n" + strings.Repeat("a", table.MaxRowBytes) + "\n", "id", "longer than 4 MB"},
		{"first row may be data", "Ida,Sales\nTom,Legal\n", "1", "Row 1 may be a header or data"},
		{"title set apart from names", "May raffle 2027\n\nIda\nTom\n", "", "Row 1 may be a header or data"},
		{"label over names", "Teilnehmer:\nIda\nTom\n", "", "Row 1 may be a header or data"},
		{"header sorted among addresses", "a@x.test\nemail\nz@x.test\n", "email", "Row 1 looks like data"},
		{"header sorted among names", "Ida\nKim\nname\nTom\n", "name", "Row 2 looks like data"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRefusal(t, c.file, table.Options{}, c.wanted, c.want) })
	}
}

func TestHeaderRowSettlesDoubt(t *testing.T) {
	const file = "Ida,Sales\nTom,Legal\n"
	wantRows(t, file, table.Options{Header: table.NoHeader}, "1", " / Ida|Sales / Tom|Legal")
	wantRows(t, file, table.Options{Header: 1}, "1", "Ida|Sales / Tom|Legal")
	wantRefusal(t, file, table.Options{Header: 3}, "1", "Row 3 is blank")
}

func TestRowNumbersSurviveShortReads(t *testing.T) {
	const rows = 30_000 // more than one buffer, so that line endings are split between reads
	file, err := table.Open(iotest.OneByteReader(strings.NewReader("id\r\n"+strings.Repeat("7\r\n", rows))), table.Options{}, wanting("id"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	last := 1
	for row, err := range file.Rows() {
		last++
		if err != nil || row.Number != last {
			t.Fatalf("row %d is numbered %d, %v", last, row.Number, err)
		}
	}
	if last != rows+1 {
		t.Errorf("the last row is %d", last)
	}
}

func TestRepeats(t *testing.T) {
	file := table.Table{Header: table.Row{Number: 1, Cells: []string{"Handle", "Tags"}}}
	if !file.Repeats(table.Row{Cells: []string{"\uFEFF\"handle\"", "TAGS "}}, 0, 1) {
		t.Error("the header of a second export passed for data")
	}
	if file.Repeats(table.Row{Cells: []string{"handle", "brass"}}, 0, 1) {
		t.Error("a product called handle passed for a header")
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLimit(t *testing.T) {
	if _, err := io.Copy(io.Discard, table.Limit(io.LimitReader(endless{}, table.MaxBytes))); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := io.Copy(io.Discard, table.Limit(io.LimitReader(endless{}, table.MaxBytes+1))); !errors.Is(err, table.ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAnyDialectReadsBack(t *testing.T) {
	cell := rapid.StringMatching(`[a-c0-9é李]([a-c0-9 ,;|"\t\n]{0,6}[a-c])?`)
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(2, 4).Draw(t, "width")
		header := rapid.Permutation([]string{"id", "name", "team", "note"}[:width]).Draw(t, "header")
		want := append([][]string{header}, rapid.SliceOfN(rapid.SliceOfN(cell, width, width), 0, 60).Draw(t, "rows")...)
		separator := rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "ending")
		title := rapid.SampledFrom([]string{"", "\uFEFF", "Raffle\n", "Raffle, May; final\n\n", "ID\nExported 2030-05-01\n"}).Draw(t, "title")
		file := strings.ReplaceAll(title, "\n", ending)
		for _, row := range want {
			var line strings.Builder
			w := csv.NewWriter(&line)
			w.Comma = separator
			if err := w.WriteAll([][]string{row}); err != nil {
				t.Fatal(err)
			}
			file += strings.TrimSuffix(line.String(), "\n") + ending
		}
		got, err := read(strings.NewReader(file), table.Options{}, "id")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%q: %v\n%s", file, err, diff)
		}
	})
}

func FuzzOpen(f *testing.F) {
	for _, seed := range []string{
		"id,name\n1,Ida\n", "Raffle;\r\n;\r\nID;n\r\n\"a\" ;9\" pan\r\n", "sep=|\nid|x\r1|\"a\nb", "\xFF\xFEi\x00d\x00\n\x001\x00",
		"a@x.test\nid\nb@x.test", workbook(f, sheet{rows: [][]any{{"id"}, {1}}}),
	} {
		f.Add([]byte(seed), "id")
	}
	f.Fuzz(func(t *testing.T, content []byte, wanted string) {
		file, err := table.Open(bytes.NewReader(content), table.Options{}, wanting(wanted))
		if err != nil {
			if problem.As(err) == nil {
				t.Fatalf("not a message for people: %v", err)
			}
			return
		}
		defer file.Close()
		_, _ = file.Column("column", wanted) // it may refuse, but not panic
		last := file.Header.Number
		for row, err := range file.Rows() {
			switch {
			case problem.As(err) != nil:
			case err != nil:
				t.Fatalf("not a message for people: %v", err)
			case row.Number <= last || len(row.Cells) > table.MaxColumns || !slices.ContainsFunc(row.Cells, func(cell string) bool { return cell != "" }):
				t.Fatalf("after row %d came %+v", last, row)
			}
			last = row.Number
		}
	})
}

func wanting(column string) table.Wanted {
	return table.Wanted{Column: column, IsHeading: table.Headings("id", "email", "name", "participants")}
}
