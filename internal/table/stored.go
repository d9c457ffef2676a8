package table

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// storedRows reads a sheet's cells as they are stored, which excelize does only for a sheet that it holds whole. It starts once a cell needs it.
type storedRows struct {
	part    sheetPart
	numbers bool // rows are to keep their stored numbers
	file    io.ReadCloser
	decoder *xml.Decoder
	row     storedRow
}

type storedRow struct {
	Number int `xml:"r,attr"`
	Cells  []struct {
		Ref     string    `xml:"r,attr"`
		Type    string    `xml:"t,attr"`
		Formula *struct{} `xml:"f"`
		Value   *string   `xml:"v"`
	} `xml:"c"`
}

// each calls visit with the stored number of each cell in a row that has one, and with uncalculated for a formula that has no value.
// Rows must be asked for in order.
func (s *storedRows) each(number int, visit func(column int, value string)) error {
	if err := s.seek(number); err != nil {
		return unreadable(err)
	}
	column := 0
	for _, cell := range s.row.Cells {
		named, _, _ := excelize.CellNameToCoordinates(cell.Ref) // a cell need not be named
		column = max(named, column+1)
		empty := cell.Value == nil || *cell.Value == "" && cell.Type != "str"
		switch {
		case s.row.Number != number || column > MaxColumns:
		case cell.Formula != nil && empty && cell.Type != "inlineStr":
			visit(column-1, uncalculated)
		case !empty && (cell.Type == "" || cell.Type == "n"):
			visit(column-1, *cell.Value)
		}
	}
	return nil
}

func (s *storedRows) seek(number int) (err error) {
	if s.file == nil {
		if s.file, err = s.part.file.Open(); err != nil {
			return err
		}
		s.decoder = xml.NewDecoder(s.file)
	}
	for s.row.Number < number {
		token, err := s.decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "row" {
			s.row = storedRow{Number: s.row.Number + 1}
			if err := s.decoder.DecodeElement(&s.row, &start); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *storedRows) close() {
	if s.file != nil {
		s.file.Close()
	}
}

var (
	// rounded may be a number of which Excel kept 15 digits, or text that happens to end in zeros.
	rounded = regexp.MustCompile(`^[1-9][0-9]{14}0+$`)
	// halfPhone is what excelize makes of Excel's format for phone numbers, whose condition it ignores.
	halfPhone = regexp.MustCompile(`^[0-9]{4,}-[0-9]{4}$`)
)

func misleading(cell string) bool {
	return len(cell) > 15 && rounded.MatchString(cell) || len(cell) > 8 && cell[len(cell)-5] == '-' && halfPhone.MatchString(cell)
}

// correct puts right the cells that do not show what they hold. 110101199003072000 becomes 1.10101199003072E+17, which is Damaged.
func (s *storedRows) correct(row *Row) error {
	if !s.part.formulas && !s.numbers && !slices.ContainsFunc(row.Cells, misleading) {
		return nil
	}
	return s.each(row.Number, func(column int, value string) {
		shown := row.Cell(column)
		phone := misleading(shown) && strings.ReplaceAll(shown, "-", "") == value
		if value == uncalculated || phone || Damaged(value) && misleading(shown) {
			row.set(column, value)
		} else if value != shown && s.numbers {
			row.numbers = append(row.numbers, storedNumber{column, value})
		}
	})
}

type storedNumber struct {
	column int
	value  string
}

// Exact returns a cell's number as it is stored, where a format shows 2.5 as 3 or 1000 as 1,000. Any other cell is as it is shown.
// It covers the first rows and, after WantNumbers, the rest.
func (r Row) Exact(column int) string {
	for _, number := range r.numbers {
		if number.column == column {
			return number.value
		}
	}
	return r.Cell(column)
}

// WantNumbers has the rows that are still to be read keep their stored numbers, which takes about twice as long.
func (t *Table) WantNumbers() {
	if t.stored != nil {
		t.stored.numbers = true
	}
}

// sheetPaths returns the lower-case path of each sheet's part, by the sheet's name.
func sheetPaths(archive *zip.Reader) (map[string]string, error) {
	var book struct {
		Sheets []struct {
			Name string `xml:"name,attr"`
			ID   string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	var links struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := decodePart(archive, "xl/workbook.xml", &book); err != nil {
		return nil, err
	}
	if err := decodePart(archive, "xl/_rels/workbook.xml.rels", &links); err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for _, sheet := range book.Sheets {
		for _, link := range links.All {
			if link.ID == sheet.ID {
				paths[sheet.Name] = strings.ToLower("xl/worksheets/" + path.Base(link.Target))
			}
		}
	}
	return paths, nil
}

func decodePart(archive *zip.Reader, name string, into any) error {
	file, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return xml.NewDecoder(file).Decode(into)
}
