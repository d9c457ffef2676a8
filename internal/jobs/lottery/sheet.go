package lottery

import (
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"steward/internal/fair"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/table"
)

// Entry is one row of a list: an entrant, or why it is not one.
type Entry struct {
	Row int
	fair.Entrant
	Fault message.Message
}

// Entries reads the rows of an open table.
func (c Columns) Entries(t *table.Table, m Matcher) (iter.Seq2[Entry, error], error) {
	if t.Doubt != nil {
		return nil, t.Doubt
	}
	if err := c.Settle(t, m); err != nil {
		return nil, err
	}
	id, err := t.Column("column", c.ID)
	if err != nil {
		return nil, err
	}
	name, err := optionalColumn(t, "name_column", c.Name)
	if err != nil {
		return nil, err
	}
	weight, err := optionalColumn(t, "weight_column", c.Weight)
	if err != nil {
		return nil, err
	}
	if weight >= 0 {
		t.WantNumbers()
	}
	uniform := !wordsHeading(t.Header.Cell(id)) && isUniform(t, id)
	return func(yield func(Entry, error) bool) {
		for row, err := range t.Rows() {
			e := newEntry(row.Number, t.Text(row, id), t.Text(row, name))
			switch text := string(e.ID); {
			case e.Fault != "":
			case t.Repeats(row, id):
				e.Fault = headerRow
			case t.Overflows(row) && (max(id, weight) > 0 || isWords(text)): // "Souza, Ana" loses half even in the first column
				e.Fault = "lottery.row_overflows"
			case total.MatchString(text):
				e.Fault = totalRow
			case m.hasNameAndNumber(text):
				e.Fault = "lottery.id_number_and_more"
			case uniform && isStray(text):
				e.Fault = "lottery.id_unlike"
			case weight >= 0:
				e.Weight, e.Fault = readWeight(row.Exact(weight))
			}
			if !yield(e, err) {
				return
			}
		}
	}, nil
}

// checkRows refuses entrants who have been typed side by side.
func checkRows(t *table.Table) error {
	if t.Header.Number > 0 || len(t.Head) != 1 {
		return nil
	}
	cells := t.Head[0].Cells
	numbers := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return longDigits(keyname.Name(cell)) == "" })
	if strings.Count(strings.Join(cells, ""), "@") > 1 || len(numbers) > 1 && len(numbers) == len(cells) {
		return problem.Field("file", "lottery.one_row")
	}
	return nil
}

var endsInNumber = regexp.MustCompile(`\pL[ :,]+([+(]?[0-9][0-9 ().-]{6,})$`)

// hasNameAndNumber reports whether an id is some words and then a phone number, which would hide that number from every comparison.
func (m Matcher) hasNameAndNumber(id string) bool {
	if !strings.Contains(id, " ") || !strings.ContainsFunc(id, unicode.IsLetter) {
		return false
	}
	match := endsInNumber.FindStringSubmatch(id)
	return match != nil && m.phone(keyname.Name(match[1])) != ""
}

// Under these headings a word is an id like any other.
var wordsHeading = table.Headings("username", "user", "login", "name", "entrant", "参与者")

var total = regexp.MustCompile(`(?i)^((grand |sub)?totals?|[合总總][计計])( ?:?|[ :]+[0-9]+)$`)

// isWords reports whether an id is neither an e-mail address nor something like a number or a code.
func isWords(id string) bool {
	return strings.IndexByte(id, '@') <= 0 &&
		(!strings.ContainsFunc(id, unicode.IsDigit) || strings.Contains(id, " ") && strings.ContainsFunc(id, unicode.IsLetter))
}

// isStray reports whether an id is words, and not a handle such as @ana.
func isStray(id string) bool { return isWords(id) && id[0] != '@' }

// isUniform reports whether a column holds e-mail addresses or numbers, but for a few rows of words.
// A column with more words than that is a mixture on purpose, such as addresses and user names.
func isUniform(t *table.Table, column int) bool {
	const few = 3
	alike, others := 0, 0
	for _, row := range t.Head {
		switch id, fault := CleanID(t.Text(row, column)); {
		case fault != "":
		case isWords(string(id)):
			others++
		case strings.Contains(string(id), "@") || !strings.ContainsFunc(string(id), unicode.IsLetter):
			alike++
		}
	}
	return others <= few && alike >= max(2, others)
}

const (
	headerRow message.Message = "lottery.row_is_header"
	totalRow  message.Message = "lottery.row_is_total"
)

// Harmless reports whether a fault means that the row stands for nobody, rather than for someone who is left out.
func Harmless(fault message.Message) bool {
	return fault == emptyID || fault == headerRow || fault == totalRow
}

// newEntry keeps what was typed as the id of a faulty entry, for the receipt.
func newEntry(row int, id, name string) Entry {
	e := Entry{Row: row, Name: cleanName(name), Weight: 1}
	e.ID, e.Fault = CleanID(id)
	if e.Fault != "" {
		e.ID = keyname.Name(cleanName(id))
	}
	return e
}

// wholeNumber allows "3.00" and "3,0", but not "3.000", which is three in one country and three thousand in another.
var wholeNumber = regexp.MustCompile(`^\+?([0-9]{1,8})([.,]00?)?$`)

func readWeight(cell string) (int64, message.Message) {
	cell = strings.TrimFunc(norm.NFKC.String(cell), invisible)
	weight, err := strconv.ParseInt(cell, 10, 64)
	if err != nil {
		if match := wholeNumber.FindStringSubmatch(cell); match != nil {
			weight, err = strconv.ParseInt(match[1], 10, 64)
		}
	}
	if err != nil || weight < 1 || weight > fair.MaxTickets {
		return 0, message.New("lottery.bad_weight", cleanName(cell))
	}
	return weight, ""
}

// ReadFile passes the entries of a file to use.
func (c Columns) ReadFile(file io.Reader, m Matcher, use func(iter.Seq2[Entry, error]) error) error {
	t, err := c.Open(file)
	if err != nil {
		return err
	}
	entries, err := c.Entries(t, m)
	if err == nil {
		err = use(entries)
	}
	return errors.Join(err, t.Close())
}
