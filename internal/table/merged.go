package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A merge is one cell that spans several rows. A workbook stores its value in the first.
type merge struct {
	column, first, last int
	shown, exact        string
}

// merges fills in the rows that merged cells span. It must see the rows in order.
type merges struct{ waiting, open []merge }

func newMerges(ranges []string) *merges {
	var all []merge
	for _, span := range ranges {
		from, to, _ := strings.Cut(span, ":")
		column, first, _ := excelize.CellNameToCoordinates(from) // one that is malformed spans nothing
		_, last, _ := excelize.CellNameToCoordinates(to)
		if column > 0 && column <= MaxColumns && last > first {
			all = append(all, merge{column: column - 1, first: first, last: last})
		}
	}
	slices.SortFunc(all, func(a, b merge) int { return cmp.Compare(a.first, b.first) })
	return &merges{waiting: all}
}

// fill leaves alone a row that has nothing of its own, so that a tall title or a tall entry stays one row.
func (m *merges) fill(row *Row) {
	m.open = slices.DeleteFunc(m.open, func(cell merge) bool { return cell.last < row.Number })
	if row.filled() > 0 {
		for _, cell := range m.open {
			row.set(cell.column, cell.shown)
			row.numbers = append(row.numbers, storedNumber{cell.column, cell.exact})
		}
	}
	for len(m.waiting) > 0 && m.waiting[0].first <= row.Number {
		cell := m.waiting[0]
		m.waiting = m.waiting[1:]
		if cell.first == row.Number && len(m.open) < MaxColumns {
			cell.shown, cell.exact = row.Cell(cell.column), row.Exact(cell.column)
			m.open = append(m.open, cell)
		}
	}
}
