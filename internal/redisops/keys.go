package redisops

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"slices"

	"github.com/redis/go-redis/v9"
)

// pipelineLength is how many small commands hold the server for about callTime.
const pipelineLength = 1000

// each sends one command for each item, in short pipelines, and returns the commands with their replies.
func each[T any, C redis.Cmder](ctx context.Context, c *Client, items []T, send func(redis.Pipeliner, T) C, tolerated ...string) ([]C, error) {
	cmds := make([]C, 0, len(items))
	for group := range slices.Chunk(items, pipelineLength) {
		pipe, sent := c.redis.Pipeline(), len(cmds)
		for _, item := range group {
			cmds = append(cmds, send(pipe, item))
		}
		_, _ = pipe.Exec(ctx) // each command holds its own error
		if err := firstError(cmds[sent:], tolerated...); err != nil {
			c.noticeSlots(err)
			return nil, err
		}
	}
	return cmds, nil
}

// numbers is each for a command that takes a key and answers with a number. A nil reply is 0.
func (c *Client) numbers(ctx context.Context, keys []string, send func(redis.Pipeliner, context.Context, string) *redis.IntCmd) ([]int64, error) {
	cmds, err := each(ctx, c, keys, func(p redis.Pipeliner, key string) *redis.IntCmd { return send(p, ctx, key) })
	return values(cmds, (*redis.IntCmd).Val), err
}

func values[C, V any](cmds []C, value func(C) V) []V {
	list := make([]V, len(cmds))
	for i, cmd := range cmds {
		list[i] = value(cmd)
	}
	return list
}

// What Expiries returns in place of a time.
const (
	NoExpiry = -1
	noKey    = -2
)

// Expiries returns when each key expires, in milliseconds since 1970.
func (c *Client) Expiries(ctx context.Context, keys []string) ([]int64, error) {
	return c.numbers(ctx, keys, func(p redis.Pipeliner, ctx context.Context, key string) *redis.IntCmd {
		cmd := redis.NewIntCmd(ctx, "PEXPIRETIME", key)
		_ = p.Process(ctx, cmd)
		return cmd
	})
}

// Exist reports which of the keys exist.
func (c *Client) Exist(ctx context.Context, keys []string) ([]bool, error) {
	counts, err := c.numbers(ctx, keys, func(p redis.Pipeliner, ctx context.Context, key string) *redis.IntCmd { return p.Exists(ctx, key) })
	return values(counts, func(n int64) bool { return n > 0 }), err
}

// Fields returns one field of each hash, and "" where the field, or a hash, is missing.
func (c *Client) Fields(ctx context.Context, keys []string, field string) ([]string, error) {
	cmds, err := each(ctx, c, keys, func(p redis.Pipeliner, key string) *redis.StringCmd { return p.HGet(ctx, key, field) }, "WRONGTYPE")
	return values(cmds, (*redis.StringCmd).Val), err
}

// Dump is all that is needed to bring a key back.
type Dump struct {
	Value  string
	Expiry int64 // as from Expiries

	isText bool // dumpOfText wrote it
}

// Missing reports whether there was no key to dump.
func (d Dump) Missing() bool { return d.Value == "" || d.Expiry == noKey }

// fingerprint is what a key is compared with before it is deleted. SHA-1 is the one hash that Lua in Redis has.
func (d Dump) fingerprint() (form byte, fingerprint string) {
	if d.isText {
		return 't', d.text()
	}
	sum := sha1.Sum([]byte(d.Value))
	return 'd', hex.EncodeToString(sum[:])
}

// Dump serialises keys. The caller has used Sizes to keep the call short.
func (c *Client) Dump(ctx context.Context, keys []string) ([]Dump, error) {
	cmds, err := each(ctx, c, keys, func(p redis.Pipeliner, key string) *redis.StringCmd { return p.Dump(ctx, key) })
	if err != nil {
		return nil, err
	}
	expiries, err := c.Expiries(ctx, keys)
	dumps := make([]Dump, len(expiries))
	for i, expiry := range expiries {
		dumps[i] = Dump{Value: cmds[i].Val(), Expiry: expiry}
	}
	return dumps, err
}

// Saved is a key and its dump.
type Saved struct {
	Key string
	Dump
}

// Restoration is what became of a saved key.
type Restoration int

// The outcomes of Restore.
const (
	Restored Restoration = iota
	Occupied             // a key of that name exists, and was left as it is
	Rejected             // the server cannot read the dump, as when it is older than the one that made it
)

// Restore brings keys back with their original expiry times, and never overwrites one.
func (c *Client) Restore(ctx context.Context, saved []Saved) ([]Restoration, error) {
	cmds, err := each(ctx, c, saved, func(p redis.Pipeliner, s Saved) *redis.Cmd {
		return p.Do(ctx, "RESTORE", s.Key, max(s.Expiry, 0), s.Value, "ABSTTL")
	}, "BUSYKEY", "ERR")
	outcomes := make([]Restoration, len(cmds))
	for i, cmd := range cmds {
		switch fault := cmd.Err(); {
		case fault == nil:
		case refusal(fault) == "BUSYKEY":
			outcomes[i] = Occupied
		case redis.HasErrorPrefix(fault, "DUMP payload") || redis.HasErrorPrefix(fault, "Bad data format"):
			outcomes[i] = Rejected
		default:
			return nil, fault
		}
	}
	return outcomes, err
}

// Types returns the type of each key, and "none" for one that is missing.
func (c *Client) Types(ctx context.Context, keys []string) ([]string, error) {
	cmds, err := each(ctx, c, keys, func(p redis.Pipeliner, key string) *redis.StatusCmd { return p.Type(ctx, key) })
	return values(cmds, (*redis.StatusCmd).Val), err
}

// Present reports which of the names a scan would still find: keys, or the members of the scan's key.
func (c *Client) Present(ctx context.Context, s Scan, names []string) ([]bool, error) {
	if s.Key == "" {
		return c.Exist(ctx, names)
	}
	cmds, err := each(ctx, c, names, func(p redis.Pipeliner, name string) *redis.Cmd {
		return p.Do(ctx, collections[s.Type].has, s.Key, name)
	})
	return values(cmds, func(cmd *redis.Cmd) bool { return cmd.Err() == nil && cmd.Val() != int64(0) }), err
}
