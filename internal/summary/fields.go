package summary

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/words"
)

// A Field is a field of a kind's parameters or result, as people meet it.
type Field struct {
	reflect.StructField
	Key   string          // its name in JSON and in forms: no_ttl
	Label message.Message // the one that its `label` tag names, or else made from the key
	Help  message.Message // the one that its `hint` tag names, or else its `doc` tag
}

// Fields returns the fields that a struct has in JSON. Any other type has none.
func Fields(t reflect.Type) []Field {
	if t.Kind() != reflect.Struct {
		return nil
	}
	var fields []Field
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || key == "-" {
			continue
		}
		key = cmp.Or(key, field.Name)
		label := cmp.Or(message.Message(field.Tag.Get("label")), message.Text(words.Capital(strings.ReplaceAll(key, "_", " "))))
		help := cmp.Or(message.Message(field.Tag.Get("hint")), message.Text(field.Tag.Get("doc")))
		fields = append(fields, Field{StructField: field, Key: key, Label: label, Help: help})
	}
	return fields
}

// Public reports whether a viewer may see the field.
func (f Field) Public() bool { return f.Tag.Get("public") == "true" }

// Of summarizes any result: its whole numbers are figures, and its other fields are notes.
func Of(result any, onlyPublic bool) Summary {
	var s Summary
	value := reflect.ValueOf(result)
	for _, field := range Fields(value.Type()) {
		v := value.FieldByIndex(field.Index)
		switch {
		case onlyPublic && !field.Public():
		case v.CanInt():
			s.Count(field.Label, v.Int())
		case v.IsZero():
		case v.Kind() == reflect.Slice:
			s.List(message.New("common.lead_in", field.Label), factOf(field.Label, v).Names)
		default:
			s.Notes = append(s.Notes, Note{Text: message.New("common.labelled", field.Label, factOf(field.Label, v).Text)})
		}
	}
	return s
}

// FactsOf lists the fields of any parameters that are set.
func FactsOf(params any) []Fact {
	var facts []Fact
	value := reflect.ValueOf(params)
	for _, field := range Fields(value.Type()) {
		if v := value.FieldByIndex(field.Index); !v.IsZero() {
			facts = append(facts, factOf(field.Label, v))
		}
	}
	return facts
}

func factOf(label message.Message, v reflect.Value) Fact {
	fact := Fact{Label: label}
	switch v = reflect.Indirect(v); {
	case v.CanInt():
		fact.Text = message.New("common.text", v.Int())
	case v.Kind() == reflect.Bool:
		fact.Text = "common.ticked"
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.String:
		for _, element := range v.Seq2() {
			fact.Names = append(fact.Names, keyname.Name(element.String()))
		}
	default:
		fact.Text = message.Text(fmt.Sprint(v.Interface()))
	}
	return fact
}
