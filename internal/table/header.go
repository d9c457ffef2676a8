package table

import (
	"slices"
	"strings"
	"unicode"
)

// The headers under which people usually keep each thing, most telling first.
var (
	IDHeaders = []string{
		"email", "email address", "id", "entrant", "entrant id", "user id", "customer id", "member id", "staff no", "employee id",
		"phone", "phone number", "mobile", "username", "user", "邮箱", "電子郵件", "手机号", "手機", "工号", "員工編號",
	}
	NameHeaders = []string{"name", "full name", "display name", "姓名"}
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
	if at := slices.IndexFunc(rows, func(row Row) bool { return candidate(row) && hasWanted(row) }); at >= 0 {
		return at
	}
	if at := slices.IndexFunc(rows, hasWanted); at >= 0 {
		return at
	}
	const titleRows = 6
	top := rows[:min(titleRows, len(rows))]
	for at, row := range top {
		if candidate(row) && slices.ContainsFunc(row.Cells, IsHeader) && !slices.ContainsFunc(top[:at+1], holdsAddress) {
			return at
		}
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

func holdsAddress(row Row) bool {
	return slices.ContainsFunc(row.Cells, func(cell string) bool { return strings.Index(cell, "@") > 0 })
}

// holdsData reports whether a row has an e-mail address, or begins with something like a number or a code.
func holdsData(row Row) bool {
	return holdsAddress(row) || strings.ContainsFunc(row.Cell(0), unicode.IsDigit)
}

// IsHeader reports whether a cell is one of the usual headers.
func IsHeader(cell string) bool {
	return slices.ContainsFunc(slices.Concat(IDHeaders, NameHeaders), func(name string) bool { return fold(name) == fold(cell) })
}
