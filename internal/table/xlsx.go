package table

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"steward/internal/message"
	"steward/internal/problem"
)

// openWorkbook reads an xlsx file, with each cell as it is shown, so that 000042 keeps its zeros.
func openWorkbook(file io.Reader, options Options, wanted string) (*Table, error) {
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	if err := checkArchive(content); err != nil {
		return nil, err
	}
	book, err := excelize.OpenReader(bytes.NewReader(content), excelize.Options{UnzipSizeLimit: MaxUnzipped})
	if err != nil {
		return nil, unreadable(err)
	}
	t := &Table{Sheets: book.GetSheetList(), close: book.Close}
	if err := t.chooseSheet(book, options, wanted); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// chooseSheet starts the named sheet, or else the first visible one that has the wanted column, or else any rows.
// If several have it, that is a Doubt.
func (t *Table) chooseSheet(book *excelize.File, options Options, wanted string) error {
	if options.Sheet != "" {
		at := slices.IndexFunc(t.Sheets, func(name string) bool { return strings.EqualFold(name, options.Sheet) })
		if at < 0 {
			return problem.Field("sheet", "table.no_sheet", options.Sheet, strings.Join(t.Sheets, ", "))
		}
		return t.startSheet(book, t.Sheets[at], options.Header, wanted)
	}
	var fitting, others []string
	for _, sheet := range t.Sheets {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		// A later sheet never silently stands in for one that is faulty, or has the column and no rows.
		switch err := t.startSheet(book, sheet, options.Header, wanted); {
		case err != nil && fitting == nil:
			return err
		case err != nil:
		case len(matches(t.Header, wanted)) > 0 && (len(t.Head) > 0 || fitting == nil), wanted == "" && t.isList():
			fitting = append(fitting, sheet)
		case len(t.Head)+t.Header.Number > 0:
			others = append(others, sheet)
		}
	}
	candidates := slices.Concat(fitting, others)
	if len(candidates) == 0 {
		return problem.Field("file", "table.no_rows_anywhere")
	}
	var err error
	if t.Sheet != candidates[0] {
		err = t.startSheet(book, candidates[0], options.Header, wanted)
	}
	if len(fitting) > 1 {
		t.Rivals = fitting[1:]
	}
	if len(fitting) > 1 && t.Doubt == nil {
		t.Doubt = problem.Field("sheet",
			"table.which_sheet", message.Some(fitting, 20))
	}
	return err
}

// isList tells a sheet of data from a page of instructions, whose rows are lone sentences, and from a note of one line.
func (t *Table) isList() bool {
	if t.Header.Number == 0 && len(t.Head) == 1 {
		return holdsAddress(t.Head[0])
	}
	sentences := 0
	for _, row := range t.Head {
		if row.filled() == 1 && len(strings.Fields(strings.Join(row.Cells, " "))) > 4 {
			sentences++
		}
	}
	return len(t.Head) > 0 && (usualHeaders(t.Header) > 0 || 2*sentences < len(t.Head))
}

func (t *Table) startSheet(book *excelize.File, sheet string, header int, wanted string) error {
	rows, err := book.Rows(sheet)
	if err != nil {
		return unreadable(err)
	}
	closeEarlier, number, stored := t.close, 0, &storedRows{book: book, sheet: sheet}
	t.Sheet, t.close = sheet, func() error {
		_ = rows.Close() // it repeats the error that reading gave
		if stored.rows != nil {
			_ = stored.rows.Close()
		}
		return closeEarlier()
	}
	t.next = func() (Row, error) {
		for rows.Next() {
			number++
			cells, err := rows.Columns()
			row := Row{Number: number, Cells: cells}
			switch {
			case err != nil:
				return Row{}, unreadable(err)
			case len(cells) > MaxColumns:
				return Row{}, tooWide(number)
			case row.filled() > 0:
				return row, stored.revealRounding(row)
			}
		}
		if err := rows.Error(); err != nil {
			return Row{}, unreadable(err)
		}
		return Row{}, io.EOF
	}
	return t.start(header, wanted)
}

// rounded may be a number of which Excel kept 15 digits, or text that happens to end in zeros.
var rounded = regexp.MustCompile(`^[1-9][0-9]{14}0+$`)

// storedRows reads a sheet's cells as they are stored. It starts only once a cell needs it.
type storedRows struct {
	book   *excelize.File
	sheet  string
	rows   *excelize.Rows
	number int
}

// revealRounding puts 1.10101199003072E+17, which is Damaged, where a number format shows 110101199003072000.
func (s *storedRows) revealRounding(row Row) (err error) {
	if !slices.ContainsFunc(row.Cells, func(cell string) bool { return len(cell) > 15 && rounded.MatchString(cell) }) {
		return nil
	}
	if s.rows == nil {
		if s.rows, err = s.book.Rows(s.sheet); err != nil {
			return unreadable(err)
		}
	}
	for s.number < row.Number && s.rows.Next() {
		s.number++
	}
	cells, err := s.rows.Columns(excelize.Options{RawCellValue: true})
	if err != nil {
		return unreadable(err)
	}
	for i, cell := range cells {
		if Damaged(cell) && rounded.MatchString(row.Cell(i)) {
			row.Cells[i] = cell
		}
	}
	return nil
}

func unreadable(err error) error {
	return problem.Field("file", "table.unreadable", err)
}
