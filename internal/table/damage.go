package table

import (
	"regexp"
	"strings"
)

var (
	scientific = regexp.MustCompile(`^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$`)
	errorValue = regexp.MustCompile(`^#(N/A|(REF|VALUE|NUM|NULL|DIV/0|SPILL)!|NAME\?|####+)$`)
)

// Damaged reports whether Excel has replaced a cell's value: a long number by 1.38E+10, or anything by an error such as #N/A.
func Damaged(cell string) bool {
	return strings.Contains(cell, "+") && scientific.MatchString(cell) || strings.HasPrefix(cell, "#") && errorValue.MatchString(cell)
}

// Overflows reports whether a row of text has cells beyond its header, as when a separator inside a cell was not quoted.
func (t *Table) Overflows(row Row) bool {
	return t.Delimited && t.Header.Number > 0 && len(row.Cells) > len(t.Header.Cells) &&
		(Row{Cells: row.Cells[len(t.Header.Cells):]}).filled() > 0
}
