package redisops

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// A TrimRule says which entries of a stream, a sorted set or a list are its old end.
type TrimRule struct {
	// Keep is how many entries stay. If it is 0, those from Before on do.
	Keep   int64
	Before time.Time
	// ScoreUnit is what a score of 1 stands for, or 0 if that is not known.
	ScoreUnit time.Duration
	// Newest is "left" or "right", or empty if that is not known.
	Newest string
}

func (r TrimRule) args() []any {
	args := []any{"", max(r.Before.UnixMilli(), 1), "", "", "", r.Newest}
	if r.Keep > 0 {
		args[0] = r.Keep
	}
	if r.ScoreUnit > 0 { // seconds and milliseconds between these years have no number in common
		score := func(t time.Time) int64 { return t.UnixMilli() / r.ScoreUnit.Milliseconds() }
		args[2] = score(r.Before)
		args[3] = score(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
		args[4] = score(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
	}
	return args
}

// A Fit says whether a rule can be applied to a key.
type Fit int

// The fits, as trim_rule.lua numbers them.
const (
	Fits      Fit = iota
	OtherType     // or the key is missing
	NeedsEnd
	NoAges
	NeedsUnit
	NotTimes
)

// Excess is what a rule would take from a key.
type Excess struct {
	Fit   Fit
	Count int64
	// Most is set where Count is only an estimate, which CountExcess can replace.
	Most int64
	// Level rises by one with each entry that leaves the key. In a list or a sorted set, it also falls as entries come.
	Level int64
	// Held is set for a stream with old entries that a consumer group has yet to read or acknowledge.
	Held bool
}

// What a script can look at or trim in about a millisecond.
const (
	TrimKeys    = 100
	TrimEntries = 2000
)

// Excesses looks at keys, and changes nothing.
func (c *Client) Excesses(ctx context.Context, rule TrimRule, keys []string) ([]Excess, error) {
	excesses, args := make([]Excess, 0, len(keys)), rule.args()
	for some := range slices.Chunk(keys, TrimKeys) {
		reply, err := c.evalEach(ctx, trimLookScript, some, 5, func([]int) []any { return args })
		if err != nil {
			return nil, err
		}
		for v := range slices.Chunk(reply, 5) {
			excesses = append(excesses, Excess{Fit: Fit(v[0].(int64)), Count: v[1].(int64), Most: v[2].(int64), Level: v[3].(int64), Held: v[4] == int64(1)})
		}
	}
	return excesses, nil
}

// CountExcess counts, as far as most, the entries that a rule would take from a stream. It has to read them.
func (c *Client) CountExcess(ctx context.Context, rule TrimRule, key string, most int64) (count int64, _ error) {
	for from := "-"; count < most; {
		reply, err := c.redis.Eval(ctx, trimCountScript, []string{key}, append(rule.args(), from)...).Slice()
		if err != nil || reply[0] == int64(0) {
			return count, err
		}
		count += reply[0].(int64)
		from = "(" + reply[1].(string)
	}
	return most, nil
}

// Ends returns the leftmost and the rightmost entry of a list, or nil for any other key.
func (c *Client) Ends(ctx context.Context, key string) ([]string, error) {
	cmds, err := each(ctx, c, []int64{0, -1}, func(p redis.Pipeliner, i int64) *redis.StringCmd { return p.LIndex(ctx, key, i) }, "WRONGTYPE")
	if err != nil || cmds[0].Err() != nil {
		return nil, err
	}
	return values(cmds, (*redis.StringCmd).Val), nil
}

// Trimmed is what one call took from a key.
type Trimmed struct {
	Removed int64
	More    bool
}

// Trim takes at most its limit from each key. A stream never loses an entry that a consumer group has yet to read or acknowledge.
func (c *Client) Trim(ctx context.Context, rule TrimRule, noTTL bool, keys []string, limits []int64) ([]Trimmed, error) {
	reply, err := c.evalEach(ctx, trimScript, keys, 2, func(positions []int) []any {
		args := append(rule.args(), noTTL)
		for _, p := range positions {
			args = append(args, limits[p])
		}
		return args
	})
	trimmed := make([]Trimmed, 0, len(keys))
	for v := range slices.Chunk(reply, 2) {
		trimmed = append(trimmed, Trimmed{Removed: v[0].(int64), More: v[1] == int64(1)})
	}
	return trimmed, err
}
