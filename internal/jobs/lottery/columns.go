package lottery

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/table"
)

// Columns say where in a file the entrants are. A column is a header or a number. One that is left out is
// taken if its heading or its content settles it, and is otherwise asked for.
type Columns struct {
	table.Options
	ID     string `json:"column,omitempty" doc:"May be left out if just one column has e-mail addresses, phone numbers or ids."`
	Name   string `json:"name_column,omitempty" doc:"By default the one that is headed as names, if any; none for no names."`
	Weight string `json:"weight_column,omitempty" doc:"By default the one that is headed as tickets, if any; none for one ticket each."`
}

// NoColumn says that a file has no names, or that each row is one ticket.
const NoColumn = "none"

// The headings under which people keep each thing, as table.Fold gives them.
var (
	contactHeading = regexp.MustCompile(`^(your|contact|work|home|你的|您的|联系|聯絡)?(e?mail(address)?|(tele|cell|mobile)?phone|mobile|cell|tel|whatsapp|(电子|電子)?(邮箱|邮件|郵箱|郵件|信箱)(地址)?|手机|手機|电话|電話)(number|no|号|号码|號|號碼)?$`)
	idHeading      = regexp.MustCompile(`^(id|entrant|user|login|\pL{0,12}(username|handle)|(entrant|user|customer|member|staff|employee)(id|no|number)|参与者|工号|工號|(员工|員工|会员|會員)(编号|編號))$`)
	nameHeading    = regexp.MustCompile(`^((your|full|display|customer)?name|(你的|您的)?(姓名|名字)|名称|昵称)$`)
	weightHeading  = regexp.MustCompile(`^((numberof|noof|total)?(tickets|entries|chances)|(ticket|entry)count|weight|票数|票數|奖券(数量?)?|权重|抽奖次数)$`)
	// These may head a count of tickets, or something else about them.
	looseWeightHeading = regexp.MustCompile(`ticket|entries|chances|票|券|次数`)
	staffHeading       = regexp.MustCompile(`staff|employee|工号|工號|员工|員工`)
	listHeading        = regexp.MustCompile(`^(names|emails|usernames|entrants|participants?|customers|members|名单|名單)$`)
)

func headed(pattern *regexp.Regexp) func(string) bool {
	return func(cell string) bool { return pattern.MatchString(table.Fold(cell)) }
}

func isHeading(cell string) bool {
	folded := table.Fold(cell)
	return slices.ContainsFunc([]*regexp.Regexp{contactHeading, idHeading, nameHeading, weightHeading, listHeading}, func(pattern *regexp.Regexp) bool {
		return pattern.MatchString(folded)
	})
}

// Open starts to read a file of entrants. The caller closes the table.
func (c Columns) Open(file io.Reader) (*table.Table, error) {
	return table.Open(file, c.Options, table.Wanted{Column: c.ID, IsHeading: isHeading})
}

// mostly reports whether most of the first cells that a column has pass a test.
func mostly(t *table.Table, column int, test func(cell string) bool) bool {
	passed, filled := 0, 0
	for _, row := range t.Head {
		if cell := strings.TrimSpace(row.Cell(column)); cell != "" {
			filled++
			if test(cell) {
				passed++
			}
		}
	}
	return 2*passed > filled
}

// numbersTheRows reports whether a column only counts 1, 2, 3.
func numbersTheRows(t *table.Table, column int) bool {
	for i, row := range t.Head {
		if strings.TrimSpace(row.Cell(column)) != strconv.Itoa(i+1) {
			return false
		}
	}
	return true
}

// isCode matches a handle, or a member's number such as M001.
var isCode = regexp.MustCompile(`^(@\w[\w.]*|[A-Za-z]{1,4}[-_]?[0-9]{3,})$`)

// idColumns returns the columns whose heading or content says that they tell people apart.
func idColumns(t *table.Table, m Matcher) (likely []int) {
	const surelyPhone = 10 // digits, where nothing else says what a column is
	var codes []int
	named := false
	isContact := func(cell string) bool {
		id, _ := CleanID(cell)
		return strings.Index(string(id), "@") > 0 || m.phone(id) != "" || t.Header.Number == 0 && len(appendDigits(nil, id)) >= surelyPhone
	}
	for i := range t.Columns() {
		heading := t.Header.Cell(i)
		empty := !mostly(t, i, func(string) bool { return true })
		if empty {
			continue
		}
		switch {
		case headed(contactHeading)(heading) || headed(idHeading)(heading):
			likely, named = append(likely, i), true
		case mostly(t, i, isContact):
			likely = append(likely, i)
		case t.Header.Number > 0 && mostly(t, i, isCode.MatchString):
			codes = append(codes, i)
		}
	}
	if !named && len(likely) > 0 { // the address may be a referrer's, or the number a shop's
		likely = append(likely, codes...)
	}
	if len(likely) > 1 {
		return slices.DeleteFunc(likely, func(i int) bool { return numbersTheRows(t, i) })
	}
	return likely
}

// Settle fills in the columns that were left out. Its error is the question that a person has to answer first.
func (c *Columns) Settle(t *table.Table, m Matcher) error {
	if err := checkRows(t); err != nil {
		return err
	}
	columns, named := t.Columns(), c.ID != ""
	switch likely := idColumns(t, m); {
	case named:
	case len(columns) == 0 || len(t.Head) == 0:
		return problem.Field("file", "lottery.no_rows")
	case len(columns) == 1:
		c.ID = columns[0]
	case len(likely) == 1:
		c.ID = columns[likely[0]]
	default:
		return problem.Field("column", "lottery.choose_column", message.Some(columns, 20))
	}
	id, err := t.Column("column", c.ID)
	if err != nil {
		return err
	}
	names, weights := t.Headed(headed(nameHeading)), t.Headed(headed(weightHeading))
	unheaded := t.Header.Number == 0 && !named
	if unheaded {
		names, weights = byContent(t, id)
	}
	unsure := unheaded
	if len(weights) == 0 && !unheaded {
		_, numbers := byContent(t, id)
		weights = slices.DeleteFunc(numbers, func(i int) bool { return !headed(looseWeightHeading)(t.Header.Cell(i)) })
		unsure = true
	}
	others := func(columns []int) []int { return slices.DeleteFunc(columns, func(i int) bool { return i == id }) }
	if c.Name == "" {
		c.Name = only(columns, others(names))
	}
	weights = others(weights)
	switch {
	case c.Weight != "":
	case len(weights) > 1 || len(weights) == 1 && unsure:
		return problem.Field("weight_column", "lottery.choose_weight", columns[weights[0]])
	default:
		c.Weight = only(columns, weights)
	}
	return nil
}

func only(columns []string, candidates []int) string {
	if len(candidates) != 1 {
		return NoColumn
	}
	return columns[candidates[0]]
}

// byContent returns, for a table with no header, the columns of words and those of small numbers.
func byContent(t *table.Table, id int) (names, weights []int) {
	isSmall := func(cell string) bool {
		_, fault := readWeight(cell)
		return fault == "" && appendDigits(nil, keyname.Name(cell)) == nil
	}
	for i := range t.Columns() {
		switch {
		case mostly(t, i, isSmall) && (i > id || !numbersTheRows(t, i)):
			weights = append(weights, i)
		case mostly(t, i, isWords):
			names = append(names, i)
		}
	}
	return names, weights
}

// optionalColumn returns the position of a column that may be NoColumn.
func optionalColumn(t *table.Table, field, name string) (int, error) {
	if name == NoColumn {
		return -1, nil
	}
	return t.Column(field, name)
}

// Remarks are what a person should know of how a settled table is read, and could not tell from its first entrants.
func (c Columns) Remarks(t *table.Table, m Matcher) (remarks []message.Message) {
	if t.Header.Number > 0 && !slices.ContainsFunc(t.Header.Cells, isHeading) {
		remarks = append(remarks, message.New("lottery.header_unsure", t.Header.Number))
	}
	id, err := t.Column("column", c.ID)
	isPhone := func(row table.Row) bool { return m.phone(canonical(keyname.Name(row.Cell(id)))) != "" }
	if err == nil && headed(staffHeading)(t.Header.Cell(id)) && slices.ContainsFunc(t.Head, isPhone) {
		remarks = append(remarks, "lottery.staff_like_phones")
	}
	return remarks
}
