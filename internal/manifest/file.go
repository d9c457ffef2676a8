// Package manifest writes an installation's jobs, indexes and inboxes as YAML, and makes an installation match such a file.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"steward/internal/inbox"
	"steward/internal/jobs/tagindex"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/words"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 16 << 20

// A Job is a saved job as a file has it. Like an index and an inbox, it has the fields that the API takes.
type Job struct {
	schedule.Settings
	Kind   string          `json:"kind"`
	Params json.RawMessage `json:"params,omitempty"`
}

// The sections of a file.
const (
	indexSection = "indexes"
	jobSection   = "jobs"
	inboxSection = "inboxes"
)

// An entry is one thing in a file, and where it stands.
type entry[T any] struct {
	name string
	spec T
	node ast.Node
}

type file struct {
	indexes []entry[tagindex.Definition]
	jobs    []entry[Job]
	inboxes []entry[inbox.Spec]
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

func atLine(line int, reason any) error {
	return problem.Field("file", "manifest.at_line", strconv.Itoa(line), reason)
}

var unknownField = regexp.MustCompile(`"([^"]+)"`)

// locate gives a refusal of an entry the line of the field that it is about, or else the entry's own.
func (e entry[T]) locate(err error) error {
	refusal := problem.As(err)
	if refusal == nil || e.node == nil || refusal.Code == problem.Stale {
		return err
	}
	// A refusal of the parameters as a whole quotes the field.
	var fields []string
	if refusal.Field == "params" {
		for _, quoted := range unknownField.FindAllStringSubmatch(refusal.Error(), -1) {
			fields = append(fields, quoted[1])
		}
	}
	pairs := ast.Filter(ast.MappingValueType, e.node)
	for _, field := range append(fields, refusal.Field) {
		field = field[strings.LastIndexByte(field, '.')+1:]
		for _, pair := range pairs {
			if key := pair.(*ast.MappingValueNode).Key; key.GetToken().Value == field {
				return atLine(lineOf(key), refusal.Message)
			}
		}
	}
	return atLine(lineOf(e.node), refusal.Message)
}

// syntaxError says where and why a text is not YAML.
func syntaxError(err error) error {
	if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
		return atLine(fault.GetToken().Position.Line, fault.GetMessage())
	}
	return atLine(1, err.Error())
}

// starred finds a value that YAML would take for an alias.
var starred = regexp.MustCompile(`(?:^\s*-\s+|^[\s-]*\w+:\s+(?:\[[^"']*)?)\*`)

func parse(text string) (f file, _ error) {
	if len(text) > MaxBytes {
		return f, problem.New(problem.TooLarge, "manifest.too_large", MaxBytes>>20)
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	if !utf8.ValidString(text) {
		return f, problem.Field("file", "manifest.not_utf8")
	}
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return f, explainQuotes(text, err)
	}
	documents := slices.DeleteFunc(parsed.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil })
	if len(documents) == 0 { // as a failed command leaves it, which must not prune everything
		return f, problem.Field("file", "manifest.empty")
	}
	sections, ok := documents[0].Body.(*ast.MappingNode)
	if !ok || len(documents) > 1 {
		return f, atLine(lineOf(documents[len(documents)-1].Body), badSection)
	}
	if aliases := ast.Filter(ast.AliasType, sections); len(aliases) > 0 {
		return f, atLine(lineOf(aliases[0]), noAliases)
	}
	for _, section := range sections.Values {
		switch section.Key.GetToken().Value {
		case indexSection:
			f.indexes, err = readEntries(section.Value, func(d *tagindex.Definition) *string { return &d.Name })
		case jobSection:
			f.jobs, err = readEntries(section.Value, func(j *Job) *string { return &j.Name })
		case inboxSection:
			f.inboxes, err = readEntries(section.Value, func(s *inbox.Spec) *string { return &s.Name })
		default:
			err = atLine(lineOf(section.Key), badSection)
		}
		if err != nil {
			return f, err
		}
	}
	return f, nil
}

const (
	badSection message.Message = "manifest.bad_section"
	noAliases  message.Message = "manifest.no_aliases"
)

// unquoted finds a schedule such as @daily, or a placeholder in a list, which YAML reads only in quotes.
var unquoted = regexp.MustCompile(`:\s+@|\[[^"']*\$\{`)

// explainQuotes names the commonest cause of a syntax error: a cron expression or a pattern that needs quotes.
func explainQuotes(text string, err error) error {
	fault, ok := errors.AsType[yaml.Error](err)
	if !ok || fault.GetToken() == nil {
		return syntaxError(err)
	}
	line, lines := fault.GetToken().Position.Line, strings.Split(text, "\n")
	switch {
	case line < 1 || line > len(lines):
	case starred.MatchString(lines[line-1]):
		return atLine(line, noAliases)
	case unquoted.MatchString(lines[line-1]):
		return atLine(line, message.New("manifest.needs_quotes"))
	}
	return syntaxError(err)
}

func readEntries[T any](list ast.Node, nameOf func(*T) *string) (entries []entry[T], _ error) {
	if list.Type() == ast.NullType {
		return nil, nil
	}
	sequence, ok := list.(*ast.SequenceNode)
	if !ok {
		return nil, atLine(lineOf(list), badSection)
	}
	lines := map[string]int{}
	for _, node := range sequence.Values {
		e := entry[T]{node: node}
		if err := e.decode(); err != nil {
			return nil, err
		}
		name := nameOf(&e.spec)
		if err := words.Name(name); err != nil {
			return nil, e.locate(err)
		}
		if line, repeated := lines[*name]; repeated {
			return nil, e.locate(problem.Field("name", "manifest.repeated", *name, strconv.Itoa(line)))
		}
		e.name, lines[*name] = *name, lineOf(node)
		entries = append(entries, e)
	}
	return entries, nil
}

// decode goes by way of JSON, so that a file is read exactly as the API reads a body.
func (e *entry[T]) decode() error {
	var value any
	if err := yaml.NodeToValue(e.node, &value); err != nil {
		return syntaxError(err)
	}
	text, err := json.Marshal(value)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&e.spec)
	}
	if err != nil {
		return e.locate(problem.Field("params", "manifest.bad_entry", err))
	}
	return nil
}
