package placeholder_test

import (
	"encoding/json"
	"strconv"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"steward/internal/placeholder"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

func TestAValueNeverChangesTheShapeOfJSON(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.StringMatching(`(["\\,{}: ]|\$\{v\}|007)+`)).Filter(func(v string) bool { _, err := strconv.Atoi(v); return err != nil }).Draw(t, "value")
		var got map[string]string
		kit.OK(t, json.Unmarshal([]byte(placeholder.FillJSON(`{"in": "a \"${v}\\", "bare": ${v}}`, map[string]string{"v": value})), &got))
		kit.Equal(t, "the object", got, map[string]string{"in": `a "` + value + `\`, "bare": value})
	})
	kit.Equal(t, "numbers", placeholder.FillJSON(`[${a}, ${b}, "${a}"]`, map[string]string{"a": "42", "b": "007"}), `[42, "007", "42"]`)
}

func FuzzFillJSON(f *testing.F) {
	f.Add(`", "b": "`)
	f.Add("007")
	f.Fuzz(func(t *testing.T, value string) {
		var filled struct {
			A string
			B json.RawMessage
		}
		text := placeholder.FillJSON(`{"a": "${v}", "b": ${v}}`, map[string]string{"v": value})
		if err := json.Unmarshal([]byte(text), &filled); err != nil || utf8.ValidString(value) && filled.A != value {
			t.Fatalf("%q became %s", value, text)
		}
	})
}
