package redisops

import (
	"context"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// ErrNoMemoryCommand is from a server that lacks MEMORY USAGE or denies it.
var ErrNoMemoryCommand = errors.New("the server does not tell the sizes of keys")

// Sizes returns how many bytes each key takes, and 0 for one that is missing. Of a key that
// seems to be within bound it measures every element: a sample can miss the one huge field of a hash.
func (c *Client) Sizes(ctx context.Context, keys []string, bound int64) ([]int64, error) {
	const tooSmallToSample, bytesPerTrip = 256, 4 << 20
	sizes, err := c.numbers(ctx, keys, func(p redis.Pipeliner, ctx context.Context, key string) *redis.IntCmd { return p.MemoryUsage(ctx, key) })
	if unsupported(err) {
		return nil, ErrNoMemoryCommand
	}
	if err != nil {
		return nil, err
	}
	var trips [][]int
	var room int64
	for i, size := range sizes {
		if size <= tooSmallToSample || size > bound {
			continue
		}
		if size > room {
			trips = append(trips, nil)
			room = bytesPerTrip
		}
		trips[len(trips)-1] = append(trips[len(trips)-1], i)
		room -= size
	}
	for _, trip := range trips {
		cmds, err := each(ctx, c, trip, func(p redis.Pipeliner, i int) *redis.IntCmd { return p.MemoryUsage(ctx, keys[i], 0) })
		if err != nil {
			return nil, err
		}
		for at, cmd := range cmds {
			sizes[trip[at]] = cmd.Val()
		}
	}
	return sizes, nil
}

// lengthCommands tell how long a value of each type is.
var lengthCommands = map[string]string{"string": "STRLEN", "list": "LLEN", "set": "SCARD", "hash": "HLEN", "zset": "ZCARD", "stream": "XLEN"}

// Typical overheads in memory, for where a size has to be guessed.
const (
	KeyOverhead     = 72
	elementOverhead = 64
)

// GuessSizes stands in for Sizes where that fails with ErrNoMemoryCommand. It goes by each value's length.
func (c *Client) GuessSizes(ctx context.Context, keys []string) ([]int64, error) {
	types, err := c.Types(ctx, keys)
	if err != nil {
		return nil, err
	}
	sizes := make([]int64, len(keys))
	var measurable []int
	for i, kind := range types {
		if kind != "none" {
			sizes[i] = KeyOverhead + int64(len(keys[i]))
		}
		if lengthCommands[kind] != "" {
			measurable = append(measurable, i)
		}
	}
	cmds, err := each(ctx, c, measurable, func(p redis.Pipeliner, i int) *redis.Cmd { return p.Do(ctx, lengthCommands[types[i]], keys[i]) }, "WRONGTYPE")
	for at, cmd := range cmds {
		i := measurable[at]
		length, _ := cmd.Int64() // 0 if the key has just changed its type
		if types[i] != "string" {
			length *= elementOverhead
		}
		sizes[i] += length
	}
	return sizes, err
}

// Memory is how full a server is, in bytes. All of it is zero where INFO is not allowed.
type Memory struct {
	// Used is what counts against the limit.
	Used int64
	// Data is what the keys take at most.
	Data int64
	// Buffers is the part of Data that is for clients, replication and the append-only file.
	Buffers int64
	// Limit is maxmemory; 0 if there is none.
	Limit  int64
	Policy string
}

// Memory reads how full the node is.
func (n *Node) Memory(ctx context.Context) (Memory, error) {
	fields, err := info(ctx, n.conn, "memory")
	number := func(name string) int64 {
		value, _ := strconv.ParseInt(fields[name], 10, 64)
		return value
	}
	used := number("used_memory") - number("mem_not_counted_for_evict")
	buffers := number("mem_clients_normal") + number("mem_total_replication_buffers") + number("mem_aof_buffer") - number("mem_not_counted_for_evict")
	return Memory{Used: used, Data: used - number("used_memory_startup"), Buffers: max(buffers, 0), Limit: number("maxmemory"), Policy: fields["maxmemory_policy"]}, err
}
