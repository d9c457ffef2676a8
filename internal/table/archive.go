package table

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"steward/internal/message"
	"steward/internal/problem"
)

// maxExtras is how much more than the file's size its pictures, styles and the like may unpack to.
const maxExtras = 32 << 20

// cellPart names the parts of a workbook that excelize streams. It holds all others in memory.
var cellPart = regexp.MustCompile(`(?i)^xl[/\\](worksheets[/\\]sheet[^/]*|sharedStrings)\.xml$`)

// otherFormats are the documents that are zip files too, by a part that each has.
var otherFormats = map[string]message.Message{
	"content.xml":          "table.an_open_document",
	"word/document.xml":    "table.a_word_document",
	"ppt/presentation.xml": "table.a_presentation",
	"Index/Document.iwa":   "table.an_iwork_document",
	"xl/workbook.bin":      "table.a_binary_workbook",
}

// A sheetPart is a sheet's XML, and what a quick pass over it has found.
type sheetPart struct {
	file             *zip.File
	merged           []string // ranges such as A2:A3
	formulas, hidden bool
}

// checkArchive refuses a file that is no workbook, a small one that would take gigabytes to open,
// and one whose rows are cut off. It returns the parts that have cells, by their lower-case paths.
func checkArchive(archive *zip.Reader, packed int) (map[string]sheetPart, error) {
	var parts []*zip.File
	var total, extras uint64
	for _, part := range archive.File {
		if format, other := otherFormats[part.Name]; other {
			return nil, notATable(format)
		}
		size := min(part.UncompressedSize64, MaxUnzipped+1) // so that the sums cannot wrap
		total += size
		if cellPart.MatchString(part.Name) {
			parts = append(parts, part)
		} else {
			extras += size
		}
	}
	switch {
	case len(parts) == 0:
		return nil, notATable("table.an_archive")
	case total > MaxUnzipped:
		return nil, &problem.Error{Code: problem.TooLarge, Field: "file", Message: "table.unpacks_too_large"}
	case extras > maxExtras+uint64(packed):
		return nil, &problem.Error{Code: problem.TooLarge, Field: "file", Message: "table.too_many_extras"}
	}
	buffer, sheets := make([]byte, min(total+1, MaxRowBytes)), map[string]sheetPart{}
	for _, part := range parts {
		sheet, err := checkCells(part, buffer)
		if err != nil {
			return nil, err
		}
		sheets[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = sheet
	}
	return sheets, nil
}

// checkCells looks for two things that excelize lets pass: a row of any length, and XML that stops halfway.
func checkCells(part *zip.File, buffer []byte) (sheetPart, error) {
	sheet := sheetPart{file: part}
	xml, err := part.Open()
	if err != nil {
		return sheet, unreadable(err)
	}
	defer xml.Close()
	var tail, unfinished []byte
	for err == nil {
		var n int
		n, err = io.ReadFull(xml, buffer)
		// Rows, shared strings and the links after the rows each leave one of these marks.
		if n == MaxRowBytes && !bytes.Contains(buffer, []byte("row")) && !bytes.Contains(buffer, []byte("si>")) && !bytes.Contains(buffer, []byte("ref=")) {
			return sheet, problem.Field("file", "table.long_sheet_row")
		}
		tail = append(tail, buffer[max(0, n-100):n]...)
		unfinished = append(unfinished, buffer[:n]...)
		whole := bytes.LastIndexByte(unfinished, '>') + 1
		sheet.note(unfinished[:whole])
		unfinished = append(unfinished[:0], unfinished[whole:]...)
	}
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return sheet, unreadable(err)
	case len(tail) > 0 && !partEnd.Match(tail):
		return sheet, unreadable(errors.New("a sheet is cut off"))
	}
	return sheet, nil
}

var (
	mergedRange = regexp.MustCompile(`mergeCell\s+ref=["']([A-Z0-9:]+)`)
	hiddenRow   = regexp.MustCompile(`row\s[^<>]*hidden=["'](1|true)["']([^<>]*[^/<>])?>`)
)

// note looks through some whole tags.
func (p *sheetPart) note(xml []byte) {
	for _, match := range mergedRange.FindAllSubmatch(xml, -1) {
		p.merged = append(p.merged, string(match[1]))
	}
	p.hidden = p.hidden || bytes.Contains(xml, []byte("hidden=")) && hiddenRow.Match(xml)
	for _, tag := range []string{"</f>", ":f>", "<f "} {
		p.formulas = p.formulas || bytes.Contains(xml, []byte(tag))
	}
}

// partEnd allows "/>", with which a workbook that has no shared strings ends their list.
var partEnd = regexp.MustCompile(`(worksheet|sst|/)\s*>\s*(<!--.*-->\s*)?$`)
