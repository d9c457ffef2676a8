// Package message keeps what Steward says as data, and puts it into words in the reader's language.
// The words are in catalog/, which has a folder for each language and in it a file for each feature.
package message

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Message is the id of some words in the catalog, with any arguments. An id alone is a Message,
// so a constant will do. With arguments it is a JSON array: ["purge.deleted",["count.keys",12]].
// Messages can be compared, and the empty one says nothing.
type Message string

// A Speaker is a value that has a message of its own, such as a state or a refusal.
type Speaker interface{ Says() Message }

// New gives an id its arguments, which stand for {1}, {2} and so on in its words.
// An argument is a Message, a Speaker, an error, a boolean, a whole number, or else text.
func New(id Message, args ...any) Message {
	if len(args) == 0 {
		return id
	}
	list := append([]byte{'['}, quote(string(id))...)
	for _, arg := range args {
		list = append(list, ',')
		list = append(list, encode(arg)...)
	}
	return Message(append(list, ']'))
}

func encode(arg any) string {
	switch arg := arg.(type) {
	case Message:
		if arg.hasArguments() {
			return string(arg)
		}
		return "[" + quote(string(arg)) + "]"
	case Speaker:
		return encode(arg.Says())
	case error:
		return encode(Of(arg))
	case bool:
		return encode(yesOrNo(arg))
	case fmt.Stringer:
		return quote(printable(arg.String()))
	}
	if number := reflect.Indirect(reflect.ValueOf(arg)); number.CanInt() {
		return strconv.FormatInt(number.Int(), 10)
	}
	return quote(printable(fmt.Sprint(arg)))
}

func yesOrNo(yes bool) Message {
	if yes {
		return "common.yes"
	}
	return "common.no"
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // any string can be encoded
	return string(quoted)
}

// printable bounds users' text, and escapes whatever could break a line or steer a terminal.
func printable(text string) string {
	const longest = 4000
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	escaped := strconv.Quote(text)
	return escaped[1 : len(escaped)-1]
}

// Text is words that are the same in every language, such as a name that someone typed.
func Text(text string) Message {
	if text == "" {
		return ""
	}
	return New("common.text", text)
}

// Join puts together the parts that are not empty. The pair is a message that joins two.
func Join(pair Message, parts ...Message) Message {
	var joined Message
	for _, part := range parts {
		switch {
		case part == "":
		case joined == "":
			joined = part
		default:
			joined = New(pair, joined, part)
		}
	}
	return joined
}

// Sentences says one thing after another.
func Sentences(parts ...Message) Message { return Join("common.sentences", parts...) }

// Some lists the first few items and counts the rest.
func Some(items []string, most int) Message {
	if len(items) <= most {
		return Text(strings.Join(items, ", "))
	}
	return New("common.and_more", strings.Join(items[:most], ", "), len(items)-most)
}

func (m Message) hasArguments() bool { return strings.HasPrefix(string(m), "[") }

// split returns the id, and the arguments as JSON.
func (m Message) split() (id string, args []json.RawMessage) {
	if !m.hasArguments() || json.Unmarshal([]byte(m), &args) != nil || len(args) == 0 || json.Unmarshal(args[0], &id) != nil {
		return string(m), nil
	}
	return id, args[1:]
}

// ID returns the message without its arguments.
func (m Message) ID() Message {
	id, _ := m.split()
	return Message(id)
}

// Has reports whether the message, or one among its arguments, has the id.
func (m Message) Has(id Message) bool {
	return m == id || strings.Contains(string(m), "["+quote(string(id)))
}

// String puts the message into English, the language of the API, the terminal and the log.
func (m Message) String() string { return English.Say(m) }

// MarshalText implements encoding.TextMarshaler, so that JSON has the English words.
func (m Message) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// storedMark begins a stored message. Text without it is a sentence that schema 5 stored, which stays as it is.
const storedMark = "\x1e"

// Stored returns the form in which the database keeps a message.
func (m Message) Stored() string {
	if m == "" {
		return ""
	}
	return storedMark + string(m)
}

// FromStored is the inverse of Stored.
func FromStored(stored string) Message {
	if m, marked := strings.CutPrefix(stored, storedMark); marked {
		return Message(m)
	}
	return Text(stored)
}

// Value implements driver.Valuer.
func (m Message) Value() (driver.Value, error) { return m.Stored(), nil }

// Scan implements sql.Scanner.
func (m *Message) Scan(src any) error {
	stored, isText := src.(string)
	if !isText {
		return fmt.Errorf("a stored message is text, not %T", src)
	}
	*m = FromStored(stored)
	return nil
}
