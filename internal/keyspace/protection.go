// Package keyspace holds what the kinds that scan a Redis share.
package keyspace

import (
	"context"
	"slices"
	"sync"
	"time"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/redisops"
)

// A Keeper returns globs of the keys that a feature relies on and cannot make again.
type Keeper func(ctx context.Context) ([]string, error)

// Protection is the keys that no scan may change. Whatever is set up during a long scan counts within a second.
// A kept key is protected on every target, because two addresses can lead to one Redis.
type Protection struct {
	fixed   []string
	keepers []Keeper

	mu    sync.Mutex
	read  time.Time
	globs []string
	set   *glob.Set
}

// NewProtection covers Steward's own keys, the globs, and whatever the keepers name.
func NewProtection(globs []keyname.Name, keepers []Keeper) *Protection {
	return &Protection{fixed: append(keyname.Convert[string](globs), redisops.OwnPrefix+"*", "asynq:*"), keepers: keepers}
}

// Current returns the same pointer for as long as nothing has changed.
func (p *Protection) Current(ctx context.Context) (*glob.Set, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.read) < time.Second {
		return p.set, nil
	}
	globs := slices.Clone(p.fixed)
	for _, keeper := range p.keepers {
		kept, err := keeper(ctx)
		if err != nil {
			return nil, err
		}
		globs = append(globs, kept...)
	}
	p.read = time.Now()
	if !slices.Equal(globs, p.globs) {
		p.globs, p.set = globs, glob.NewSet(globs...)
	}
	return p.set, nil
}
