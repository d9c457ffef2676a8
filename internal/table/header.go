package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"steward/internal/problem"
)

// The headers under which people usually keep each thing, most telling first.
var (
	IDHeaders = []string{
		"email", "email address", "id", "entrant", "entrant id", "user id", "customer id", "member id", "staff no", "employee id",
		"phone", "phone number", "mobile", "username", "user", "邮箱", "電子郵件", "手机号", "手機", "工号", "員工編號",
	}
	NameHeaders = []string{"name", "full name", "display name", "姓名"}

	// listHeaders head a list without saying what its ids are.
	listHeaders = []string{"names", "emails", "usernames", "entrants", "entries", "participant", "participants", "customers", "members", "名单", "名單"}
)

// findHeader returns the position of the header among the first rows, or -1.
func findHeader(rows []Row, wanted string) int {
	widest := 0
	for _, row := range rows {
		widest = max(widest, row.filled())
	}
	// A title is a lone cell above a wider table, even if it says what a header says.
	candidate := func(row Row) bool { return row.filled() > 1 || widest == 1 }
	hasWanted := func(row Row) bool { return len(matches(row, wanted)) > 0 }
	if at := likeliest(rows, func(row Row) bool { return candidate(row) && hasWanted(row) }); at >= 0 {
		return at
	}
	if at := slices.IndexFunc(rows, hasWanted); at >= 0 {
		return at
	}
	const titleRows = 6
	top := rows[:min(titleRows, len(rows))]
	if at := slices.IndexFunc(top, holdsAddress); at >= 0 {
		top = top[:at]
	}
	if at := likeliest(top, func(row Row) bool { return candidate(row) && usualHeaders(row) > 0 }); at >= 0 {
		return at
	}
	if widest == 1 && titled(rows) {
		return 0
	}
	first := slices.IndexFunc(rows, func(row Row) bool { return 2*row.filled() > widest })
	if first < 0 || holdsData(rows[first]) || slices.ContainsFunc(rows[:first], holdsAddress) {
		return -1
	}
	// A lone column of names has no header that can be told from its first name.
	if rest := rows[first+1:]; widest == 1 && (len(rest) == 0 || slices.ContainsFunc(rest, func(row Row) bool { return !holdsData(row) })) {
		return -1
	}
	return first
}

// titled reports whether the first of a lone column of names stands apart: it ends in a colon, or only it has a gap below.
func titled(rows []Row) bool {
	if len(rows) < 3 || holdsAddress(rows[0]) || slices.ContainsFunc(rows[1].Cells, isValue) {
		return false
	}
	text, below := strings.TrimSpace(strings.Join(rows[0].Cells, "")), rows[1:]
	unbroken := below[len(below)-1].Number-below[0].Number == len(below)-1
	return strings.HasSuffix(text, ":") || strings.HasSuffix(text, "：") || unbroken && below[0].Number > rows[0].Number+1
}

// likeliest returns the first of the rows that fit with the most usual headers, or -1.
// So "Name:,Spring draw" above the table loses to "email,name".
func likeliest(rows []Row, fits func(Row) bool) int {
	best, most := -1, -1
	for at, row := range rows {
		if fits(row) && usualHeaders(row) > most {
			best, most = at, usualHeaders(row)
		}
	}
	return best
}

// doubt says why the header found at a position may cost the table a row of data, if it may.
func doubt(rows []Row, at int, wanted string) error {
	header, below := rows[at], rows[min(at+1, len(rows)-1)]
	if row := dataAbove(rows[:at], header, below); row > 0 {
		return problem.Field("header_row", "table.data_above_header", row, header.Number)
	}
	if len(matches(header, wanted)) > 0 || usualHeaders(header) > 0 {
		return nil
	}
	for i, cell := range header.Cells {
		if strings.ContainsFunc(cell, unicode.IsLetter) && !isValue(cell) && isValue(below.Cell(i)) {
			return nil
		}
	}
	return problem.Field("header_row", "table.header_or_data", header.Number)
}

// dataAbove returns the number of a row above the header that is like the one below it, or 0.
// Sorting a list together with its header leaves such rows.
func dataAbove(above []Row, header, below Row) int {
	for _, row := range above {
		if column := slices.IndexFunc(row.Cells, isAddress); isAddress(below.Cell(column)) && row.filled() >= below.filled() {
			return row.Number
		}
	}
	// In a lone column of names, one row above the header passes for a title. Several, with no gap below them, do not.
	if last := len(above) - 1; last > 0 && header.filled() == 1 && above[last].Number+1 == header.Number && !holdsData(above[last]) && !holdsData(below) {
		return above[last].Number
	}
	return 0
}

// headerName drops a column's number, which says nothing about the header: a cell that holds it is data.
func headerName(column string) string {
	if n, err := strconv.Atoi(strings.TrimPrefix(column, "#")); err == nil && n >= 1 && n <= MaxColumns {
		return ""
	}
	return column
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
var longNumber = regexp.MustCompile(`^\+?[0-9]{5,}$`)

func usualHeaders(row Row) int {
	n := 0
	for _, cell := range row.Cells {
		if IsHeader(cell) {
			n++
		}
	}
	return n
}

var usual = func() map[string]bool {
	folded := map[string]bool{}
	for _, header := range slices.Concat(IDHeaders, NameHeaders, listHeaders) {
		folded[fold(header)] = true
	}
	return folded
}()

// IsHeader reports whether a cell is one of the usual headers.
func IsHeader(cell string) bool {
	return len(cell) < 1000 && usual[fold(cell)]
}

// Repeats reports whether a row says in the columns what the header says, as where two exports were joined.
func (t *Table) Repeats(row Row, columns ...int) bool {
	trim := func(cell string) string { return strings.Trim(cell, " \t\"\uFEFF") } // the second file's mark hides its first quote
	return t.Header.Number > 0 && !slices.ContainsFunc(columns, func(i int) bool { return !strings.EqualFold(trim(row.Cell(i)), trim(t.Header.Cell(i))) })
}
