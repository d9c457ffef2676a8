package table_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"steward/internal/table"
)

type sheet struct {
	name   string
	hidden bool
	rows   [][]any
}

// formatted is a number as a workbook stores it, with the format in which it is shown.
type formatted struct{ stored, format string }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func workbook(tb testing.TB, sheets ...sheet) string {
	tb.Helper()
	book := excelize.NewFile()
	defer book.Close()
	must(tb, book.SetSheetName("Sheet1", cmp.Or(sheets[0].name, "Sheet1")))
	for _, s := range sheets {
		name := cmp.Or(s.name, "Sheet1")
		at, err := book.NewSheet(name)
		must(tb, err)
		book.SetActiveSheet(at)
		for y, row := range s.rows {
			for x, value := range row {
				cell := string(rune('A'+x)) + strconv.Itoa(y+1)
				number, ok := value.(formatted)
				if !ok {
					must(tb, book.SetCellValue(name, cell, value))
					continue
				}
				style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &number.format})
				must(tb, err)
				must(tb, book.SetCellDefault(name, cell, number.stored))
				must(tb, book.SetCellStyle(name, cell, cell, style))
			}
		}
	}
	for _, s := range sheets {
		if s.hidden {
			must(tb, book.SetSheetVisible(s.name, false))
		}
	}
	content, err := book.WriteToBuffer()
	must(tb, err)
	return content.String()
}

func TestWorkbookCellsAsShown(t *testing.T) {
	file := workbook(t, sheet{rows: [][]any{
		{"Raffle"}, {"Exported", "May"}, {}, {"ID", "Name"},
		{formatted{"7", "00000"}}, {15500000001}, {formatted{"15500000002", `000\-0000\-0000`}}, {123456789012345},
		{}, {"320101198801012000"}, {}, {}, {formatted{"3.20101198801013E+17", "0"}}, {formatted{"3.20101198801014E+17", "0"}},
	}})
	wantRows(t, file, table.Options{}, "id", "ID|Name / 00007 / 15500000001 / 155-0000-0002 / 123456789012345 / "+
		"320101198801012000 / 3.20101198801013E+17 / 3.20101198801014E+17")
}

func TestWorkbookSheets(t *testing.T) {
	file := workbook(t,
		sheet{name: "Help", rows: [][]any{{"Read me"}, {"Put one person in each row"}}},
		sheet{name: "Old", hidden: true, rows: [][]any{{"id"}, {"old"}}},
		sheet{name: "Blank"},
		sheet{name: "May", rows: [][]any{{"id"}, {"may"}}},
		sheet{name: "June", rows: [][]any{{"id", "phone"}, {"june", 5}}},
	)
	for _, wanted := range []string{"", "1", "id"} {
		wantRefusal(t, file, table.Options{}, wanted, "any of these sheets: May, June.")
		wantRows(t, file, table.Options{Sheet: "May"}, wanted, "id / may")
	}
	wantRows(t, file, table.Options{}, "phone", "id|phone / june|5")
	wantRows(t, file, table.Options{Sheet: "old"}, "id", "id / old")
	wantRefusal(t, file, table.Options{Sheet: "July"}, "id", "Help, Old, Blank, May, June")

	file = workbook(t,
		sheet{name: "May", rows: [][]any{{"Raffle"}, {}, {"id"}, {"may"}}},
		sheet{name: "June", rows: [][]any{{"id"}}},
		sheet{name: "Notes", rows: [][]any{{"Checked twice"}}},
	)
	wantRows(t, file, table.Options{}, "", "id / may")
	wantRows(t, file, table.Options{Header: 3}, "id", "id / may")

	file = workbook(t, sheet{name: "Now", rows: [][]any{{"id"}}}, sheet{name: "Example", rows: [][]any{{}, {"id"}, {"x"}}})
	wantRefusal(t, file, table.Options{}, "id", "any of these sheets: Now, Example.")
	wantRefusal(t, file, table.Options{Header: 2}, "id", "Row 2 is blank")
}

// repack gives a small workbook other XML for its sheet, and a further part that claims a size.
func repack(t *testing.T, xml string, claimed uint64) string {
	t.Helper()
	const name = "xl/worksheets/sheet1.xml"
	content := workbook(t, sheet{})
	archive, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	must(t, err)
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, part := range archive.File {
		if part.Name != name {
			must(t, w.Copy(part))
		}
	}
	part, err := w.Create(name)
	must(t, err)
	_, err = io.WriteString(part, `<worksheet><sheetData><row r="1"><c><v>1</v></c></row>`+xml)
	must(t, err)
	_, err = w.CreateRaw(&zip.FileHeader{Name: "xl/media/image1.bmp", UncompressedSize64: claimed})
	must(t, err)
	must(t, w.Close())
	return out.String()
}

func TestWorkbookLimits(t *testing.T) {
	const end = "</sheetData></worksheet>"
	links := "</sheetData><hyperlinks>" + strings.Repeat(`<hyperlink ref="A1"/>`, table.MaxRowBytes/10) + "</hyperlinks></worksheet>"
	wantRows(t, repack(t, `<row r="1048576"><c><v>2</v></c></row>`+links, 0), table.Options{}, "", " / 1 / 2")
	for _, c := range []struct{ name, file, want string }{
		{"unpacks hugely", repack(t, end, table.MaxUnzipped), "more than 1 GB"},
		{"huge part that would be held in memory", repack(t, end, table.MaxUnzipped/2), "too much besides its cells"},
		{"huge row number", repack(t, `<row r="2000000000"/>`+end, 0), "not a readable .xlsx"},
		{"far column", repack(t, `<row><c r="XFD2"><v>1</v></c></row>`+end, 0), "Row 2 has more than 1,000 columns"},
		{"huge cell", repack(t, "<row><c><v>"+strings.Repeat("1", 2*table.MaxRowBytes)+"</v></c></row>"+end, 0), "longer than 4 MB"},
		{"sheet cut off", repack(t, "<row><c><v>2", 0), "cut off"},
		{"file cut off", repack(t, end, 0)[:1000], "not a readable .xlsx"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRefusal(t, c.file, table.Options{}, "", c.want) })
	}
}
