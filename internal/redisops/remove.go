package redisops

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// Conditions are what a key must be, besides its type, at the moment when it is acted on.
type Conditions struct {
	NoTTL      bool
	Idle       time.Duration
	LargerThan int64 // in bytes of memory
}

// An Act is what a Removal does with each key.
type Act int

// The acts. An expiry is a removal that is put off, and it can be taken back.
const (
	Delete Act = iota
	Expire
	Persist
	Test // nothing: it only tells which keys meet the conditions
)

var actScripts = map[Act]string{Delete: unlinkIfScript, Expire: expireIfScript, Persist: persistIfScript, Test: testIfScript}

// Removal is some keys to act on or, when the scan is of one key, some of its members to delete. It is safe to repeat.
type Removal struct {
	Scan
	Conditions
	Act   Act
	Names []string
	// Dumps, if set, has one for each name. A key is deleted only while it still equals its dump. To expire or persist, only the expiry counts.
	Dumps []Dump
}

// Checked reports whether keys are tested as they are acted on, which takes Lua.
func (r Removal) Checked() bool {
	return r.Key == "" && (r.Act != Delete || r.Type != "" || r.Conditions != Conditions{} || r.Dumps != nil)
}

// scriptKeys is how many keys a script can deal with in about a millisecond.
const scriptKeys = 250

// Most is how many names the server can deal with in this way in about a millisecond.
func (r Removal) Most() int {
	if r.Checked() {
		return scriptKeys
	}
	return 1000
}

// queue adds a command for each group of names.
func (r Removal) queue(ctx context.Context, pipe redis.Pipeliner, groups [][]int) []removeCall {
	calls := make([]removeCall, len(groups))
	for i, positions := range groups {
		args := make([]any, 0, len(positions)+2)
		switch {
		case r.Checked():
			args = append(args, "EVAL", actScripts[r.Act], len(positions))
		case r.Key != "":
			args = append(args, collections[r.Type].remove, r.Key)
		default:
			args = append(args, "UNLINK")
		}
		for _, p := range positions {
			args = append(args, &r.Names[p]) // a pointer goes into an interface without being copied
		}
		if r.Checked() {
			args = r.appendChecks(args, positions)
		}
		calls[i] = removeCall{positions, pipe.Do(ctx, args...)}
	}
	return calls
}

// appendChecks adds the arguments of the act's script.
func (r Removal) appendChecks(args []any, positions []int) []any {
	args = append(args, r.Type, r.NoTTL, int64(r.Idle.Seconds()), r.LargerThan)
	switch {
	case r.Dumps == nil:
		return append(args, "")
	case r.Act != Delete:
		for _, p := range positions {
			args = append(args, &r.Dumps[p].Expiry)
		}
		return args
	}
	forms := make([]byte, len(positions))
	args = append(slices.Grow(args, 2*len(positions)+1), forms)
	for i, p := range positions {
		form, fingerprint := r.Dumps[p].fingerprint()
		forms[i] = form
		args = append(args, &r.Dumps[p].Expiry, fingerprint)
	}
	return args
}

// groups splits the positions of some names into as few commands as can hold them: one, or one for each slot.
func groups(names []string, bySlot bool) [][]int {
	n := len(names)
	positions := make([]int, n)
	for p, name := range names {
		positions[p] = p
		if bySlot {
			positions[p] += n * slotOf(name) // so that they sort by slot
		}
	}
	slices.Sort(positions)
	var groups [][]int
	for start, end := 0, 0; start < n; start = end {
		for slot := positions[start] / n; end < n && positions[end]/n == slot; end++ {
			positions[end] %= n
		}
		groups = append(groups, positions[start:end])
	}
	return groups
}

// Fate is what a checked removal did with a key.
type Fate int

// The fates, as conditions.lua numbers them.
const (
	Done Fate = iota
	Missing
	Ineligible
	Changed
	UnknownIdle
)

// Removed is the server's account of a removal.
type Removed struct {
	Deleted int
	Fates   []Fate // one for each name of a checked removal
	// Resent is set if the call was routed through a cluster, and so would have been sent again had its reply been lost.
	Resent bool
	// Denied is set, along with an error, when it is certain that nothing was deleted.
	Denied bool
}

// A removeCall is one command of a removal, on the names at these positions.
type removeCall struct {
	positions []int
	cmd       *redis.Cmd
}

// read adds the replies to removed. Names whose slot was moving are returned, each in a group of its own.
func (r Removal) read(calls []removeCall, removed *Removed) (moved [][]int, err error) {
	for _, call := range calls {
		if redirected(call.cmd.Err()) {
			for _, p := range call.positions {
				moved = append(moved, []int{p})
			}
			continue
		}
		if !r.Checked() {
			n, err := call.cmd.Int()
			if err != nil {
				return nil, err
			}
			removed.Deleted += n
			continue
		}
		fates, err := call.cmd.Int64Slice()
		if err != nil {
			return nil, err
		}
		if removed.Fates == nil {
			removed.Fates = make([]Fate, len(r.Names))
		}
		for i, fate := range fates {
			removed.Fates[call.positions[i]] = Fate(fate)
			if Fate(fate) == Done {
				removed.Deleted++
			}
		}
	}
	return moved, nil
}

// finish reads the replies to a removal, and follows the names that have moved to their new node.
func (c *Client) finish(ctx context.Context, r Removal, calls []removeCall) (Removed, error) {
	removed := Removed{Denied: len(calls) > 0 && !slices.ContainsFunc(calls, func(call removeCall) bool { return refusal(call.cmd.Err()) != "NOPERM" })}
	for _, call := range calls {
		c.noticeSlots(call.cmd.Err())
	}
	moved, err := r.read(calls, &removed)
	if err != nil || len(moved) == 0 {
		return removed, err
	}
	pipe := c.redis.Pipeline()
	calls, removed.Resent = r.queue(ctx, pipe, moved), c.cluster()
	if _, err := pipe.Exec(ctx); err != nil {
		return removed, err
	}
	_, err = r.read(calls, &removed)
	return removed, err
}

func (c *Client) remove(ctx context.Context, pipe redis.Pipeliner, r Removal) (Removed, error) {
	calls := r.queue(ctx, pipe, groups(r.Names, c.Sharded() && r.Key == ""))
	_, _ = pipe.Exec(ctx) // each command holds its own error
	return c.finish(ctx, r, calls)
}

// Remove carries out a removal, wherever its keys are.
func (c *Client) Remove(ctx context.Context, r Removal) (Removed, error) {
	removed, err := c.remove(ctx, c.redis.Pipeline(), r)
	removed.Resent = c.cluster()
	return removed, err
}

// Remove carries out a removal of keys that were found on this node, and never sends it twice. It may be called during a Walk.
func (n *Node) Remove(ctx context.Context, r Removal) (Removed, error) {
	return n.client.remove(ctx, n.conn.Pipeline(), r)
}

// Fates carries out a checked removal of any number of keys, in short calls, and returns each key's fate.
func (c *Client) Fates(ctx context.Context, r Removal) ([]Fate, error) {
	fates := make([]Fate, 0, len(r.Names))
	for from := 0; from < len(r.Names); from += scriptKeys {
		some, to := r, min(from+scriptKeys, len(r.Names))
		some.Names = r.Names[from:to]
		if r.Dumps != nil {
			some.Dumps = r.Dumps[from:to]
		}
		removed, err := c.Remove(ctx, some)
		if err != nil {
			return nil, err
		}
		fates = append(fates, removed.Fates...)
	}
	return fates, nil
}
