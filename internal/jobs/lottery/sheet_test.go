package lottery_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"

	"steward/internal/jobs/lottery"
	"steward/internal/store"
	"steward/internal/table"
	kit "steward/internal/testkit"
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
	err := columns.ReadFile(strings.NewReader(file), lottery.MatcherFor(store.Lottery{}), func(entries iter.Seq2[lottery.Entry, error]) error {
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
			sheetWant(t, file, lottery.Columns{ID: "name", Encoding: name}, c.names...)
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
		{"total", "id,tickets\nE1,2\nTotal,2\n", "", []string{"E1", "!3 the row is a total"}},
		{"user names among addresses", "username\ni@x.test\nt@x.test\numa\n", "", []string{"i@x.test", "t@x.test", "uma"}},
		{"user names with and without digits", "id\nida7\ntom9\numa\n", "", []string{"ida7", "tom9", "uma"}},
		{"comma in a name", "name,team\nRao, Uma,Sales\nTom,Legal\n", "name", []string{"!2" + shifted, "Tom"}},
		{"comma after the id", "email,name\nu@x.test,Rao, Uma\n", "email", []string{"u@x.test"}},
		{"comma before the id", "name,email\nRao, Uma,u@x.test\n", "email", []string{"!2" + shifted}},
		{"first row in doubt", "Ida,3\nTom,1\n", "1", []string{"error: Row 1 may be a header or data"}},
		{"one row of addresses", "i@x.test; t@x.test\n", "1", []string{"error: The entrants are all in one row"}},
		{"two likely columns", "email,phone\ni@x.test,5550001\n", "", []string{"error: Choose the column"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			sheetWant(t, c.file, lottery.Columns{ID: c.id, Name: lottery.NoColumn, Weight: lottery.NoColumn}, c.want...)
		})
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

func TestColumnsAreTakenWhereTheFileSettlesThem(t *testing.T) {
	const ask, askTickets = "error: Choose the column", "error: The column #2 may say how many tickets"
	for file, want := range map[string][]string{
		"序号,姓名,手机号码\n1,丙,13900000001\n2,丁,13900000002\n":                           {"13900000001=丙", "13900000002=丁"},
		"No.,Name,Mobile number\n1,Ida,0171 5550001\n":                             {"0171 5550001=Ida"},
		"Timestamp,Your name,Your phone\n2027-01-02 10:00,Ida,555-0001\n":          {"555-0001=Ida"},
		"姓名,电话\n丙,13900000001\n":                                                   {"13900000001=丙"},
		"ID,Email\n1,i@x.test\n2,t@x.test\n":                                       {"i@x.test", "t@x.test"},
		"Ida\t13900000001\nTom\t139 0000 0002":                                     {"13900000001=Ida", "139 0000 0002=Tom"},
		"May entries\nemail\ni@x.test\nt@x.test\nTotal":                            {"i@x.test", "t@x.test", "!5 the row is a total"},
		"Email\tName\r\nI@x.test\tIda\r\n\r\n1.55E+10\rt@x.test":                   {"i@x.test=Ida", "!4 the id was damaged", "t@x.test"},
		"email\tEntries\ni@x.test\t3\n":                                            {"i@x.test*3"},
		"\uFEFFEntrant,Name,Weight\r\n\"=\"\"007\"\"\",Ida,2\r\n'@tom,,1\r\n":      {"007=Ida*2", "@tom"},
		"\uFEFF参与者,名称,奖券数量\r\ni@x.test,,4\r\n":                                     {"i@x.test*4"},
		"When,Q1\nWhen,Your e-mail\n\"{\"\"ImportId\"\":1}\",{}\ntoday,i@x.test\n": {"i@x.test"},
		"Order,Name\n4400000001,Ida\n":                                             {ask},
		"name,team\nIda,Sales\n":                                                   {ask},
		"i@x.test\t3\nt@x.test\t1":                                                 {askTickets},
		"\x89PNG\r\n\x1a\n\x00\x00":                                                {"error: This is a picture (PNG)"},
	} {
		t.Run(file, func(t *testing.T) { sheetWant(t, file, lottery.Columns{}, want...) })
	}
	sheetWant(t, "email,weight\ni@x.test,70\n", lottery.Columns{Weight: lottery.NoColumn}, "i@x.test")
}

func TestSheetWorkbookAsStored(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	format := func(cell, code string) error {
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &code})
		return errors.Join(err, book.SetCellStyle("Sheet1", cell, cell, style))
	}
	for i, row := range [][]any{{"id", "tickets"}, {"a1", 1000}, {"a2", 2.5}, {"a3", 1}, {nil, 5}, {2025550143, 1}, {"a4", 1}, {"a5"}} {
		kit.OK(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	var file strings.Builder
	kit.OK(t, errors.Join(
		format("B2", "#,##0"), format("B3", "0"), format("A6", `[<=9999999]###\-####;\(###\)\ ###\-####`),
		book.MergeCell("Sheet1", "A4", "A5"), book.SetRowVisible("Sheet1", 7, false), book.SetCellFormula("Sheet1", "B8", "1+1"), book.Write(&file),
	))
	shown := []string{"a1*1000", `!3 the number of tickets "2.5"`, "a3", "a3*5", "2025550143"}
	const uncalculated = `!8 the number of tickets "#UNCALCULATED!"`
	for hidden, rest := range map[string][]string{"": {"error: Row 7 is hidden"}, table.SkipHidden: {uncalculated}, table.KeepHidden: {"a4", uncalculated}} {
		sheetWant(t, file.String(), lottery.Columns{HiddenRows: hidden}, slices.Concat(shown, rest)...)
	}
}

func TestASheetInDoubtIsAskedAbout(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		"Name,Instagram,Referred by\nAnn,@ann,z@x.test\nBo,@bo,z@x.test": {"error: "},
		"Member,Shop contact\nM001,z@x.test\nM002,z@x.test":              {"error: "},
		"Email,Tickets bought\na@x.test,4\nb@x.test,2":                   {"error: The column Tickets bought may say"},
		"Email,Ticket count\na@x.test,4\nb@x.test,2":                     {"a@x.test*4", "b@x.test*2"},
		"Instagram handle\n@ann\n@bo\nTotal 2":                           {"@ann", "@bo", "!4 "},
		"id\n000042\n+13125550107\n@ann\nx@x.test":                       {"000042", "+13125550107", "@ann", "x@x.test"},
		"13600000001，13600000002，13600000003":                            {"error: The entrants are all in one row"},
	} {
		sheetWant(t, file, lottery.Columns{}, want...)
	}
}
