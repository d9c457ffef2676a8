package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"steward/internal/problem"
)

// Wanted is what the caller knows of the header.
type Wanted struct {
	// Column is one that the header must have. It may be empty, or a number.
	Column string
	// IsHeading reports whether a cell is a heading that the caller knows.
	IsHeading func(cell string) bool
}

// Headings returns a test for these headings, however they are spaced or cased.
func Headings(headings ...string) func(cell string) bool {
	folded := map[string]bool{}
	for _, heading := range headings {
		folded[Fold(heading)] = true
	}
	return func(cell string) bool { return folded[Fold(cell)] }
}

// Fold drops what people vary in a heading: letter case, width, spaces and joining marks. A long text is no heading, and gives "".
func Fold(heading string) string {
	if len(heading) > 1000 {
		return ""
	}
	return strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFKC.String(heading)), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n_-.:\uFEFF", r)
	}), "")
}

// score is how surely a row is the header. The wanted column outweighs any number of known headings.
func (w Wanted) score(row Row) (n int) {
	for _, cell := range row.Cells {
		if w.IsHeading(cell) {
			n++
		}
	}
	if w.in(row) {
		n += MaxColumns
	}
	return n
}

// in reports whether a row has the wanted column. A column's number says nothing about the header: a cell that holds it is data.
func (w Wanted) in(row Row) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(w.Column, "#"))
	return (err != nil || n > MaxColumns) && len(matches(row, w.Column)) > 0
}

// findHeader returns the position of the header among the first rows, or -1. The doubt, if any, is what a person must settle.
func findHeader(rows []Row, wanted Wanted) (at int, doubt error) {
	widest := 0
	for _, row := range rows {
		widest = max(widest, row.filled())
	}
	if at = namedHeader(rows, widest, wanted); at >= 0 {
		return at, dataAbove(rows, at)
	}
	at = slices.IndexFunc(rows, func(row Row) bool { return 2*row.filled() > widest })
	if at < 0 || at == len(rows)-1 || slices.ContainsFunc(rows[:at+1], holdsAddress) {
		return -1, nil
	}
	header, below := rows[at], rows[at+1]
	ask := problem.Field("header_row", "table.header_or_data", header.Number)
	switch {
	case widest == 1 && standsApart(rows):
		return at, ask
	case holdsData(header), widest == 1 && slices.ContainsFunc(rows[1:], func(row Row) bool { return !holdsData(row) }):
		return -1, nil // a lone column of names has no header that can be told from its first name
	case holdsData(below) || slices.ContainsFunc(below.Cells, isValue) && !slices.ContainsFunc(header.Cells, isValue):
		return at, nil // words above values
	}
	return at, ask
}

// namedHeader returns the row that has the wanted column or else, above any data, the most headings that are known.
func namedHeader(rows []Row, widest int, wanted Wanted) int {
	const titleRows = 6
	best, most := -1, 0
	for at, row := range rows {
		score := wanted.score(row)
		title := row.filled() == 1 && widest > 1 // even if it says what a header says
		switch {
		case !wanted.in(row) && (title || at >= titleRows || slices.ContainsFunc(rows[:at+1], holdsAddress)):
			score = 0
		case title:
			score = MaxColumns - 1
		}
		if score > most {
			best, most = at, score
		}
	}
	return best
}

// standsApart reports whether the first of a lone column of names ends in a colon, or alone has a gap below it.
func standsApart(rows []Row) bool {
	if len(rows) < 3 || slices.ContainsFunc(rows[1].Cells, isValue) {
		return false
	}
	text, below := strings.TrimSpace(norm.NFKC.String(strings.Join(rows[0].Cells, ""))), rows[1:]
	unbroken := below[len(below)-1].Number-below[0].Number == len(below)-1
	return strings.HasSuffix(text, ":") || unbroken && below[0].Number > rows[0].Number+1
}

// dataAbove refuses a header that has a row like those below it above it, as when a list was sorted together with its header.
func dataAbove(rows []Row, at int) error {
	header, below := rows[at], rows[min(at+1, len(rows)-1)]
	for i, row := range rows[:at] {
		address := isAddress(below.Cell(slices.IndexFunc(row.Cells, isAddress))) && row.filled() >= below.filled()
		// In a lone column of names, one row above the header passes for a title. Several, with no gap below them, do not.
		name := i > 0 && header.filled() == 1 && row.Number+1 == header.Number && !holdsData(row) && !holdsData(below)
		if address || name {
			return problem.Field("header_row", "table.data_above_header", row.Number, header.Number)
		}
	}
	return nil
}

// headerRows returns how many of the rows below a header go on with it. Qualtrics adds its questions, and then a row of JSON.
func headerRows(below []Row) int {
	isLast := func(row Row) bool { return strings.HasPrefix(row.Cell(0), `{"ImportId"`) }
	return slices.IndexFunc(below[:min(2, len(below))], isLast) + 1
}

func isAddress(cell string) bool {
	return strings.Index(cell, "@") > 0 && !strings.Contains(strings.TrimSpace(cell), " ")
}

// isValue reports whether a cell is an e-mail address, or something like a number or a code.
func isValue(cell string) bool { return isAddress(cell) || strings.ContainsFunc(cell, unicode.IsDigit) }

func holdsAddress(row Row) bool { return slices.ContainsFunc(row.Cells, isAddress) }

// holdsData reports whether a row has an e-mail address or a long number, or begins with something like a number or a code.
func holdsData(row Row) bool {
	return holdsAddress(row) || isValue(row.Cell(0)) || slices.ContainsFunc(row.Cells, longNumber.MatchString)
}

// longNumber is longer than a year, which may well head a column.
var longNumber = regexp.MustCompile(`^[ +(]*([0-9][ ().-]*){5,}$`)

// Repeats reports whether a row says in the columns what the header says, as where two exports were joined.
func (t *Table) Repeats(row Row, columns ...int) bool {
	trim := func(cell string) string { return strings.Trim(cell, " \t\"\uFEFF") } // the second file's mark hides its first quote
	return t.Header.Number > 0 && !slices.ContainsFunc(columns, func(i int) bool { return !strings.EqualFold(trim(row.Cell(i)), trim(t.Header.Cell(i))) })
}
