package lottery_test

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"

	"steward/internal/jobs/lottery"
	"steward/internal/table"
)

// sheetLines writes an entrant as "id=name*weight", a fault as "!row fault" and an error as "error: message".
func sheetLines(entries iter.Seq2[lottery.Entry, error]) (lines []string) {
	for e, err := range entries {
		line := strings.TrimSuffix(string(e.ID)+"="+e.Name, "=")
		switch {
		case err != nil:
			line = "error: " + err.Error()
		case e.Fault != "":
			line = fmt.Sprintf("!%d %s", e.Row, e.Fault)
		case e.Weight != 1:
			line += fmt.Sprintf("*%d", e.Weight)
		}
		lines = append(lines, line)
	}
	return lines
}

// sheetCompare needs entrants whole, and only the beginning of a fault or an error.
func sheetCompare(t *testing.T, got, want []string) {
	t.Helper()
	same := len(got) == len(want)
	for i := 0; same && i < len(want); i++ {
		message := strings.HasPrefix(want[i], "!") || strings.HasPrefix(want[i], "error: ")
		same = got[i] == want[i] || message && strings.HasPrefix(got[i], want[i])
	}
	if !same {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func sheetWant(t *testing.T, file string, columns lottery.Columns, want ...string) {
	t.Helper()
	var got []string
	err := columns.ReadFile(strings.NewReader(file), func(entries iter.Seq2[lottery.Entry, error]) error {
		got = sheetLines(entries)
		return nil
	})
	if err != nil {
		got = []string{"error: " + err.Error()}
	}
	sheetCompare(t, got, want)
}

func sheetEncode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestSheetSavedInManyWays(t *testing.T) {
	for name, file := range map[string]string{
		"clean": "email,name\nida@x.test,Ida Núñez\numa@x.test,\"Rao, Uma\"\nhua@x.test,趙華\n",
		"title": "\uFEFFMay raffle;\r\n;\r\n EMAIL ;Name\r\nida@x.test;Ida Núñez\r\n;\r\numa@x.test;Rao, Uma\r\nhua@x.test;趙華\r\n\r\n",
		"UTF-16": sheetEncode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
			"email\tname\r\nida@x.test\tIda Núñez\r\numa@x.test\tRao, Uma\r\nhua@x.test\t趙華\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			for _, id := range []string{"email", "", "1"} {
				sheetWant(t, file, lottery.Columns{ID: id, Name: "name"}, "ida@x.test=Ida Núñez", "uma@x.test=Rao, Uma", "hua@x.test=趙華")
			}
		})
	}
}

func TestSheetEncodingIsChosenNotGuessed(t *testing.T) {
	for name, c := range map[string]struct {
		encoding encoding.Encoding
		names    []string
	}{
		"gbk":          {simplifiedchinese.GBK, []string{"赵华", "刘洋", "孙丽"}},
		"big5":         {traditionalchinese.Big5, []string{"趙華", "許文", "孫麗"}},
		"windows-1252": {charmap.Windows1252, []string{"Núñez", "Jörg", "Chloé"}},
	} {
		t.Run(name, func(t *testing.T) {
			file := sheetEncode(t, c.encoding, "name,team\r\n"+strings.Join(c.names, ",a\r\n")+",a\r\n")
			sheetWant(t, file, lottery.Columns{ID: "name"}, "error: Row 2 is not UTF-8 text, or not in the encoding chosen. Choose the file's encoding")
			sheetWant(t, file, lottery.Columns{ID: "name", Options: table.Options{Encoding: name}}, c.names...)
		})
	}
}

func TestSheetRows(t *testing.T) {
	const damaged, unlike, shifted = " the id was damaged by Excel", " the id is unlike the others", " the row has more cells"
	for _, c := range []struct {
		name, file, id string
		want           []string
	}{
		{"repeats get one id", "email,name\ni@x.test,Ida\nI@X.test ,Ida\nt@x.test,Tom\n,Nobody\nt@x.test\u00A0,Tom\nu@x.test,Tom\n", "email",
			[]string{"i@x.test", "i@x.test", "t@x.test", "!5 the id is empty", "t@x.test", "u@x.test"}},
		{"damaged phones", "phone,name\n15500000001,A\n1.55E+10,B\n1.55E+10,C\n+4915500000004,D\n#N/A,E\n", "phone",
			[]string{"15500000001", "!3" + damaged, "!4" + damaged, "+4915500000004", "!6" + damaged}},
		{"formulas", "name\n=2*3\n@MAX(B2)\n<i>x</i>\n+4915500000004\n", "name", []string{"=2*3", "@MAX(B2)", "<i>x</i>", "+4915500000004"}},
		{"joined exports", "email\ni@x.test\n\uFEFFEmail\nt@x.test\n", "", []string{"i@x.test", "!3 the row is a header", "t@x.test"}},
		{"title without a header", "May raffle\ni@x.test,Ida\nt@x.test,Tom\n", "1", []string{"!1" + unlike, "i@x.test", "t@x.test"}},
		{"footer", "id\n101\n102\nPrinted 1 May\n", "", []string{"101", "102", "!4" + unlike}},
		{"total", "id,tickets\nE1,2\nTotal,2\n", "", []string{"E1", "!3" + unlike}},
		{"user names among addresses", "username\ni@x.test\nt@x.test\numa\n", "", []string{"i@x.test", "t@x.test", "uma"}},
		{"user names with and without digits", "id\nida7\ntom9\numa\n", "", []string{"ida7", "tom9", "uma"}},
		{"comma in a name", "name,team\nRao, Uma,Sales\nTom,Legal\n", "name", []string{"!2" + shifted, "Tom"}},
		{"comma after the id", "email,name\nu@x.test,Rao, Uma\n", "email", []string{"u@x.test"}},
		{"comma before the id", "name,email\nRao, Uma,u@x.test\n", "email", []string{"!2" + shifted}},
		{"first row in doubt", "Ida,3\nTom,1\n", "1", []string{"error: Row 1 may be a header or data"}},
		{"one row of addresses", "i@x.test; t@x.test\n", "1", []string{"error: The addresses are all in one row"}},
		{"two likely columns", "email,phone\ni@x.test,1\n", "", []string{"error: Choose the column"}},
	} {
		t.Run(c.name, func(t *testing.T) { sheetWant(t, c.file, lottery.Columns{ID: c.id}, c.want...) })
	}
}

func TestSheetWeights(t *testing.T) {
	sheetWant(t, "id;tickets\na;3\nb;2,00\nc;４\nd;1.000\ne;0\nf;\ng;1,5\n", lottery.Columns{Weight: "tickets"},
		"a*3", "b*2", "c*4", "!5 the number of tickets", "!6 the number of tickets", "!7 the number of tickets", "!8 the number of tickets")
}

func TestSheetWorkbookAsShown(t *testing.T) {
	book, format := excelize.NewFile(), "000000"
	defer book.Close()
	style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
	var file strings.Builder
	if err := errors.Join(err,
		book.SetSheetRow("Sheet1", "A1", &[]any{"Staff No", "Phone"}),
		book.SetSheetRow("Sheet1", "A2", &[]any{7, 15500000001}),
		book.SetSheetRow("Sheet1", "A3", &[]any{310, 15500000002}),
		book.SetCellStyle("Sheet1", "A2", "A3", style),
		book.Write(&file),
	); err != nil {
		t.Fatal(err)
	}
	sheetWant(t, file.String(), lottery.Columns{ID: "staff no"}, "000007", "000310")
	sheetWant(t, file.String(), lottery.Columns{ID: "phone"}, "15500000001", "15500000002")
}

func TestSheetPasted(t *testing.T) {
	sheetCompare(t, sheetLines(lottery.Pasted("Email\tName\r\nI@x.test\tIda\r\n\r\n1.55E+10\rt@x.test")),
		[]string{"!1 the row is a header", "i@x.test=Ida", "!4 the id was damaged", "t@x.test"})
}
