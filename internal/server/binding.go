package server

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gorilla/schema"

	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/summary"
	"steward/internal/words"
)

// A form's controls have the names that a struct's fields have in JSON, so pages and the API fill the same types.
var (
	formDecoder = schema.NewDecoder()
	formEncoder = schema.NewEncoder()
)

func init() {
	formDecoder.SetAliasTag("json")
	formDecoder.IgnoreUnknownKeys(true)
	formDecoder.MaxSize(1 << 20)
	formEncoder.SetAliasTag("json")
}

// controlType names the template that shows a field: the target's picker, a box to tick, a list with one on a line, a number or text.
func controlType(f summary.Field) string {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case f.Key == "target":
		return "target"
	case t.Kind() == reflect.Bool:
		return "checkbox"
	case t.Kind() == reflect.Slice:
		return "textarea"
	case reflect.Zero(t).CanInt():
		return "number"
	}
	return "text"
}

// controlName puts a prefix before the name of each control but the target's picker.
func controlName(prefix string, f summary.Field) string {
	if controlType(f) == "target" {
		return f.Key
	}
	return prefix + f.Key
}

// decode fills a struct from the form. It returns the first value, of these or earlier ones, that is not of its type.
func (f *form) decode(into any, prefix string) error {
	values := url.Values{}
	for _, field := range summary.Fields(reflect.TypeOf(into).Elem()) {
		switch name := controlName(prefix, field); controlType(field) {
		case "target":
			values.Set(field.Key, f.target())
		case "textarea":
			values[field.Key] = words.Lines(f.Get(name))
			if field.Type == namesType {
				values[field.Key] = keyname.Convert[string](f.names(name))
			}
		case "number":
			if n := f.optional(name); n != nil {
				values.Set(field.Key, strconv.FormatInt(*n, 10))
			}
		default:
			values.Set(field.Key, strings.ReplaceAll(f.Get(name), "\r\n", "\n")) // a browser sends each line's end so
		}
	}
	if err := formDecoder.Decode(into, values); err != nil {
		f.refuse(problem.Field("params", "page.bad_form", err))
	}
	return f.unreadable
}

// encode is the inverse of decode.
func (f *form) encode(from any, prefix string) error {
	values := url.Values{}
	if err := formEncoder.Encode(from, values); err != nil {
		return fmt.Errorf("fill in the form: %w", err)
	}
	for _, field := range summary.Fields(reflect.Indirect(reflect.ValueOf(from)).Type()) {
		text := strings.Join(values[field.Key], "\n")
		if field.Type == namesType {
			f.setNames(controlName(prefix, field), keyname.Convert[keyname.Name](values[field.Key]))
			continue
		}
		if controlType(field) == "checkbox" {
			f.setOn(controlName(prefix, field), text == "true")
			continue
		}
		f.Set(controlName(prefix, field), text)
	}
	return nil
}

var namesType = reflect.TypeFor[[]keyname.Name]()

// names reads one name a line. Only where the form says so is a line in quotes read for its escapes.
func (f *form) names(field string) []keyname.Name {
	lines := words.Lines(f.Get(field))
	if !f.on("quoted") {
		return keyname.Convert[keyname.Name](lines)
	}
	names, err := keyname.ParseAll(lines)
	if err != nil {
		f.refuse(problem.Field(field, "keyspace.bad_quotes"))
	}
	return names
}

// setNames is the inverse of names.
func (f *form) setNames(field string, names []keyname.Name) {
	f.Set(field, strings.Join(keyname.Texts(names), "\n"))
	f.setOn("quoted", slices.ContainsFunc(names, func(name keyname.Name) bool { return name.String() != string(name) }))
}
