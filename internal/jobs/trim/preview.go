package trim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/store"
	"steward/internal/sweep"
)

// Preview implements runner.Previewer. It looks into as many of the keys as it can in a second, and scales that up.
func (k Kind) Preview(ctx context.Context, p Params) (sweep.Preview, error) {
	preview, err := k.Foresee(ctx, sweep.Spec{Selection: p.Selection})
	if err != nil || preview.Count == 0 {
		return preview, err
	}
	client, err := k.Runs.Targets.QuietClient(ctx, store.Binding{Target: preview.Target, Address: preview.Address})
	if err != nil {
		return preview, err
	}
	rule, err := p.rule(time.Now())
	if err != nil {
		return preview, err
	}
	var seen Result
	var first string // of the keys that have entries to lose
	looked, estimated, deadline := 0, !preview.Exact, time.Now().Add(time.Second)
	for keys := range slices.Chunk(preview.Matches, 10*redisops.TrimKeys) {
		found, err := look(ctx, client, rule, keys, &seen)
		if err != nil {
			return preview, err
		}
		for _, key := range found {
			first = cmp.Or(first, key.name)
			seen.Removed += key.Count
			estimated = estimated || key.Most > 0
		}
		if looked += len(keys); time.Now().After(deadline) {
			break
		}
	}
	scale := func(n int64) int64 { return int64(float64(n) * float64(preview.Count) / float64(max(looked, 1))) }
	preview.Entries, preview.Cap = scale(seen.Removed), sweep.SuggestedCap(scale(seen.Removed))
	keys := message.New("count.keys", scale(seen.Trimmed))
	preview.Summary = message.New("trim.exactly", entries(preview.Entries), keys)
	if estimated || int64(looked) < preview.Count {
		preview.Summary = message.New("trim.about", entries(preview.Entries), keys)
	}
	switch {
	case seen.Held > 0:
		preview.Hint = held(scale(seen.Held))
	case seen.Matched == 0:
		preview.Hint = "trim.hint_types"
	}
	if preview.Exact && int64(looked) == preview.Count && seen.Trimmed == 0 {
		preview.Count, preview.Samples, preview.Summary = 0, nil, "trim.nothing"
	}
	if first == "" || p.Newest == "" {
		return preview, nil
	}
	ends, err := showEnds(ctx, client, first, p.Newest)
	preview.Hint = message.Sentences(preview.Hint, ends)
	return preview, err
}

// showEnds quotes both ends of a list, since nothing else would show that the wrong one was called the newest.
func showEnds(ctx context.Context, client *redisops.Client, key, newest string) (message.Message, error) {
	ends, err := client.Ends(ctx, key)
	if ends == nil {
		return "", err
	}
	if newest == "left" {
		slices.Reverse(ends)
	}
	goes, stays := fmt.Sprintf("%.80s", ends[0]), fmt.Sprintf("%.80s", ends[1])
	return message.New("trim.ends", keyname.Name(key), keyname.Name(goes), keyname.Name(stays)), nil
}
