package server

import (
	"cmp"
	"hash/crc32"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"steward/internal/message"
	"steward/internal/words"
)

// A conflict is a value that was changed and saved while a form was open.
type conflict struct {
	Saved, Typed string
	// Clash is set if the form's sender changed it too, and saving would replace the saved value with theirs.
	Clash bool
}

// leaders has the controls that mean something only together, each with the value that stands for them all.
var leaders = map[string]string{
	"prize": "prizes", "quantity": "prizes", "offset": "draw_at", "step": "steps", "when": "steps",
	"repeat": "schedule", "at": "schedule", "weekday": "schedule", "day": "schedule", "cron": "schedule",
}

// unordered has the controls whose lines stand each for itself, so that two people's changes add up. Those marked send a value for each line.
var unordered = map[string]bool{"exclude": false, "patterns": false, "prefixes": false, "excludes": false, "exclude_winners_of": true, "hooks": true}

// mostMerged is how many lines of such a control have a checksum each.
const mostMerged = 1000

// merge moves a stale form on to the saved revision, and says how that went. What its sender left alone takes the saved value, and what they changed stays.
func (f *form) merge(mine, theirs *form) message.Message {
	shown, _ := url.ParseQuery(f.Get(shownField)) // without it, every value counts as changed
	f.conflicts = map[string]conflict{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(mine.Values)), slices.Collect(maps.Keys(theirs.Values))) {
		leader := cmp.Or(leaders[name], name)
		before, typed, saved := shown.Get(leader), mine.checksum(leader), theirs.checksum(leader)
		if saved == before || saved == typed {
			continue
		}
		both := conflict{Saved: theirs.joined(name), Typed: mine.joined(name)}
		switch {
		case typed == before:
			f.Values[name] = theirs.Values[name]
		case byLine(before) && byLine(typed) && byLine(saved):
			f.setLines(name, mergeLines(before, both))
		default:
			both.Clash = true
		}
		if name == leader {
			f.conflicts[name] = both
		}
	}
	f.Set(shownField, theirs.Get(shownField))
	f.Set(revisionField, theirs.Get(revisionField))
	return describeMerge(f.conflicts)
}

func describeMerge(conflicts map[string]conflict) message.Message {
	if len(conflicts) == 0 {
		return "page.changed_elsewhere"
	}
	for _, both := range conflicts {
		if both.Clash {
			return "page.clash"
		}
	}
	return "page.changed_meanwhile"
}

// mergeLines returns the lines that were typed, less those that the other side has removed, and then those that it has added.
func mergeLines(checksumsBefore string, both conflict) []string {
	typed, saved := words.Lines(both.Typed), words.Lines(both.Saved)
	wasShown := func(line string) bool { return strings.Contains(checksumsBefore, lineMark+checksum(line)+lineMark) }
	added := slices.DeleteFunc(slices.Clone(saved), func(line string) bool { return wasShown(line) || slices.Contains(typed, line) })
	kept := slices.DeleteFunc(typed, func(line string) bool { return wasShown(line) && !slices.Contains(saved, line) })
	return append(kept, added...)
}

func (f *form) setLines(name string, lines []string) {
	if valueForEach := unordered[name]; valueForEach {
		f.Values[name] = lines
		return
	}
	f.Set(name, strings.Join(lines, "\n"))
}

func (f *form) joined(name string) string { return strings.Join(f.Values[name], "\n") }

// lineMark stands around each line's checksum.
const lineMark = "."

// byLine reports whether a control's checksum tells its lines apart, as it does when there are none.
func byLine(sum string) bool { return sum == "" || strings.HasPrefix(sum, lineMark) }

// checksum stands for a control's value.
func (f *form) checksum(name string) string {
	value := f.joined(name)
	if value == "" {
		return ""
	}
	lines := words.Lines(value)
	if _, merges := unordered[name]; !merges || len(lines) > mostMerged {
		return checksum(value)
	}
	for i, line := range lines {
		lines[i] = checksum(line)
	}
	return lineMark + strings.Join(lines, lineMark) + lineMark
}

func checksum(text string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(text))), 36)
}
