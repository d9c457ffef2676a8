package locale

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	// A use is l.Say("id") or l.Count("id") in Go, and $.Say "id" or $.Plural "id" in a template.
	use      = regexp.MustCompile(`(?:\bl\.(?:Say|Count)\(|\.(?:Say|Plural) )"([a-z_]+)"`)
	argument = regexp.MustCompile(`\{\{\.(\w+)\}\}`)
)

func check(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func usedIDs(t *testing.T) []string {
	var ids []string
	for _, root := range []string{".", "../../web/templates"} {
		tree := os.DirFS(root)
		err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || name != "locale.go" && path.Ext(name) != ".html" {
				return err
			}
			text, err := fs.ReadFile(tree, name)
			for _, match := range use.FindAllSubmatch(text, -1) {
				ids = append(ids, string(match[1]))
			}
			return err
		})
		check(t, "reading "+root, err, nil)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// argumentsOf returns the names of each message's arguments.
func argumentsOf(t *testing.T, l *Language) map[string][]string {
	var messages map[string]json.RawMessage
	text, err := files.ReadFile("messages/" + l.Tag + ".json")
	check(t, "reading "+l.Tag, err, nil)
	check(t, "decoding "+l.Tag, json.Unmarshal(text, &messages), nil)
	arguments := map[string][]string{}
	for id, message := range messages {
		var names []string
		for _, match := range argument.FindAllSubmatch(message, -1) {
			names = append(names, string(match[1]))
		}
		slices.Sort(names)
		arguments[id] = slices.Compact(names)
	}
	return arguments
}

func TestNoMessageIsMissingOrUnused(t *testing.T) {
	for _, l := range All {
		arguments := argumentsOf(t, l)
		check(t, "the messages of "+l.Tag, slices.Sorted(maps.Keys(arguments)), usedIDs(t))
		check(t, "their arguments", arguments, argumentsOf(t, English))
	}
}

func TestTheFirstPreferenceThatSuitsDecides(t *testing.T) {
	for _, c := range []struct {
		preferences []string
		want        string
	}{
		{nil, "en"},
		{[]string{"", "zh-CN,zh;q=0.9,en;q=0.8"}, "zh-Hans"},
		{[]string{"", "en-GB,zh;q=0.5"}, "en"},
		{[]string{"", "de-DE"}, "en"},
		{[]string{"en", "zh-CN"}, "en"},
		{[]string{"not a tag", "zh"}, "zh-Hans"},
	} {
		check(t, "the language for "+strings.Join(c.preferences, " then "), Best(c.preferences...).Tag, c.want)
	}
}

func TestTimesAndCounts(t *testing.T) {
	said := func(text string, err error) string {
		check(t, "the error", err, nil)
		return text
	}
	at := time.Date(2027, 2, 6, 20, 0, 0, 0, time.FixedZone("Asia/Shanghai", 8*3600))
	check(t, "an English time", said(English.Time(at)), "Sat 6 Feb 2027, 20:00 Asia/Shanghai (UTC+08:00)")
	check(t, "a Chinese time", said(Chinese.Time(at)), "2027年2月6日 20:00（Asia/Shanghai，UTC+08:00）")
	check(t, "one", said(English.Count("entrants", 1)), "1 entrant")
	check(t, "many", said(English.Count("entrants", 1200)), "1,200 entrants")
	check(t, "a Chinese duration", said(Chinese.Roughly(3*time.Hour)), "3 小时")
}
