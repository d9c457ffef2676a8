package server

import (
	"reflect"
	"strings"

	"steward/internal/store"
	"steward/internal/summary"
)

// A typedForm is made from a kind's parameters: text, whole numbers, booleans, and lists of text with one on a line.
// Text is chosen from a list if it has an `enum` or a `choices` tag, and has room for several lines if it is `multiline`.
type typedForm struct {
	params reflect.Type
	// choices has the lists that `choices` tags name.
	choices map[string][]string
}

// paramPrefix keeps a parameter apart from the job's own fields.
const paramPrefix = "param_"

// Controls returns a control for each parameter. Its Type names the template that shows it.
func (t typedForm) Controls(f *form) []field {
	var controls []field
	for _, param := range summary.Fields(t.params) {
		control := f.Field(controlName(paramPrefix, param), param.Label).Hint(param.Help).As(controlType(param))
		if values := param.Tag.Get("enum"); values != "" {
			control = control.As("select").Choices(strings.Split(values, ","))
		}
		if list := param.Tag.Get("choices"); list != "" {
			control = control.As("select").Among(t.choices[list])
		}
		if param.Tag.Get("multiline") != "" {
			control = control.As("textarea")
		}
		if f.Fault != nil && f.Fault.Field == param.Key {
			control.Error = f.Fault.Message
		}
		controls = append(controls, control)
	}
	return controls
}

func (t typedForm) fill(f *form, doc store.Doc) error {
	params := reflect.New(t.params).Interface()
	if err := doc.Decode(params); err != nil {
		return err
	}
	return f.encode(params, paramPrefix)
}

func (t typedForm) read(f *form, _ store.Doc) (store.Doc, error) {
	params := reflect.New(t.params).Interface()
	if err := f.decode(params, paramPrefix); err != nil {
		return "", err
	}
	return store.NewDoc(params)
}
