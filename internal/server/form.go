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

	"steward/internal/problem"
	"steward/internal/table"
)

// A form is what was typed, and what is wrong with it.
type form struct {
	url.Values
	Fault *problem.Error

	targets    int   // how many its picker offers
	unreadable error // the first value that was not of its type
}

// A field is one control, ready for its template.
type field struct {
	Name, Label, Value, Error string
	Help, Type, Example       string
	Options                   []option
	Needed                    bool
}

type option struct{ Value, Text string }

// Field starts a control with what was typed in it.
func (f *form) Field(name, label string) field {
	control := field{Name: name, Label: label, Value: f.Get(name), Type: "text"}
	if f.Fault != nil && f.Fault.Field == name {
		control.Error = f.Fault.Message
	}
	return control
}

// Hint adds a line of help.
func (f field) Hint(help string) field {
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

// Like adds an example.
func (f field) Like(example string) field {
	f.Example = example
	return f
}

// Required makes the browser ask for a value.
func (f field) Required() field {
	f.Needed = true
	return f
}

// Choice adds an option.
func (f field) Choice(value, text string) field {
	f.Options = append(slices.Clip(f.Options), option{value, text})
	return f
}

// Choices adds options that are their own texts.
func (f field) Choices(values []string) field {
	for _, value := range values {
		f = f.Choice(value, value)
	}
	return f
}

// Picked reports whether a value is among those of a name.
func (f *form) Picked(name, value string) bool { return slices.Contains(f.Values[name], value) }

// Except returns the values with other names, to carry on to the next step.
func (f *form) Except(names ...string) []option {
	var carried []option
	for _, name := range slices.Sorted(maps.Keys(f.Values)) {
		if value := f.Get(name); value != "" && !slices.Contains(names, name) {
			carried = append(carried, option{Value: value, Text: name})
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
		f.refuse(problem.Field("target", "Choose which Redis this is for."))
	}
	return f.Get("target")
}

func (f *form) on(name string) bool { return f.Get(name) != "" }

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
		f.refuse(problem.Field(name, "Write a whole number, such as 5000."))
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
	return "", errReader{errors.Join(problem.Field("file", "Choose a file first."), err)}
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
