// Package keyname carries Redis names, which are bytes, through JSON, SQL and pages without loss.
package keyname

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Name is a key, a member or a pattern. In JSON it is a string, or
// {"base64": "…"} when its bytes are not UTF-8. In SQL it is binary.
type Name string

type encoded struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (n Name) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return json.Marshal(string(n))
	}
	return json.Marshal(encoded{[]byte(n)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Name) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		if !utf8.Valid(data) {
			return errors.New(`a name that is not UTF-8 must be written as {"base64": "…"}`)
		}
		return json.Unmarshal(data, (*string)(n))
	}
	var e encoded
	err := json.Unmarshal(data, &e)
	*n = Name(e.Base64)
	return err
}

// Value implements driver.Valuer.
func (n Name) Value() (driver.Value, error) { return append([]byte{}, n...), nil }

// Scan implements sql.Scanner.
func (n *Name) Scan(src any) error {
	data, ok := src.([]byte)
	if !ok && src != nil {
		return fmt.Errorf("a name is stored as %T", src)
	}
	*n = Name(data)
	return nil
}

// String returns the name as it is when that is unmistakable, and otherwise in
// double quotes with backslash escapes. Parse is its inverse.
func (n Name) String() string {
	s := string(n)
	odd := func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }
	if s == "" || s[0] == '"' || strings.TrimSpace(s) != s || strings.ContainsFunc(s, odd) {
		return strconv.Quote(s)
	}
	return s
}

// Parse reads a name as String writes it.
func Parse(text string) (Name, error) {
	if !strings.HasPrefix(text, `"`) {
		return Name(text), nil
	}
	s, err := strconv.Unquote(text)
	if err != nil {
		return "", fmt.Errorf("%s is not a well-formed quoted name", text)
	}
	return Name(s), nil
}

// Convert turns strings into names, or names into strings, byte for byte.
func Convert[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}

// Texts returns the readable form of each name.
func Texts(names []Name) []string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name.String()
	}
	return texts
}

// ParseAll is Parse for each line.
func ParseAll(lines []string) (names []Name, err error) {
	names = make([]Name, len(lines))
	for i, line := range lines {
		if names[i], err = Parse(line); err != nil {
			return nil, err
		}
	}
	return names, nil
}
