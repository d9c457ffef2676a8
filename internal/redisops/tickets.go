package redisops

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// TicketPool is a scratch set of ticket numbers.
type TicketPool struct {
	redis redis.UniversalClient
	key   string
}

// NewTicketPool names a scratch set, on the queue's Redis and never on a target.
func NewTicketPool(scratch redis.UniversalClient, name string) TicketPool {
	return TicketPool{redis: scratch, key: OwnPrefix + "tickets:" + name}
}

// Fill puts in the tickets from first up to, but without, end.
func (p TicketPool) Fill(ctx context.Context, first, end int) error {
	for ; first < end; first += SmallSet {
		tickets := make([]any, min(SmallSet, end-first))
		for i := range tickets {
			tickets[i] = first + i
		}
		pipe := p.redis.Pipeline()
		pipe.SAdd(ctx, p.key, tickets...)
		pipe.Expire(ctx, p.key, time.Hour)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Pop takes out n tickets with SPOP. The caller knows that there are as many.
func (p TicketPool) Pop(ctx context.Context, n int) ([]int, error) {
	members, err := p.redis.SPopN(ctx, p.key, int64(n)).Result()
	if err != nil {
		return nil, err
	}
	if len(members) != n {
		return nil, errors.New("the queue's Redis lost the tickets")
	}
	tickets := make([]int, n)
	for i, member := range members {
		if tickets[i], err = strconv.Atoi(member); err != nil {
			return nil, err
		}
	}
	return tickets, nil
}

// Empty throws away the tickets that are left. If it fails, they expire.
func (p TicketPool) Empty(ctx context.Context) { p.redis.Unlink(ctx, p.key) }
