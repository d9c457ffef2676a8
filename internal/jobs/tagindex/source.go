// Package tagindex keeps sets of the form tag:<name> in step with a source of truth, and searches them.
package tagindex

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"steward/internal/glob"
	"steward/internal/message"
	"steward/internal/problem"
)

// The types of source.
const (
	Hashes = "hashes"
	SQL    = "sql"
	File   = "file"
	Prune  = "prune"
)

// Limits on one item. One that is past them counts as unreadable, and is left alone.
const (
	MaxTagsPerItem = 1000
	MaxTagBytes    = 1000
)

// Source says where the truth about each item's tags is.
type Source struct {
	Type string `json:"type,omitempty" enum:"hashes,sql,file,prune" doc:"Follows from the other fields if left out."`

	Hashes string `json:"hashes,omitempty" doc:"The items' keys, with * for the id: product:*"`
	Field  string `json:"field,omitempty"`

	Database string `json:"database,omitempty" doc:"The name of a --source."`
	Query    string `json:"query,omitempty" doc:"A SELECT of two columns: id and tags."`

	IDColumn   string `json:"id_column,omitempty"`
	TagsColumn string `json:"tags_column,omitempty"`

	Items string `json:"items,omitempty" doc:"To prune only: the items' keys, with * for the id."`

	Separator string `json:"separator,omitempty" doc:"A comma by default."`
	JSON      bool   `json:"json,omitempty" doc:"The tags are always a JSON array."`
	FoldCase  bool   `json:"fold_case,omitempty"`
}

// check fills in the defaults, and drops the fields of other types.
func (s *Source) check(databases Databases) error {
	for _, clue := range [][2]string{{Hashes, s.Hashes}, {SQL, s.Query}, {Prune, s.Items}, {File, s.IDColumn + s.TagsColumn}} {
		if s.Type == "" && clue[1] != "" {
			s.Type = clue[0]
		}
	}
	given := *s
	*s = Source{Type: s.Type, Separator: cmp.Or(s.Separator, ","), JSON: s.JSON, FoldCase: s.FoldCase}
	switch s.Type {
	case Hashes:
		s.Hashes, s.Field = given.Hashes, given.Field
		if s.Field == "" {
			return problem.Field("field", "tagindex.no_field")
		}
		return checkKeys("hashes", s.Hashes)
	case Prune:
		s.Items = given.Items
		return checkKeys("items", s.Items)
	case SQL:
		s.Database, s.Query = given.Database, strings.TrimRight(strings.TrimSpace(given.Query), "; \r\n")
		if s.Query == "" {
			return problem.Field("query", "tagindex.no_query")
		}
		_, err := databases.find(s.Database)
		return err
	case File:
		s.IDColumn, s.TagsColumn = given.IDColumn, given.TagsColumn
		return nil
	}
	return problem.Field("type", "tagindex.no_source")
}

func checkKeys(field, pattern string) error {
	if before, after, _ := strings.Cut(pattern, "*"); strings.Count(pattern, "*") != 1 || before+after == "" {
		return problem.Field(field, "tagindex.bad_keys")
	}
	return nil
}

// keys is how an item's id and its key follow from each other. Only the * is special.
type keys struct{ before, after string }

func (s Source) keys() keys {
	before, after, _ := strings.Cut(cmp.Or(s.Hashes, s.Items), "*")
	return keys{before, after}
}

func (k keys) glob() string         { return glob.Escape(k.before) + "*" + glob.Escape(k.after) }
func (k keys) id(key string) string { return key[len(k.before) : len(key)-len(k.after)] }
func (k keys) key(id string) string { return k.before + id + k.after }

func (k keys) all(ids []string) []string {
	all := make([]string, len(ids))
	for i, id := range ids {
		all[i] = k.key(id)
	}
	return all
}

// Describe says in a few words where the tags come from.
func (s Source) Describe() message.Message {
	switch s.Type {
	case Hashes:
		return message.New("tagindex.from_hashes", s.Field, s.Hashes)
	case SQL:
		return message.New("tagindex.from_sql", s.Database)
	case Prune:
		return message.New("tagindex.from_keys", s.Items)
	}
	return "tagindex.from_file"
}

// tag returns the form of a tag that names its set.
func (s Source) tag(text string) string {
	text = strings.TrimSpace(text)
	if s.FoldCase {
		return foldCase(text)
	}
	return text
}

// foldCase returns one lower-case spelling for all of a tag's: with accents composed, and a Greek sigma as its place in the word calls for.
func foldCase(tag string) string {
	lower := norm.NFC.String(strings.ToLower(tag))
	if !strings.ContainsAny(lower, "σς") {
		return lower
	}
	return cases.Lower(language.Und).String(strings.NewReplacer("σ", "Σ", "ς", "Σ").Replace(lower))
}

// isJSON tells an array from text, which may begin with a tag such as [new].
func (s Source) isJSON(value string) bool {
	rest, bracket := strings.CutPrefix(strings.TrimSpace(value), "[")
	return s.JSON || bracket && (strings.HasPrefix(strings.TrimSpace(rest), `"`) || json.Valid([]byte(value)))
}

// split returns the tags in a value as they are written there, appended to into.
func (s Source) split(into []string, value string) (_ []string, readable bool) {
	if strings.TrimSpace(value) == "" {
		return into, true
	}
	if s.isJSON(value) {
		var elements []json.RawMessage
		if json.Unmarshal([]byte(value), &elements) != nil {
			return into, false
		}
		for _, element := range elements {
			var text string
			if json.Unmarshal(element, &text) != nil {
				text = string(element)
				if !strings.ContainsAny(text[:1], "-0123456789") {
					return into, false
				}
			}
			into = append(into, text)
		}
		return into, true
	}
	escaped := "" // a backslash before the separator makes it part of the tag, as in WooCommerce's exports
	for piece := range strings.SplitSeq(value, s.Separator) {
		if head, continues := strings.CutSuffix(piece, `\`); continues {
			escaped += head + s.Separator
		} else {
			into = append(into, escaped+piece)
			escaped = ""
		}
	}
	if escaped != "" {
		into = append(into, strings.TrimSuffix(escaped, s.Separator)+`\`)
	}
	return into, true
}

// parse returns the tags in a value, appended to into, which is empty.
func (s Source) parse(into []string, value string) (tags []string, readable bool) {
	tags, readable = s.split(into, value)
	for i, text := range tags {
		tags[i] = s.tag(text)
		readable = readable && len(text) <= MaxTagBytes
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == "" })
	return tags, readable && len(tags) <= MaxTagsPerItem
}

// edit returns a value with tags added and removed, in the format that it had.
func (s Source) edit(value string, add, remove []string) (string, error) {
	written, readable := s.split([]string{}, value)
	if !readable {
		return "", problem.New(problem.Conflict, "tagindex.bad_json")
	}
	before := slices.Clone(written)
	written = slices.DeleteFunc(written, func(text string) bool { return slices.Contains(remove, s.tag(text)) })
	for _, tag := range add {
		if !slices.ContainsFunc(written, func(text string) bool { return s.tag(text) == tag }) {
			written = append(written, tag)
		}
	}
	switch {
	case slices.Equal(before, written):
		return value, nil
	case len(written) > MaxTagsPerItem:
		return "", problem.Field("add", "tagindex.item_full", MaxTagsPerItem)
	case s.isJSON(value):
		return editJSON(value, before, written)
	}
	escaped := make([]string, len(written))
	for i, text := range written {
		escaped[i] = strings.ReplaceAll(text, s.Separator, `\`+s.Separator)
	}
	value = strings.Join(escaped, s.Separator)
	if again, _ := s.split([]string{}, value); !slices.Equal(again, written) || slices.ContainsFunc(add, func(tag string) bool { return strings.Contains(tag, s.Separator) }) {
		return "", problem.Field("add", "tagindex.unstorable", s.Separator)
	}
	return value, nil
}

// editJSON writes tags as an array in which those that were there keep their spelling, and numbers stay numbers.
func editJSON(value string, before, tags []string) (string, error) {
	var old []json.RawMessage
	_ = json.Unmarshal([]byte(value), &old) // split has read it; it may be empty
	numeric := len(old) > 0 && !slices.ContainsFunc(old, func(element json.RawMessage) bool { return element[0] == '"' })
	elements := make([]any, len(tags))
	for i, tag := range tags {
		elements[i] = tag
		if at := slices.Index(before, tag); at >= 0 {
			elements[i] = old[at]
		} else if n, err := strconv.ParseInt(tag, 10, 64); numeric && err == nil && strconv.FormatInt(n, 10) == tag {
			elements[i] = n
		}
	}
	data, err := json.Marshal(elements)
	return string(data), err
}
