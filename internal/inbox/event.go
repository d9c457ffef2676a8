package inbox

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"steward/internal/problem"
	"steward/internal/words"
)

// The types of event.
const (
	runJob      = "run"
	joinLottery = "lottery.join"
	refreshTags = "tags.refresh"
)

// An event is one JSON object. Fields that Steward does not know are the application's business.
type event struct {
	Type string `json:"type"`
	ID   Scalar `json:"event_id"`

	Job  string            `json:"job"`
	Args map[string]Scalar `json:"args"`

	Lottery string `json:"lottery"`
	Entrant Scalar `json:"entrant"`
	Name    string `json:"name"`

	Index string `json:"index"`
	Item  Scalar `json:"item"`
}

// mark is what is remembered of an event's id. It is a hash, because an id may well be an entrant's address.
func (e event) mark() string {
	sum := sha256.Sum256([]byte(e.ID))
	return "id " + base64.RawStdEncoding.EncodeToString(sum[:16])
}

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

func parseEvent(raw string) (e event, err error) {
	if !utf8.ValidString(raw) {
		return e, problem.New(problem.Invalid, "The item is not UTF-8, so it is not JSON.")
	}
	if err := json.Unmarshal([]byte(raw), &e); err != nil {
		return e, problem.New(problem.Invalid, "The item is not a JSON object of the right form: %s.", strings.TrimPrefix(err.Error(), "json: "))
	}
	switch {
	case len(e.ID) > words.MaxName || !words.Plain(string(e.ID)):
		return e, problem.New(problem.Invalid, "The event_id must be plain text of at most %d bytes.", words.MaxName)
	case e.Type == refreshTags && e.Item == "":
		return e, problem.New(problem.Invalid, "The event has no item.")
	case e.Type != runJob && e.Type != joinLottery && e.Type != refreshTags:
		return e, problem.New(problem.Invalid, "The type must be %s, %s or %s.", runJob, joinLottery, refreshTags)
	}
	return e, nil
}
