package inbox

import (
	"encoding/json"
	"testing"

	"steward/internal/problem"
)

func FuzzParseEvent(f *testing.F) {
	for _, seed := range []string{`{"type": "run", "job": "j", "args": {"id": -1}, "event_id": 7}`, `{"type": "\u0072un", "event_id": 1.5}`, `null`, `[[[[`, "\xff"} {
		f.Add(seed)
	}
	s := new(Service)
	s.Accept(s.RunEvents())
	f.Fuzz(func(t *testing.T, raw string) {
		if _, e, err := s.parse(raw); err != nil && !problem.Lasting(err) {
			t.Errorf("%q would be tried for ever: %v", raw, err)
		} else if err == nil && (!json.Valid([]byte(raw)) || e.head().Type != "run") {
			t.Errorf("%q was taken for an event", raw)
		}
	})
}
