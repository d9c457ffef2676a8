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

// Claim releases the batch whose id is done, and returns the one that is held after that: an
// earlier one that nobody released, or else up to count new items under the id next, or none.
func (c *Client) Claim(ctx context.Context, l Lists, done, next string, count int) (Batch, error) {
	held := OwnPrefix + "inbox:" + l.Inbox
	if c.Sharded() {
		held += ":{" + HashTag(l.Keys[0]) + "}"
	}
	reply, err := c.redis.Eval(ctx, claimScript, append([]string{held}, l.Keys...), done, next, strings.ToUpper(l.PopFrom), count).StringSlice()
	c.noticeSlots(err)
	if len(reply) == 0 {
		return Batch{}, err
	}
	return Batch{ID: reply[0], List: reply[1], Items: reply[2:]}, err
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
