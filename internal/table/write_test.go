package table_test

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"steward/internal/table"
)

var exported = []struct{ cell, inCSV string }{
	{"=2*3", "'=2*3"},
	{"@MAX(B2)", "'@MAX(B2)"},
	{" -A1", "' -A1"},
	{"<i>x</i>", "<i>x</i>"},
	{"+4915500000001", `"=""+4915500000001"""`},
	{"00007", `"=""00007"""`},
	{"15500000001", `"=""15500000001"""`},
	{"3-4", `"=""3-4"""`},
	{"42", "42"},
	{"Rao, Uma", `"Rao, Uma"`},
}

func TestWriteCSVKeepsText(t *testing.T) {
	for _, c := range exported {
		var out strings.Builder
		must(t, table.WriteCSV(&out, slices.Values([][]string{{c.cell}})))
		if want := "\uFEFF" + c.inCSV + "\r\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func TestWriteXLSXKeepsText(t *testing.T) {
	var rows [][]string
	for _, c := range exported {
		rows = append(rows, []string{c.cell})
	}
	var out bytes.Buffer
	must(t, table.WriteXLSX(&out, slices.Values(rows)))
	book, err := excelize.OpenReader(&out)
	must(t, err)
	defer book.Close()
	for i, c := range exported {
		cell := "A" + strconv.Itoa(i+1)
		value, err := book.GetCellValue("Sheet1", cell)
		must(t, err)
		kind, err := book.GetCellType("Sheet1", cell)
		must(t, err)
		formula, err := book.GetCellFormula("Sheet1", cell)
		must(t, err)
		if value != c.cell || kind != excelize.CellTypeInlineString || formula != "" {
			t.Errorf("%q became %q, of type %d, with the formula %q", c.cell, value, kind, formula)
		}
	}
}
