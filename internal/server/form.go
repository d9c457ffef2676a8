package server

import (
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/problem"
	"steward/internal/table"
)

// A form is what was typed, and what is wrong with it.
type form struct {
	url.Values
	Fault *problem.Error

	targets    int   // how many its picker offers
	unreadable error // the first value that was not of its type
	conflicts  map[string]conflict
}

// A field is one control, ready for its template.
type field struct {
	Name, Value, Type           string
	Label, Error, Help, Example message.Message
	Options                     []option
	Needed                      bool
	Conflict                    *conflict
}

type option struct {
	Value string
	Text  message.Message
}

// A hidden is a value that a form carries unseen.
type hidden struct{ Name, Value string }

// Field starts a control with what was typed in it.
func (f *form) Field(name string, label message.Message) field {
	control := field{Name: name, Label: label, Value: f.Get(name), Type: "text"}
	if f.Fault != nil && f.Fault.Field == name {
		control.Error = f.Fault.Message
	}
	if both, differ := f.conflicts[name]; differ {
		control.Conflict = &both
	}
	return control
}

// Hint adds a line of help.
func (f field) Hint(help message.Message) field {
	f.Help = help
	return f
}

// As sets the input's type. A password is never sent back.
func (f field) As(inputType string) field {
	f.Type = inputType
	if strings.HasSuffix(inputType, "password") {
		f.Value = ""
	}
	return f
}

// Like adds an example that is the same in every language, such as a key.
func (f field) Like(example string) field { return f.Such(message.Text(example)) }

// Such adds an example in words.
func (f field) Such(example message.Message) field {
	f.Example = example
	return f
}

// Required makes the browser ask for a value.
func (f field) Required() field {
	f.Needed = true
	return f
}

// Choice adds an option.
func (f field) Choice(value string, text message.Message) field {
	f.Options = append(slices.Clip(f.Options), option{value, text})
	return f
}

// Unchosen adds a request to choose, for as long as nothing has been.
func (f field) Unchosen() field {
	if f.Value != "" {
		return f
	}
	return f.Choice("", "page.choose")
}

// Choices adds options that are their own texts.
func (f field) Choices(values []string) field {
	for _, value := range values {
		f = f.Choice(value, message.Text(value))
	}
	return f
}

// Among is Choices for what the settings name. None of several is chosen beforehand, and a value that they lack is kept.
func (f field) Among(values []string) field {
	if len(values) != 1 {
		f = f.Unchosen()
	}
	if f.Value != "" && !slices.Contains(values, f.Value) {
		values = append(slices.Clip(values), f.Value)
	}
	return f.Choices(values)
}

// optionLists are the choices that never change.
var optionLists = map[string][]option{
	"roles":       {{"marketing", access.Marketing.Says()}, {"viewer", access.Viewer.Says()}, {"admin", access.Admin.Says()}},
	"token roles": {{"viewer", access.Viewer.Says()}, {"marketing", access.Marketing.Says()}, {"admin", access.Admin.Says()}, {"scopes", "account.only_scopes"}},
	"repeats": {
		{"never", "calendar.never"}, {"hourly", "calendar.hourly"}, {"daily", "calendar.daily"}, {"weekly", "calendar.weekly"}, {"monthly", "calendar.monthly"}, {"cron", "calendar.by_cron"},
	},
	"weekdays": {
		{"1", calendar.Weekdays[1]}, {"2", calendar.Weekdays[2]}, {"3", calendar.Weekdays[3]}, {"4", calendar.Weekdays[4]},
		{"5", calendar.Weekdays[5]}, {"6", calendar.Weekdays[6]}, {"0", calendar.Weekdays[0]},
	},
	"encodings": {
		{"", "table.unicode"}, {"windows-1252", "table.western"}, {"gb18030", "table.gbk"}, {"big5", "table.big5"},
		{"shift_jis", "table.japanese"}, {"euc-kr", "table.korean"}, {"windows-1251", "table.cyrillic"}, {"windows-1250", "table.central_european"},
	},
	"score units": {{"", "trim.unit_unsaid"}, {"s", "trim.seconds"}, {"ms", "trim.milliseconds"}},
	"list ends":   {{"", "trim.end_unsaid"}, {"left", "trim.left"}, {"right", "trim.right"}},
	"formats": {
		{notify.JSON, "notify.signed_json"}, {notify.Slack, "notify.slack"},
		{notify.DingTalk, "notify.dingtalk"}, {notify.Feishu, "notify.feishu"}, {notify.WeCom, "notify.wecom"},
	},
	"sign-up ways":   {{"", "lottery.with_either"}, {lottery.WithEmail, "lottery.with_email"}, {lottery.WithPhone, "lottery.with_phone"}},
	"rounds":         {{"", "calendar.never"}, {"daily", "calendar.daily"}, {"weekly", "calendar.weekly"}, {"monthly", "calendar.monthly"}},
	"mail languages": {{"", "lottery.language_of_page"}, {message.English.Tag, message.Text(message.English.Name)}, {message.Chinese.Tag, message.Text(message.Chinese.Name)}},
	"hidden rows":    {{"", "page.choose"}, {table.SkipHidden, "table.skip_hidden"}, {table.KeepHidden, "table.keep_hidden"}},
	"sources": {
		{"hashes", "tagindex.source_hashes"}, {"sql", "tagindex.source_sql"},
		{"file", "tagindex.source_file"}, {"prune", "tagindex.source_prune"},
	},
}

// From offers one of the optionLists.
func (f field) From(list string) field {
	f.Options = optionLists[list]
	return f
}

// Picked reports whether a value is among those of a name.
func (f *form) Picked(name, value string) bool { return slices.Contains(f.Values[name], value) }

// Except returns the values with other names, to carry on to the next step.
func (f *form) Except(names ...string) []hidden {
	var carried []hidden
	for _, name := range slices.Sorted(maps.Keys(f.Values)) {
		if slices.Contains(names, name) {
			continue
		}
		for _, value := range f.Values[name] {
			carried = append(carried, hidden{name, value})
		}
	}
	return carried
}

// refuse keeps the first fault.
func (f *form) refuse(err error) {
	if f.unreadable == nil {
		f.unreadable = err
	}
}

// target returns the name picked. Where there are several, a form never falls back on the default one.
func (f *form) target() string {
	if f.targets > 1 && !f.on("target") {
		f.refuse(problem.Field("target", "page.choose_redis"))
	}
	return f.Get("target")
}

func (f *form) on(name string) bool { return f.Get(name) != "" }

// HasAny reports whether any of the fields has a value.
func (f *form) HasAny(names ...string) bool { return slices.ContainsFunc(names, f.on) }

func (f *form) setOn(name string, on bool) {
	if on {
		f.Set(name, "on")
	}
}

// setNumber leaves the field empty for 0.
func (f *form) setNumber(name string, n int) {
	if n != 0 {
		f.Set(name, strconv.Itoa(n))
	}
}

var grouped = regexp.MustCompile(`^[0-9]{1,3}([, ][0-9]{3})+$`)

// optional returns a whole number, or nil if the field is empty.
func (f *form) optional(name string) *int64 {
	text := strings.TrimSpace(f.Get(name))
	if text == "" {
		return nil
	}
	if grouped.MatchString(text) {
		text = strings.NewReplacer(",", "", " ", "").Replace(text)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		f.refuse(problem.Field(name, "page.whole_number"))
	}
	return &n
}

// number is optional with 0 for an empty field.
func (f *form) number(name string) int {
	if n := f.optional(name); n != nil {
		return int(*n)
	}
	return 0
}

// file returns the request's upload as a stream, and adds the fields before it to the form.
func (r *request) file() (filename string, content io.Reader) {
	parts, err := r.Request().MultipartReader()
	for fields := 0; err == nil && fields < 20; fields++ {
		var part *multipart.Part
		if part, err = parts.NextPart(); err != nil {
			break
		}
		if part.FileName() != "" {
			return part.FileName(), table.Limit(part)
		}
		var value []byte
		value, err = io.ReadAll(io.LimitReader(part, 1000))
		r.form.Set(part.FormName(), string(value))
	}
	return "", errReader{errors.Join(problem.Field("file", "page.choose_file"), err)}
}

// errReader fails when it is read, which for a form that needs no file is never.
type errReader struct{ err error }

func (e errReader) Read([]byte) (int, error) { return 0, e.err }

// atField moves a problem to the field of a page that stands for it.
func atField(name string, err error) error {
	if p := problem.As(err); p != nil {
		return &problem.Error{Code: p.Code, Field: name, Message: p.Message}
	}
	return err
}
