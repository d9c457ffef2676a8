package table

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"regexp"

	"steward/internal/problem"
)

// maxExtras is how much more than the file's size its pictures, styles and the like may unpack to.
const maxExtras = 32 << 20

// cellPart names the parts of a workbook that excelize streams. It holds all others in memory.
var cellPart = regexp.MustCompile(`(?i)^xl[/\\](worksheets[/\\]sheet[^/]*|sharedStrings)\.xml$`)

// checkArchive refuses a small workbook that would take gigabytes to open, and one whose rows are cut off.
func checkArchive(content []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return unreadable(err)
	}
	var parts []*zip.File
	var total, extras uint64
	for _, part := range archive.File {
		size := min(part.UncompressedSize64, MaxUnzipped+1) // so that the sums cannot wrap
		total += size
		if cellPart.MatchString(part.Name) {
			parts = append(parts, part)
		} else {
			extras += size
		}
	}
	switch {
	case total > MaxUnzipped:
		return &problem.Error{Code: problem.TooLarge, Field: "file", Message: "table.unpacks_too_large"}
	case extras > maxExtras+uint64(len(content)):
		return &problem.Error{Code: problem.TooLarge, Field: "file", Message: "table.too_many_extras"}
	}
	buffer := make([]byte, min(total+1, MaxRowBytes))
	for _, part := range parts {
		if err := checkCells(part, buffer); err != nil {
			return err
		}
	}
	return nil
}

// checkCells looks for two things that excelize lets pass: a row of any length, and XML that stops halfway.
func checkCells(part *zip.File, buffer []byte) error {
	xml, err := part.Open()
	if err != nil {
		return unreadable(err)
	}
	defer xml.Close()
	var tail []byte
	for err == nil {
		var n int
		n, err = io.ReadFull(xml, buffer)
		// Rows, shared strings and the links after the rows each leave one of these marks.
		if n == MaxRowBytes && !bytes.Contains(buffer, []byte("row")) && !bytes.Contains(buffer, []byte("si>")) && !bytes.Contains(buffer, []byte("ref=")) {
			return problem.Field("file", "table.long_sheet_row")
		}
		tail = append(tail, buffer[max(0, n-100):n]...)
	}
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return unreadable(err)
	case len(tail) > 0 && !partEnd.Match(tail):
		return unreadable(errors.New("a sheet is cut off"))
	}
	return nil
}

// partEnd allows "/>", with which a workbook that has no shared strings ends their list.
var partEnd = regexp.MustCompile(`(worksheet|sst|/)\s*>\s*(<!--.*-->\s*)?$`)
