package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"

	"github.com/xuri/excelize/v2"
)

var (
	// digits are what Excel would turn into a number or a date: 000042, 13800000001, +8869…, 1-2, 1E5.
	digits = regexp.MustCompile(`^[+-]?[0-9][0-9 .,:/eE+-]{0,200}$`)
	// small numbers come through unchanged.
	small = regexp.MustCompile(`^(0|[1-9][0-9]{0,9})$`)
	// formula is what a spreadsheet would run.
	formula = regexp.MustCompile(`^\s*[=+\-@\t\r]`)
)

// WriteCSV writes rows that Excel opens intact: with a byte order mark, and with every cell staying text.
func WriteCSV(w io.Writer, rows iter.Seq[[]string]) error {
	buffered := bufio.NewWriterSize(w, 1<<16)
	_, _ = buffered.WriteString("\uFEFF") // an error comes again on flushing
	out := csv.NewWriter(buffered)
	out.UseCRLF = true
	for row := range rows {
		for i, cell := range row {
			if digits.MatchString(cell) && !small.MatchString(cell) {
				row[i] = `="` + cell + `"` // the one spelling that Excel shows unchanged; the cell holds no quote
			} else if formula.MatchString(cell) {
				row[i] = "'" + cell
			}
		}
		if err := out.Write(row); err != nil {
			return err
		}
	}
	out.Flush()
	return errors.Join(out.Error(), buffered.Flush())
}

// WriteXLSX writes a workbook of one sheet in which every cell is text.
func WriteXLSX(w io.Writer, rows iter.Seq[[]string]) (err error) {
	book := excelize.NewFile()
	defer func() { err = errors.Join(err, book.Close()) }()
	const textFormat = 49
	style, err := book.NewStyle(&excelize.Style{NumFmt: textFormat})
	if err != nil {
		return err
	}
	sheet, err := book.NewStreamWriter(book.GetSheetName(0))
	if err != nil {
		return err
	}
	if err := sheet.SetColWidth(1, 8, 24); err != nil {
		return err
	}
	number := 0
	for row := range rows {
		cells := make([]any, len(row))
		for i, text := range row {
			cells[i] = excelize.Cell{StyleID: style, Value: text}
		}
		number++
		if err := sheet.SetRow("A"+strconv.Itoa(number), cells); err != nil {
			return err
		}
	}
	if err := sheet.Flush(); err != nil {
		return err
	}
	return book.Write(w)
}
