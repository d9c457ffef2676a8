package redisops

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/redis/go-redis/v9"

	"steward/internal/loop"
)

// SmallSet is how many members one call can read or write in about callTime.
const SmallSet = 2000

// wholeSet is how many members SMEMBERS reads in that time. It goes through memory in order, which SSCAN cannot.
const wholeSet = 3 * SmallSet

// Connections is how many calls a long job has under way at once, so that the server has one while the others travel.
const Connections = 3

// NotASet is what SetSizes returns for a key of another type.
const NotASet = -1

// SetSizes returns how many members each set has.
func (c *Client) SetSizes(ctx context.Context, keys ...string) ([]int64, error) {
	cmds, err := each(ctx, c, keys, func(p redis.Pipeliner, key string) *redis.IntCmd { return p.SCard(ctx, key) }, "WRONGTYPE")
	return values(cmds, func(cmd *redis.IntCmd) int64 {
		if cmd.Err() != nil {
			return NotASet
		}
		return cmd.Val()
	}), err
}

// ScanSet returns one page of a set.
func (c *Client) ScanSet(ctx context.Context, key string, from Cursor, count int) (Page, error) {
	scan := Scan{Key: key, Type: "set"}
	cmd := scan.command(ctx, from, count)
	_ = c.redis.Process(ctx, cmd)
	return scan.page(cmd)
}

// ScanSetAmong is ScanSet for the members that one of a few other sets has too. The rest never leave the
// server, which saves it a fifth of its work. It reports false, having done nothing, where no script can do that.
func (c *Client) ScanSetAmong(ctx context.Context, key string, others []string, from Cursor, count int) (Page, bool, error) {
	const mostOthers = 4
	if c.Sharded() || len(others) > mostOthers {
		return Page{}, false, nil
	}
	reply, err := c.redis.EvalRO(ctx, scanAmongScript, append([]string{key}, others...), cmp.Or(string(from), "0"), count).StringSlice()
	if err != nil {
		c.noticeSlots(err)
		if refusal(err) != "" {
			err = nil
		}
		return Page{}, false, err
	}
	return Page{Names: reply[1:], Next: Cursor(reply[0])}, true, nil
}

// ReadSets passes all members of the sets, whose sizes are known, to visit: a part at a time and perhaps more than once.
func (c *Client) ReadSets(ctx context.Context, keys []string, sizes []int64, visit func(set int, members []string)) error {
	group, ctx := loop.NewRelay(ctx, Connections)
	deliver := func(set int, members []string) { group.Pass(func() { visit(set, members) }) }
	readWhole := func(sets []int) {
		group.Go(func() error {
			cmds, err := each(ctx, c, sets, func(p redis.Pipeliner, set int) *redis.StringSliceCmd { return p.SMembers(ctx, keys[set]) })
			for i, cmd := range cmds {
				deliver(sets[i], cmd.Val())
			}
			return err
		})
	}
	var small []int
	var members int64
	for set, size := range sizes {
		if size > wholeSet {
			group.Go(func() (err error) {
				for page := (Page{}); err == nil && !page.Next.Done(); {
					page, err = c.ScanSet(ctx, keys[set], page.Next, SmallSet)
					deliver(set, page.Names)
				}
				return err
			})
		} else if size > 0 {
			small = append(small, set)
			members = members + size + 2
			if members >= SmallSet {
				readWhole(small)
				small, members = nil, 0
			}
		}
	}
	readWhole(small)
	return group.Wait()
}

// Contain reports, for each set, which of the members it has. A key of another type has none.
func (c *Client) Contain(ctx context.Context, keys, members []string) ([][]bool, error) {
	has := make([][]bool, len(keys))
	for some := range slices.Chunk(members, SmallSet) {
		args, done := pointers(some), 0
		for group := range slices.Chunk(keys, SmallSet/len(some)) {
			cmds, err := each(ctx, c, group, func(p redis.Pipeliner, key string) *redis.BoolSliceCmd { return p.SMIsMember(ctx, key, args...) }, "WRONGTYPE")
			if err != nil {
				return nil, err
			}
			for _, cmd := range cmds {
				if cmd.Err() != nil {
					cmd.SetVal(make([]bool, len(some)))
				}
				has[done] = append(has[done], cmd.Val()...)
				done++
			}
		}
	}
	return has, nil
}

func pointers(names []string) []any {
	args := make([]any, len(names))
	for i := range names {
		args[i] = &names[i]
	}
	return args
}

// SetCommand combines whole sets in one call.
type SetCommand string

// The set commands.
const (
	Intersection SetCommand = "SINTER"
	Union        SetCommand = "SUNION"
	Difference   SetCommand = "SDIFF"
)

// Combine runs a set command. It is for small sets on one server.
func (c *Client) Combine(ctx context.Context, command SetCommand, keys []string) ([]string, error) {
	members, err := c.redis.Do(ctx, append([]any{string(command)}, pointers(keys)...)...).StringSlice()
	c.noticeSlots(err)
	return members, err
}

// SetChange is members to add to a set, or to remove from it.
type SetChange struct {
	Key     string
	Members []string
	Remove  bool
}

// Always is the may of a caller that holds no lease.
func Always() error { return nil }

// ChangeSets makes the changes in short calls, and returns how many members each really
// added or removed. It asks may before each round trip, and stops with the error that it gives.
func (c *Client) ChangeSets(ctx context.Context, changes []SetChange, may func() error) ([]int64, error) {
	type call struct {
		change  int
		members []string
	}
	var trips [][]call
	room := 0
	for i, change := range changes {
		for members := range slices.Chunk(change.Members, SmallSet/4) { // a set that is growing also moves its old members
			if room < len(members) {
				trips = append(trips, nil)
				room = SmallSet / 2
			}
			trips[len(trips)-1] = append(trips[len(trips)-1], call{i, members})
			room = room - len(members) - 2
		}
	}
	changed := make([]int64, len(changes))
	for _, trip := range trips {
		if err := may(); err != nil {
			return changed, err
		}
		cmds, err := each(ctx, c, trip, func(p redis.Pipeliner, k call) *redis.IntCmd {
			if changes[k.change].Remove {
				return p.SRem(ctx, changes[k.change].Key, pointers(k.members)...)
			}
			return p.SAdd(ctx, changes[k.change].Key, pointers(k.members)...)
		})
		if err != nil {
			return changed, err
		}
		for i, cmd := range cmds {
			changed[trip[i].change] += cmd.Val()
		}
	}
	return changed, nil
}

// CheckRemovable fails unless members can be taken out of the set. It removes one that no set has.
func (c *Client) CheckRemovable(ctx context.Context, key string) error {
	if err := c.Steadily(ctx, Nodes.Writable); err != nil {
		return err
	}
	return Explain(c.redis.SRem(ctx, key, OwnPrefix+rand.Text()).Err())
}
