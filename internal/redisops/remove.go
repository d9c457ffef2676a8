package redisops

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Removal is some keys to delete or, when the scan is of one key, some of its members. It is safe to repeat.
type Removal struct {
	Scan
	NoTTL bool
	Names []string
	Dumps []Dump // if set, a key goes only while it still equals its dump
}

// Checked reports whether keys are tested as they are deleted, which takes Lua.
func (r Removal) Checked() bool { return r.Key == "" && (r.Type != "" || r.NoTTL || r.Dumps != nil) }

// Most is how many names the server can remove in this way in about a millisecond.
func (r Removal) Most() int {
	if r.Checked() {
		return 250
	}
	return 1000
}

// Fate is what a checked removal did with a key.
type Fate int

// The fates, as unlink_if.lua numbers them.
const (
	Deleted Fate = iota
	Missing
	Ineligible
	Changed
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

// queue adds a command for each group of names.
func (r Removal) queue(ctx context.Context, pipe redis.Pipeliner, groups [][]int) []removeCall {
	calls := make([]removeCall, len(groups))
	for i, positions := range groups {
		args := make([]any, 0, len(positions)+2)
		switch {
		case r.Checked():
			args = append(args, "EVAL", unlinkIfScript, len(positions))
		case r.Key != "":
			args = append(args, collections[r.Type].remove, r.Key)
		default:
			args = append(args, "UNLINK")
		}
		for _, p := range positions {
			args = append(args, &r.Names[p]) // a pointer goes into an interface without being copied
		}
		if r.Checked() {
			args = append(args, r.Type, r.NoTTL)
		}
		if r.Dumps != nil {
			for _, p := range positions {
				args = append(args, r.Dumps[p].fingerprint())
			}
		}
		calls[i] = removeCall{positions, pipe.Do(ctx, args...)}
	}
	return calls
}

// groups splits the names' positions into as few commands as the target allows.
func (c *Client) groups(r Removal) [][]int {
	n, bySlot := len(r.Names), c.Sharded() && r.Key == ""
	positions := make([]int, n)
	for p, name := range r.Names {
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
			if Fate(fate) == Deleted {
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
	calls := r.queue(ctx, pipe, c.groups(r))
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
