package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"steward/internal/runner"
)

// documentKinds adds two unions to the OpenAPI document: each kind with its parameters, and each with its result.
// It comes after the calls are registered, so requests are not checked against them: a kind's own refusal says more.
func (x api) documentKinds() {
	document := x.huma.OpenAPI()
	schemas := document.Components.Schemas
	params := &huma.Schema{Description: "The kind and params of a run or a saved job."}
	results := &huma.Schema{Description: "The kind and result of a run."}
	for _, kind := range x.Runs.Kinds.All() {
		result := schemas.Schema(kind.ResultType(), true, "")
		schemas.SchemaFromRef(result.Ref).Required = nil // a viewer gets only some fields
		params.OneOf = append(params.OneOf, ofKind(kind, "params", schemas.Schema(kind.ParamsType(), true, "")))
		results.OneOf = append(results.OneOf, ofKind(kind, "result", result))
	}
	schemas.Map()["KindParams"] = params
	schemas.Map()["KindResult"] = results

	view := schemas.Schema(reflect.TypeFor[runner.View](), false, "")
	view.AllOf = []*huma.Schema{{Ref: schemaPrefix + "KindResult"}}
	paths := document.Paths
	for _, op := range []*huma.Operation{paths[Prefix+"/runs"].Post, paths[Prefix+"/jobs"].Post, paths[Prefix+"/jobs/{ref}"].Put} {
		content := op.RequestBody.Content["application/json"]
		content.Schema = &huma.Schema{AllOf: []*huma.Schema{content.Schema, {Ref: schemaPrefix + "KindParams"}}}
	}
}

// ofKind is the schema of an object that has a kind's name, and a field whose type goes with that.
func ofKind(kind runner.Definition, field string, schema *huma.Schema) *huma.Schema {
	name := kind.Traits().Name
	return &huma.Schema{Title: name, Type: huma.TypeObject, Required: []string{"kind"}, Properties: map[string]*huma.Schema{
		"kind": {Type: huma.TypeString, Enum: []any{name}},
		field:  schema,
	}}
}
