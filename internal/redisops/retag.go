package redisops

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Retag changes an item's sets, and perhaps its field, on the condition that the item is as it was read.
// On a cluster it can change only the field, since the sets are in other slots.
type Retag struct {
	Key, ID     string
	Field       string // empty: the condition is that Key does not exist
	Was, Now    string // the field's value
	Join, Leave []string
}

// Retag applies each change as a whole. For each it returns whether each of its
// sets changed, those to join first, or nil if its condition no longer held. It asks may before each round trip.
func (c *Client) Retag(ctx context.Context, changes []Retag, may func() error) ([][]bool, error) {
	const scriptsPerTrip = 150
	var results [][]bool
	for group := range slices.Chunk(changes, scriptsPerTrip) {
		if err := may(); err != nil {
			return results, err
		}
		cmds, err := each(ctx, c, group, func(p redis.Pipeliner, r Retag) *redis.Cmd {
			return p.Eval(ctx, retagScript, slices.Concat([]string{r.Key}, r.Join, r.Leave), r.ID, r.Field, r.Was, r.Now, len(r.Join))
		})
		if err != nil {
			return results, err
		}
		for _, cmd := range cmds {
			changed, err := cmd.BoolSlice()
			if err != nil && !errors.Is(err, redis.Nil) {
				return results, err
			}
			results = append(results, changed)
		}
	}
	return results, nil
}
