package redisops

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Measure is what a key takes and how it is used. Taking one resets no idle time.
type Measure struct {
	Name string
	// Thorough asks for the type and the idle time too.
	Thorough bool

	Bytes int64 // 0 if the key is gone
	NoTTL bool
	Type  string
	Idle  time.Duration // negative if it is not known
}

// Measure fills in measures of keys that were found on this node. It may be called during a Walk.
func (n *Node) Measure(ctx context.Context, measures []Measure) error {
	const leastAtOnce, mostAtOnce = 20, 400
	atOnce := cmp.Or(n.measuredAtOnce, leastAtOnce)
	for len(measures) > 0 {
		some := measures[:min(atOnce, len(measures))]
		start := time.Now()
		if err := n.measure(ctx, some); err != nil {
			return err
		}
		// A large key takes a hundred times as long as a small one.
		if took := time.Since(start) - n.roundTrip; took > 4*callTime {
			atOnce = max(atOnce/2, leastAtOnce)
		} else if len(some) == atOnce && took < 2*callTime {
			atOnce = min(2*atOnce, mostAtOnce)
		}
		measures = measures[len(some):]
	}
	n.measuredAtOnce = atOnce
	return nil
}

func (n *Node) measure(ctx context.Context, measures []Measure) error {
	const sampledElements = "64" // Redis's own 5 misjudge a key whose elements differ
	type commands struct {
		bytes, expiry, idle, holders *redis.IntCmd
		kind                         *redis.StatusCmd
	}
	pipe, sent := n.reader.Pipeline(), make([]commands, len(measures))
	ask := func(args ...any) *redis.IntCmd {
		cmd := redis.NewIntCmd(ctx, args...)
		_ = pipe.Process(ctx, cmd)
		return cmd
	}
	for i := range measures {
		name := &measures[i].Name
		sent[i] = commands{bytes: ask("MEMORY", "USAGE", name, "SAMPLES", sampledElements), expiry: ask("PEXPIRETIME", name)}
		if measures[i].Thorough {
			sent[i].kind, sent[i].idle, sent[i].holders = pipe.Type(ctx, *name), ask("OBJECT", "IDLETIME", name), ask("OBJECT", "REFCOUNT", name)
		}
	}
	_, _ = pipe.Exec(ctx) // each command holds its own error
	for i, c := range sent {
		if err := firstError([]*redis.IntCmd{c.bytes, c.expiry}, "ASK"); unsupported(err) {
			return ErrNoMemoryCommand
		} else if err != nil {
			return err
		}
		m := &measures[i]
		m.Bytes, m.NoTTL, m.Idle = c.bytes.Val(), c.expiry.Val() == NoExpiry, -1
		if !m.Thorough {
			continue
		}
		m.Type = c.kind.Val()
		if c.idle.Err() == nil && c.holders.Val() == 1 {
			m.Idle = time.Duration(c.idle.Val()) * time.Second
		}
	}
	return nil
}

// Databases returns how many of the server's databases hold keys, and how many of all those keys have an expiry.
func (n *Node) Databases(ctx context.Context) (databases int, expiring int64, err error) {
	fields, err := info(ctx, n.conn, "keyspace")
	for _, line := range fields {
		var keys, expires int64
		if _, err := fmt.Sscanf(line, "keys=%d,expires=%d", &keys, &expires); err == nil {
			databases++
			expiring += expires
		}
	}
	return databases, expiring, err
}
