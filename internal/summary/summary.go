// Package summary is how a kind says what a run came to, once, for both pages and the terminal to render.
package summary

import (
	"io"

	"steward/internal/keyname"
	"steward/internal/message"
)

// Summary is what a run came to. Any part may be empty.
type Summary struct {
	Figures []Figure
	Notes   []Note
	Steps   []Step
	Table   Table
	Facts   []Fact
	Links   []Link
	Actions []Action
	// Output, if set, writes what a script would want of the run. The terminal then prints nothing else to standard output.
	Output func(w io.Writer) error
	// Futile is set when resuming the run could not help, so a page does not offer it.
	Futile bool
}

// A Step is one part of a run that has several, in order.
type Step struct {
	Name    string
	Path    string          // of its own run, if it has one
	State   string          // as the API spells it
	Says    message.Message // the state in words
	Outcome message.Message
	Took    message.Message
	Always  bool
}

// A Figure is a count.
type Figure struct {
	Label message.Message
	Value int64
}

// A Note is a sentence, and perhaps some names that it is about.
type Note struct {
	Text  message.Message
	Names []keyname.Name
	Warn  bool
	Path  string // a page that says more
}

// A Table has a name in its first column, and counts in the others.
type Table struct {
	Headings []message.Message
	Rows     []Row
	Caption  message.Message
}

// A Row is one line of a Table.
type Row struct {
	Name   keyname.Name
	Counts []int64
}

// A Fact is a label with a text, or with names.
type Fact struct {
	Label, Text message.Message
	Names       []keyname.Name
	Path        string // where the text links to
	To          string // the id of what is there, if that can be deleted
}

// A Link leads to a page or a download.
type Link struct {
	Text    message.Message
	Path    string
	To      string // the id of what is there, if that can be deleted
	Primary bool
	// Command, if set, tells someone in a terminal how to get the same.
	Command string
}

// An Action is a Link that changes something, and so is a button that may ask first.
type Action struct {
	Link
	Question message.Message
	Danger   bool
}

// Count adds a figure.
func (s *Summary) Count(label message.Message, value int64) {
	s.Figures = append(s.Figures, Figure{label, value})
}

// CountIfAny adds a figure unless it is zero.
func (s *Summary) CountIfAny(label message.Message, value int64) {
	if value != 0 {
		s.Count(label, value)
	}
}

// List adds a note about some names, unless there are none.
func (s *Summary) List(text message.Message, names []keyname.Name) {
	if len(names) > 0 {
		s.Notes = append(s.Notes, Note{Text: text, Names: names})
	}
}

// Warn adds a warning.
func (s *Summary) Warn(text message.Message) { s.Notes = append(s.Notes, Note{Text: text, Warn: true}) }
