package table

import (
	"regexp"
	"strings"
)

var scientific = regexp.MustCompile(`^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$`)

// Damaged reports whether a cell is a long number whose digits Excel has replaced, such as 1.38E+10.
func Damaged(cell string) bool { return strings.Contains(cell, "+") && scientific.MatchString(cell) }

// Overflows reports whether a row of text has cells beyond its header, as when a separator inside a cell was not quoted.
func (t *Table) Overflows(row Row) bool {
	return t.Delimited && t.Header.Number > 0 && len(row.Cells) > len(t.Header.Cells) &&
		(Row{Cells: row.Cells[len(t.Header.Cells):]}).filled() > 0
}
