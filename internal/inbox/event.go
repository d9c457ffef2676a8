package inbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/words"
)

// Head is the fields of every event. Those that its type does not know are the application's business.
type Head struct {
	Type string `json:"type"`
	ID   Scalar `json:"event_id"`
}

func (h Head) head() Head { return h }

// Check implements Event, for a type that needs no check of its own.
func (Head) Check() error { return nil }

// mark is what is remembered of an event's id. It is a hash, because an id may well be an entrant's address.
func (h Head) mark() string {
	sum := sha256.Sum256([]byte(h.ID))
	return "id " + base64.RawStdEncoding.EncodeToString(sum[:16])
}

// An Event is one JSON object. Its struct embeds Head.
type Event interface {
	head() Head
	// About returns the id or name of the thing that the event is for.
	About() string
	// Check refuses an event that lacks something. It comes before its event_id is looked at.
	Check() error
}

// An EventType is what a feature does with the events of one type.
type EventType struct {
	// Owner, if set, files a dead letter under the thing that it is about, so that erasing the thing finds it.
	Owner func(ctx context.Context, about string) (Owner, error)

	name   string
	quoted string
	decode func(raw string) (Event, error)
	plan   func(ctx context.Context, by access.Actor, group []*item) (Effect, error)
}

// Owner is the thing that a dead letter is filed under. The zero Owner is none.
type Owner struct {
	ID string
	// Erased is set if its personal data is gone, and must not come back in a dead letter.
	Erased bool
}

// An Effect is what some events are to do. Each list of faults is empty, or has a place for each event.
type Effect struct {
	Faults []error
	Drafts []runner.Draft
	// Write, if set, runs in the transaction that takes the events from an inbox.
	Write func(tx store.Tx, inboxID string) (faults []error, err error)
}

// NewEventType returns a type whose events are read into an E. plan is given some events of a batch that are
// about one thing, outside any transaction. A lasting error from it makes dead letters of them all.
func NewEventType[E Event](name string, plan func(ctx context.Context, by access.Actor, events []E) (Effect, error)) EventType {
	return EventType{
		name:   name,
		quoted: strconv.Quote(name),
		decode: func(raw string) (Event, error) {
			var e E
			err := unmarshal(raw, &e)
			return e, err
		},
		plan: func(ctx context.Context, by access.Actor, group []*item) (Effect, error) {
			events := make([]E, len(group))
			for i, it := range group {
				events[i] = it.event.(E)
			}
			return plan(ctx, by, events)
		},
	}
}

// Accept adds types of event. Call it before any inbox is consumed.
func (s *Service) Accept(types ...EventType) { s.types = append(s.types, types...) }

// Scalar is text that may also be written as a whole number, as ids often are.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if len(bytes.TrimLeft(data, "-0123456789")) == 0 {
		*s = Scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func unmarshal(raw string, into any) error {
	if err := json.Unmarshal([]byte(raw), into); err != nil {
		return problem.New(problem.Invalid, "inbox.bad_json", err)
	}
	return nil
}

// parse reads an event. Beside an error it returns as much as it could read, or nil.
func (s *Service) parse(raw string) (*EventType, Event, error) {
	if !utf8.ValidString(raw) {
		return nil, nil, problem.New(problem.Invalid, "inbox.not_utf8")
	}
	t, e, err := s.decode(raw)
	if err != nil {
		return t, e, err
	}
	if id := string(e.head().ID); len(id) > words.MaxName || !words.Plain(id) {
		return t, e, problem.New(problem.Invalid, "inbox.bad_event_id", words.MaxName)
	}
	return t, e, e.Check()
}

func (s *Service) decode(raw string) (*EventType, Event, error) {
	// The text nearly always shows the type, which saves reading it twice.
	for i := range s.types {
		t := &s.types[i]
		if !strings.Contains(raw, t.quoted) {
			continue
		}
		if e, err := t.decode(raw); e.head().Type == t.name {
			return t, e, err
		}
	}
	var head Head
	if err := unmarshal(raw, &head); err != nil {
		return nil, nil, err
	}
	var names []string
	for i, t := range s.types {
		if t.name == head.Type {
			e, err := t.decode(raw)
			return &s.types[i], e, err
		}
		names = append(names, t.name)
	}
	unknown := problem.New(problem.Invalid, "common.bad_type", strings.Join(names, ", "))
	for i, t := range s.types { // with a misspelt type it may still name an owner, whose erasure must find it
		if e, _ := t.decode(raw); t.Owner != nil && e.About() != "" {
			return &s.types[i], e, unknown
		}
	}
	return nil, nil, unknown
}
