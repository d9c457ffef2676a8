package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Change is a setting's value before and after an action. An empty one was not set.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s: %s → %s", c.Field, cmp.Or(c.From, "∅"), cmp.Or(c.To, "∅"))
}

// settings are those of one thing, as text, by their names in the API.
type settings map[string]string

func (s *Store) targetOf(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	var each []string
	for _, table := range []string{"runs", "jobs", "lotteries", "tag_indexes", "inboxes", "freezes"} {
		each = append(each, "SELECT target FROM "+table+" WHERE id = $1")
	}
	targets, err := all[string](ctx, s, strings.Join(each, " UNION ALL "), Text(id))
	return cmp.Or(targets...), err
}

// HookSubject is a hook as the subject of an entry.
func HookSubject(name string) string { return "hook " + name }

// settingsOf returns those of the thing with an id. Of a thing that is not described here, it knows only the target.
func (s *Store) settingsOf(ctx context.Context, id string) (settings, error) {
	if id == "" {
		return nil, nil
	}
	if name, isHook := strings.CutPrefix(id, HookSubject("")); isHook {
		return describe(ctx, s, "hooks WHERE name", name, func(h HookChoice) settings { return settings{"format": h.Format, "notify": flag(h.Notify)} })
	}
	if found, err := describe(ctx, s, "jobs WHERE id", id, Job.settings); found != nil || err != nil {
		return found, err
	}
	if found, err := describe(ctx, s, "tag_indexes WHERE id", id, Index.settings); found != nil || err != nil {
		return found, err
	}
	if found, err := describe(ctx, s, "inboxes WHERE id", id, Inbox.settings); found != nil || err != nil {
		return found, err
	}
	if found, err := describe(ctx, s, "users WHERE id", id, func(u User) settings { return settings{"role": string(u.Role)} }); found != nil || err != nil {
		return found, err
	}
	target, err := s.targetOf(ctx, id)
	return settings{"target": target}, err
}

func describe[T any](ctx context.Context, s *Store, where, id string, settingsOf func(T) settings) (settings, error) {
	rows, err := all[T](ctx, s, "SELECT * FROM "+where+" = $1", id)
	if len(rows) == 0 {
		return nil, err
	}
	return settingsOf(rows[0]), nil
}

func flag(on bool) string {
	if on {
		return "true"
	}
	return ""
}

func (j Job) settings() settings {
	all := settings{
		"name": j.Name, "kind": j.Kind, "target": j.Target, "cron": j.Cron, "zone": j.Zone, "disabled": flag(!j.Enabled), "events": flag(j.Events),
		"skip_missed": flag(j.SkipMissed), "notify_success": flag(j.NotifySuccess), "timeout": j.Timeout.String(), "expect_every": j.ExpectEvery.String(),
		"hooks": strings.Join(j.Hooks, ", "), "approved_on": j.ApprovedOn,
	}
	if j.Retries != nil {
		all["retries"] = strconv.Itoa(*j.Retries)
	}
	return all.with(j.Params)
}

func (x Index) settings() settings {
	return settings{"name": x.Name, "target": x.Target, "prefix": x.Prefix}.with(x.Source)
}

func (in Inbox) settings() settings {
	return settings{
		"name": in.Name, "target": in.Target, "lists": strings.Join(in.Lists, ", "), "pop_from": in.PopFrom, "batch": strconv.Itoa(in.Batch),
		"hook": in.Hook, "longest_wait": in.LongestWait.String(), "disabled": flag(!in.Enabled),
	}
}

// with adds the fields of a document. Those that may hold an application's secret stand as a few digits of their hash.
func (s settings) with(doc Doc) settings {
	var fields map[string]json.RawMessage
	_ = doc.Decode(&fields) // one that is no object has no fields
	for name, value := range fields {
		text := string(value)
		_ = json.Unmarshal(value, &text) // any other value stays as JSON
		path, query, hasQuery := strings.Cut(text, "?")
		switch {
		case name == "body" || name == "payload" || name == "args":
			text = fingerprint(text)
		case name == "path" && hasQuery:
			text = path + "?" + fingerprint(query)
		}
		s[name] = text
	}
	return s
}

func fingerprint(text string) string {
	return fmt.Sprintf("(%d bytes, %.2x)", len(text), sha256.Sum256([]byte(text)))
}

func changesBetween(before, after settings) (changes []Change) {
	const longest = 500
	cut := func(text string) string {
		if len(text) > longest {
			text = text[:longest] + "… " + fingerprint(text)
		}
		return Text(text)
	}
	names := slices.Sorted(maps.Keys(before))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(after))))) {
		if before[name] != after[name] {
			changes = append(changes, Change{name, cut(before[name]), cut(after[name])})
		}
	}
	return changes
}
