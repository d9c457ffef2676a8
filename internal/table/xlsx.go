package table

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"steward/internal/problem"
)

// openWorkbook reads an xlsx file, with each cell as it is shown, so that 000042 keeps its zeros.
func openWorkbook(file io.Reader, options Options, wanted string) (*Table, error) {
	book, err := excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: MaxUnzipped})
	switch {
	case problem.As(err) != nil:
		return nil, err
	case err != nil && strings.Contains(err.Error(), "unzip size exceeds"):
		return nil, &problem.Error{Code: problem.TooLarge, Field: "file", Message: "The workbook unpacks to more than 1 GB. Save the sheet as CSV."}
	case err != nil:
		return nil, unreadable(err)
	}
	t := &Table{Sheets: book.GetSheetList(), close: book.Close}
	if err := t.chooseSheet(book, options, wanted); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// chooseSheet starts the named sheet, or else the first visible one that has the wanted column, or else any rows.
func (t *Table) chooseSheet(book *excelize.File, options Options, wanted string) error {
	if options.Sheet != "" {
		at := slices.IndexFunc(t.Sheets, func(name string) bool { return strings.EqualFold(name, options.Sheet) })
		if at < 0 {
			return problem.Field("sheet", "There is no sheet %q. The sheets are: %s.", options.Sheet, strings.Join(t.Sheets, ", "))
		}
		return t.startSheet(book, t.Sheets[at], options.Header, wanted)
	}
	fallback := ""
	for _, sheet := range t.Sheets {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		if err := t.startSheet(book, sheet, options.Header, wanted); err != nil {
			return err
		}
		if len(matches(t.Header, wanted)) > 0 || wanted == "" && len(t.Head) > 0 {
			return nil
		}
		if fallback == "" && len(t.Head)+t.Header.Number > 0 {
			fallback = sheet
		}
	}
	if fallback == "" {
		return problem.Field("file", "The file has no sheet with anything in it, or is not an .xlsx workbook.")
	}
	return t.startSheet(book, fallback, options.Header, wanted)
}

func (t *Table) startSheet(book *excelize.File, sheet string, header int, wanted string) error {
	rows, err := book.Rows(sheet)
	if err != nil {
		return unreadable(err)
	}
	closeEarlier, number := t.close, 0
	t.Sheet, t.close = sheet, func() error { return errors.Join(rows.Close(), closeEarlier()) }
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
				return row, nil
			}
		}
		if err := rows.Error(); err != nil {
			return Row{}, unreadable(err)
		}
		return Row{}, io.EOF
	}
	return t.start(header, wanted)
}

func unreadable(err error) error {
	return problem.Field("file", "The file is not a readable .xlsx workbook (%v). Open it and save it again, or save it as CSV.", err)
}
