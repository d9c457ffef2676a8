package redisops

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// OwnPrefix begins every key that Steward itself writes, apart from asynq's.
const OwnPrefix = "steward:"

// Lists are the lists of an inbox, most urgent first. On a cluster they share a hash tag.
type Lists struct {
	Inbox   string // an id, which names the key that holds a claimed batch
	Keys    []string
	PopFrom string // "left" or "right"
}

// Batch is items claimed from one list.
type Batch struct {
	ID    string
	List  string
	Items []string
}

// batchBytes of items end a batch, so that claiming it holds the server for a few milliseconds at most.
const batchBytes = 256 << 10

func (c *Client) heldKey(l Lists) string {
	key := OwnPrefix + "inbox:" + l.Inbox
	if c.Sharded() {
		key += ":{" + HashTag(l.Keys[0]) + "}"
	}
	return key
}

// Claim releases the batch whose id is done, and returns the one that is held after that: an
// earlier one that nobody released, or else up to count new items under the id next, or none.
func (c *Client) Claim(ctx context.Context, l Lists, done, next string, count int) (Batch, error) {
	reply, err := c.redis.Eval(ctx, claimScript, append([]string{c.heldKey(l)}, l.Keys...), done, next, strings.ToUpper(l.PopFrom), count, batchBytes).StringSlice()
	c.noticeSlots(err)
	return readBatch(reply), err
}

func readBatch(held []string) Batch {
	if len(held) <= 2 {
		return Batch{}
	}
	return Batch{ID: held[0], List: held[1], Items: held[2:]}
}

// Held returns the batch that has been claimed and not released, if there is one.
func (c *Client) Held(ctx context.Context, l Lists) (Batch, error) {
	held, err := c.redis.LRange(ctx, c.heldKey(l), 0, -1).Result()
	return readBatch(held), err
}

// GiveBack returns a held batch to the front of its list.
func (c *Client) GiveBack(ctx context.Context, l Lists, b Batch) error {
	push := "RPUSH"
	if l.PopFrom == "left" {
		push = "LPUSH"
	}
	return c.redis.Eval(ctx, giveBackScript, []string{c.heldKey(l), b.List}, b.ID, push).Err()
}

// Peek passes visit, a few at a time and perhaps twice, every item that waits in the lists
// or is held, and takes none. It misses only those whose batch is released meanwhile.
func (c *Client) Peek(ctx context.Context, l Lists, visit func(items []string) error) error {
	for _, list := range l.Keys {
		if err := c.peekList(ctx, list, l.PopFrom, visit); err != nil {
			return err
		}
	}
	held, err := c.Held(ctx, l) // last, since items move here from the lists
	if err != nil {
		return err
	}
	return visit(held.Items)
}

// peekList counts from the end that is pushed to: pops then move no item, and pushes only make some be read again.
func (c *Client) peekList(ctx context.Context, list, popFrom string, visit func(items []string) error) error {
	const largestPage = 1000
	for read, count := int64(0), int64(8); ; {
		first, last := read, read+count-1
		if popFrom == "left" {
			first, last = -last-1, -first-1
		}
		items, err := c.redis.LRange(ctx, list, first, last).Result()
		if err != nil {
			return err
		}
		if err := visit(items); err != nil || int64(len(items)) < count {
			return err
		}
		bytes := 1
		for _, item := range items {
			bytes += len(item)
		}
		read += count
		count = max(min(2*count, count*batchBytes/int64(bytes), largestPage), 1)
	}
}

// AwaitItem reports whether the list has an item within the timeout, and leaves it there.
func (c *Client) AwaitItem(ctx context.Context, list string, timeout time.Duration) (bool, error) {
	err := c.redis.BLMove(ctx, list, list, "RIGHT", "RIGHT", timeout).Err()
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	return err == nil, err
}

// Lengths returns how many items wait in each list.
func (c *Client) Lengths(ctx context.Context, lists []string) ([]int64, error) {
	return c.numbers(ctx, lists, redis.Pipeliner.LLen)
}
