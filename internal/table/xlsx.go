package table

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"steward/internal/message"
	"steward/internal/problem"
)

// A workbook is an open xlsx file.
type workbook struct {
	*excelize.File
	parts map[string]sheetPart // by the sheet's name
}

// openWorkbook reads an xlsx file, with each cell as it is shown, so that 000042 keeps its zeros.
func openWorkbook(file io.Reader, options Options, wanted Wanted) (*Table, error) {
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, unreadable(err)
	}
	parts, err := checkArchive(archive, len(content))
	if err != nil {
		return nil, err
	}
	paths, err := sheetPaths(archive)
	if err != nil {
		return nil, unreadable(err)
	}
	book := workbook{parts: map[string]sheetPart{}}
	for name, path := range paths {
		book.parts[name] = parts[path]
	}
	if book.File, err = excelize.OpenReader(bytes.NewReader(content), excelize.Options{UnzipSizeLimit: MaxUnzipped}); err != nil {
		return nil, unreadable(err)
	}
	charts := func(sheet string) bool { return book.parts[sheet].file == nil }
	t := &Table{Sheets: slices.DeleteFunc(book.GetSheetList(), charts), options: options, close: book.Close}
	if err := t.chooseSheet(book, wanted); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// chooseSheet starts the named sheet, or else the first visible one that fits best. If others fit as well, that is a Doubt.
func (t *Table) chooseSheet(book workbook, wanted Wanted) error {
	if name := t.options.Sheet; name != "" {
		at := slices.IndexFunc(t.Sheets, func(sheet string) bool { return strings.EqualFold(sheet, name) })
		if at < 0 {
			return problem.Field("sheet", "table.no_sheet", name, strings.Join(t.Sheets, ", "))
		}
		return t.startSheet(book, t.Sheets[at], wanted)
	}
	var best []string
	bestFit := hasRows
	for _, sheet := range t.Sheets {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		err := t.startSheet(book, sheet, wanted)
		if err != nil && best == nil { // a later sheet never silently stands in for one that is faulty
			return err
		}
		switch fit := t.fit(wanted); {
		case err != nil || best != nil && len(t.Head) == 0:
		case fit > bestFit:
			best, bestFit = []string{sheet}, fit
		case fit == bestFit:
			best = append(best, sheet)
		}
	}
	if best == nil {
		return problem.Field("file", "table.no_rows_anywhere")
	}
	err := t.startSheet(book, best[0], wanted)
	t.Rivals = best[1:]
	if len(t.Rivals) > 0 && t.Doubt == nil {
		t.Doubt = problem.Field("sheet", "table.which_sheet", message.Some(best, 20))
	}
	return err
}

// How well a sheet fits.
const (
	blank = iota
	hasRows
	hasData // a heading that is known, an e-mail address or a long number
	hasColumn
)

func (t *Table) fit(wanted Wanted) int {
	switch {
	case wanted.in(t.Header):
		return hasColumn
	case wanted.score(t.Header) > 0 || slices.ContainsFunc(t.Head, holdsData):
		return hasData
	case len(t.Head)+t.Header.Number > 0:
		return hasRows
	}
	return blank
}

func (t *Table) startSheet(book workbook, sheet string, wanted Wanted) error {
	rows, err := book.Rows(sheet)
	if err != nil {
		return unreadable(err)
	}
	part := book.parts[sheet]
	stored, merged, closeEarlier := &storedRows{part: part, numbers: true}, newMerges(part.merged), t.close
	t.Sheet, t.HidesRows, t.stored = sheet, part.hidden, stored
	t.close = func() error {
		_ = rows.Close() // it repeats the error that reading gave
		stored.close()
		return closeEarlier()
	}
	number := 0
	t.next = func() (Row, error) {
		for rows.Next() {
			number++
			row, err := readRow(rows, number, stored)
			merged.fill(&row)
			if err != nil || row.filled() > 0 {
				return row, err
			}
		}
		if err := rows.Error(); err != nil {
			return Row{}, unreadable(err)
		}
		return Row{}, io.EOF
	}
	err = t.start(wanted)
	stored.numbers = false
	return err
}

func readRow(rows *excelize.Rows, number int, stored *storedRows) (Row, error) {
	hidden := rows.GetRowOpts().Hidden
	cells, err := rows.Columns()
	switch {
	case err != nil:
		return Row{}, unreadable(err)
	case len(cells) > MaxColumns:
		return Row{}, tooWide(number)
	case len(cells) == 0:
		return Row{Number: number}, nil
	}
	row := Row{Number: number, Cells: cells, hidden: hidden}
	err = stored.correct(&row)
	return row, err
}

func unreadable(err error) error {
	slog.Debug("a workbook cannot be read", "error", err)
	return problem.Field("file", "table.unreadable")
}
