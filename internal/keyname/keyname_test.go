package keyname_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"steward/internal/keyname"
	kit "steward/internal/testkit"
	"steward/internal/words"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

func TestNamesSurviveTextAndJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := keyname.Name(rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "name"))
		kit.Equal(t, "from text", kit.Must(keyname.Parse(name.String()))(t), name)
		kit.Equal(t, "fits on a line", words.Plain(name.String()), true)
		var decoded keyname.Name
		kit.OK(t, json.Unmarshal(kit.Must(json.Marshal(name))(t), &decoded))
		kit.Equal(t, "from JSON", decoded, name)
	})
}
