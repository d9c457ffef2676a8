package server

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/gorilla/schema"

	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/words"
)

// A typedForm is made from a kind's parameters: text, whole numbers, booleans, and lists of text with one on a line.
type typedForm struct{ params reflect.Type }

// controlName keeps a parameter apart from the job's own fields. The target has the picker that every form has.
func controlName(key string) string {
	if key == "target" {
		return key
	}
	return "param_" + key
}

// Controls returns a control for each parameter. Its Type names the template that shows it.
func (t typedForm) Controls(f *form) []field {
	var controls []field
	for _, param := range summary.Fields(t.params) {
		control := f.Field(controlName(param.Key), param.Label).Hint(param.Help).As(controlType(param))
		if f.Fault != nil && f.Fault.Field == param.Key {
			control.Error = f.Fault.Message
		}
		controls = append(controls, control)
	}
	return controls
}

func controlType(param summary.Field) string {
	switch zero := reflect.Zero(param.Type); {
	case param.Key == "target":
		return "target"
	case zero.Kind() == reflect.Bool:
		return "checkbox"
	case zero.Kind() == reflect.Slice:
		return "textarea"
	case zero.CanInt():
		return "number"
	}
	return "text"
}

func (t typedForm) fill(f *form, doc store.Doc) error {
	params := reflect.New(t.params).Interface()
	if err := doc.Decode(params); err != nil {
		return err
	}
	encoder := schema.NewEncoder()
	encoder.SetAliasTag("json")
	values := url.Values{}
	if err := encoder.Encode(params, values); err != nil {
		return fmt.Errorf("fill in the form: %w", err)
	}
	for _, param := range summary.Fields(t.params) {
		text := strings.Join(values[param.Key], "\n")
		if controlType(param) == "checkbox" {
			f.setOn(controlName(param.Key), text == "true")
			continue
		}
		f.Set(controlName(param.Key), text)
	}
	return nil
}

func (t typedForm) read(f *form, _ store.Doc) (store.Doc, error) {
	values := url.Values{}
	for _, param := range summary.Fields(t.params) {
		switch name := controlName(param.Key); controlType(param) {
		case "target":
			values.Set(param.Key, f.target())
		case "textarea":
			values[param.Key] = words.Lines(f.Get(name))
		case "number":
			values.Set(param.Key, strconv.Itoa(f.number(name)))
		default:
			values.Set(param.Key, f.Get(name))
		}
	}
	decoder := schema.NewDecoder()
	decoder.SetAliasTag("json")
	params := reflect.New(t.params).Interface()
	if err := decoder.Decode(params, values); err != nil {
		return "", problem.Field("params", "page.bad_form", err)
	}
	return store.NewDoc(params)
}
