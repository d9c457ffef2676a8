package table

import (
	"regexp"
	"strings"
)

var (
	scientific = regexp.MustCompile(`^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$`)
	errorValue = regexp.MustCompile(`^#(N/A|(REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR|UNCALCULATED)!|NAME\?|GETTING_DATA|####+)$`)
)

// uncalculated stands in the cell of a formula that was saved without its value.
const uncalculated = "#UNCALCULATED!"

// IsError reports whether a cell holds one of Excel's errors, such as #N/A, or a formula that was never calculated.
func IsError(cell string) bool { return strings.HasPrefix(cell, "#") && errorValue.MatchString(cell) }

// Damaged reports whether a cell's value is lost: it is an error, or Excel has made 1.38E+10 of a long number.
func Damaged(cell string) bool {
	return IsError(cell) || strings.Contains(cell, "+") && scientific.MatchString(cell)
}

// Text returns a cell without the apostrophe that an export puts before what Excel would take for a formula.
func (t *Table) Text(row Row, column int) string {
	cell := row.Cell(column)
	if t.Delimited && len(cell) > 1 && cell[0] == '\'' && strings.ContainsRune("=+-@", rune(cell[1])) {
		return cell[1:]
	}
	return cell
}

// Overflows reports whether a row of text has cells beyond its header, as when a separator inside a cell was not quoted.
func (t *Table) Overflows(row Row) bool {
	return t.Delimited && t.Header.Number > 0 && len(row.Cells) > len(t.Header.Cells) &&
		(Row{Cells: row.Cells[len(t.Header.Cells):]}).filled() > 0
}
