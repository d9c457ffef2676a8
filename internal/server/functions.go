package server

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"reflect"
	"strings"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/fair"
	"steward/internal/jobs/analyze"
	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/words"
)

// whole lets templates pass any integer type.
func whole(n any) int64 { return reflect.Indirect(reflect.ValueOf(n)).Int() }

// A button is a form that does one thing, perhaps after a question.
type button struct {
	Action, Class  string
	Text, Question message.Message
	Hidden         []hidden
	// Pending, if set, are the runs that the action would stop.
	Pending *pendingRuns
}

func actionButton(action summary.Action) button {
	b := button{Action: action.Path, Text: action.Text, Question: action.Question}
	switch {
	case action.Danger:
		return b.Style("danger")
	case action.Primary:
		return b.Style("primary")
	}
	return b
}

// Stopping makes the button say what becomes of a job's unfinished runs, and ask about one in progress.
func (b button) Stopping(pending pendingRuns) button {
	b.Pending = &pending
	return b
}

// Style sets the button's class.
func (b button) Style(class string) button {
	b.Class = class
	return b
}

// Ask makes the button ask first.
func (b button) Ask(question message.Message) button {
	b.Question = question
	return b
}

// Seeing makes the action cover only the revision that its page showed.
func (b button) Seeing(revision access.Revision) button { return b.With(revisionField, revision) }

// With adds a hidden value.
func (b button) With(name string, value any) button {
	b.Hidden = append(b.Hidden, hidden{name, fmt.Sprint(value)})
	return b
}

var functions = template.FuncMap{
	"number":   func(n any) string { return words.Number(whole(n)) },
	"say":      message.New,
	"why":      message.Sentence,
	"some":     message.Some,
	"capped":   capped,
	"size":     analyze.Size,
	"percent":  func(fraction float64) int { return int(100 * fraction) },
	"action":   actionButton,
	"figures":  lottery.Figures,
	"keyTypes": func() []string { return keyspace.Types },
	"button":   func(text message.Message, path ...any) button { return button{Text: text, Action: fmt.Sprint(path...)} },
	"zoned":    func(t store.Time, zone string) message.Message { return calendar.In(t.Time, zone) },
	"until":    func(t store.Time) message.Message { return message.Roughly(time.Until(t.Time)) },
	"between":  func(from, to store.Time) message.Message { return message.Roughly(to.Sub(from.Time)) },
	"schedule": calendar.Describe,
	"active":   runner.Active,
	"allows":   runner.Allows,
	"name":     func(raw []byte) keyname.Name { return keyname.Name(raw) },
	"awards":   fair.Awards,
	"seedHash": func(l store.Lottery) string { return fair.SeedHash(l.Seed) },
	"mask":     lottery.MaskPlace,
	"summary":  lottery.Summary,
	"claim":    lottery.ClaimStateOf,
	"repeats":  lottery.RepeatName,
	"exactly":  message.Exactly,
	"stored":   store.At,
	"pieces":   strings.Fields,
	"first":    first,
	"last":     func(runs []store.Outcome) store.Outcome { return runs[len(runs)-1] },
	"overdue":  schedule.Overdue,
	"rest":     rest,
	"secret":   rand.Text,
}

// mostCounted is as far as pages count rows, so that a long history costs no more than a short one.
const mostCounted = 100

func capped(n int) string {
	if n >= mostCounted {
		return words.Number(mostCounted-1) + "+"
	}
	return words.Number(n)
}

// first returns the start of any slice.
func first(n int, list any) any {
	value := reflect.ValueOf(list)
	return value.Slice(0, min(n, value.Len())).Interface()
}
