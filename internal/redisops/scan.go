package redisops

import (
	"context"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redis/go-redis/v9"

	"steward/internal/problem"
)

// Cursor is a position in a scan, as opaque text. A scan starts from "" and ends at "0".
type Cursor string

// Done reports whether the scan has come to its end.
func (c Cursor) Done() bool { return c == "0" }

// Scan says what to walk: the keyspace, or the members of one key.
type Scan struct {
	Match string // a glob; empty for all
	Type  string // the type of the keys wanted or, with Key, of that key
	Key   string
}

// Page is one reply of a scan. It may be empty, or far larger than was asked.
type Page struct {
	Names []string
	Next  Cursor
}

// The commands that walk, shrink, measure and ask each type with members.
var collections = map[string]struct{ scan, remove, size, has string }{
	"set":  {"SSCAN", "SREM", "SCARD", "SISMEMBER"},
	"hash": {"HSCAN", "HDEL", "HLEN", "HEXISTS"},
	"zset": {"ZSCAN", "ZREM", "ZCARD", "ZSCORE"},
}

func (s Scan) command(ctx context.Context, from Cursor, count int) *redis.ScanCmd {
	if from == "" {
		from = "0"
	}
	args := []any{"SCAN", string(from), "COUNT", count}
	if s.Key != "" {
		args = []any{collections[s.Type].scan, s.Key, string(from), "COUNT", count}
	} else if s.Type != "" {
		args = append(args, "TYPE", s.Type)
	}
	if s.Match != "" {
		args = append(args, "MATCH", s.Match)
	}
	return redis.NewScanCmd(ctx, nil, args...)
}

func (s Scan) page(cmd *redis.ScanCmd) (Page, error) {
	names, next, err := cmd.Result()
	if s.Key != "" && s.Type != "set" { // each name is followed by its value or score
		for i := range len(names) / 2 {
			names[i] = names[2*i]
		}
		clear(names[len(names)/2:])
		names = names[:len(names)/2]
	}
	return Page{Names: names, Next: Cursor(strconv.FormatUint(next, 10))}, err
}

// Walk calls visit for each page of a scan from a cursor on, with about how many names the server looked at for it.
func (n *Node) Walk(ctx context.Context, s Scan, cursor Cursor, visit func(page Page, examined int) error) error {
	pacer := newPacer(n.roundTrip, s)
	for !cursor.Done() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		count, start := pacer.size, time.Now()
		cmd := s.command(ctx, cursor, count)
		_ = n.scanner.Process(ctx, cmd)
		pacer.observe(time.Since(start))
		page, err := s.page(cmd)
		if err == nil {
			err = visit(page, count)
		}
		if err != nil {
			return err
		}
		cursor = page.Next
	}
	return nil
}

// WalkAhead is Walk for a visit that takes time or makes calls: the scan goes on meanwhile, a few pages ahead.
func (n *Node) WalkAhead(ctx context.Context, s Scan, cursor Cursor, visit func(page Page, examined int) error) error {
	type scanned struct {
		Page
		examined int
	}
	pages := make(chan scanned, 4)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(pages)
		return n.Walk(ctx, s, cursor, func(page Page, examined int) error {
			select {
			case pages <- scanned{page, examined}:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
	group.Go(func() error {
		for page := range pages {
			if err := visit(page.Page, page.examined); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// Collection returns the type and size of a set, hash or sorted set. A missing key is an empty set.
func (c *Client) Collection(ctx context.Context, key string) (kind string, size int64, err error) {
	if kind, err = c.redis.Type(ctx, key).Result(); err != nil || kind == "none" {
		return "set", 0, err
	}
	commands, ok := collections[kind]
	if !ok {
		return "", 0, problem.New(problem.Invalid, "redis.not_collection", key, kind)
	}
	size, err = c.redis.Do(ctx, commands.size, key).Int64()
	return kind, size, err
}
