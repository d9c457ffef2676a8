package manifest

import (
	"testing"

	"steward/internal/problem"
)

func FuzzParse(f *testing.F) {
	f.Add("jobs:\n  - {name: a, kind: purge, params: {patterns: [\"a:*\"]}}\nindexes: [{name: x, hashes: 'p:*', field: tags}]\ninboxes:\n  - name: i\n    lists: [q]\n")
	f.Add("jobs: &a [*a]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text); err != nil && !problem.Lasting(err) {
			t.Fatalf("the refusal is not one for a person: %v", err)
		}
	})
}
