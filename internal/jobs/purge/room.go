package purge

import (
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"steward/internal/message"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
)

// An undo must not fill a server to its memory limit: Redis would evict other keys, or refuse the application's writes.

// inMemory scales a saved size. It adds a share for the server's tables, which no key's own size includes.
func inMemory(f sweep.Footprint, saved int64) int64 {
	const withTables = 1.15
	scale := 1.0
	if f.Saved > 0 {
		scale = float64(f.Memory) / float64(f.Saved)
	}
	return int64(withTables * scale * float64(saved))
}

const (
	// worstGrowth is how many times its dump a value can take. Dumps are compressed.
	worstGrowth = 100
	// spareRoom is left for the buffers of the server's clients.
	spareRoom = 1 << 20
)

// worstSize is the most that restoring a key can take, with its dump in the server's buffers.
func worstSize(s redisops.Saved) int64 {
	dump := int64(len(s.Value))
	return sweep.SavedSize(s) + dump + min(worstGrowth*dump, sweep.MaxBackupKey)
}

// limitedNode is a master with a memory limit.
type limitedNode struct {
	*redisops.Node
	redisops.Memory
}

func (n limitedNode) room() int64 { return n.Limit - n.Used - spareRoom }

func (w *undoing) limitedNodes(ctx context.Context) ([]limitedNode, error) {
	var limited []limitedNode
	for _, node := range w.nodes {
		memory, err := node.Memory(ctx)
		if err != nil {
			return nil, err
		}
		if memory.Limit > 0 {
			limited = append(limited, limitedNode{node, memory})
		}
	}
	return limited, nil
}

// checkRoom halts the undo unless every master has room for its share of what is left to restore.
func (w *undoing) checkRoom(ctx context.Context) error {
	limited, err := w.limitedNodes(ctx)
	if err != nil {
		return err
	}
	everything := inMemory(w.footprint, w.footprint.Saved) + 3*sweep.MaxBackupKey
	if !slices.ContainsFunc(limited, func(n limitedNode) bool { return w.footprint.Saved == 0 || n.room() < everything }) {
		return nil
	}
	needs, err := w.needs(ctx, limited)
	if err != nil {
		return err
	}
	for i, node := range limited {
		if needs[i] > 0 && needs[i] > node.room() {
			return lackOfRoom(node, needs[i])
		}
	}
	return nil
}

// needs returns how much memory the keys that are left to restore would take on each node.
func (w *undoing) needs(ctx context.Context, nodes []limitedNode) ([]int64, error) {
	sizes, worst := make([]int64, len(nodes)), make([]int64, len(nodes))
	now := time.Now().UnixMilli()
	for stored, err := range w.store.ChunksBefore(ctx, w.backup, w.state.Below) {
		if err != nil {
			return nil, err
		}
		saved, err := sweep.ReadSaved(stored.Data)
		if err != nil {
			return nil, err
		}
		exist, err := w.client.Exist(ctx, keysOf(saved))
		if err != nil {
			return nil, err
		}
		for i, s := range saved {
			at := slices.IndexFunc(nodes, func(n limitedNode) bool { return n.Holds(s.Key) })
			if at < 0 || exist[i] || s.Expiry > 0 && s.Expiry <= now {
				continue
			}
			sizes[at] += sweep.SavedSize(s)
			worst[at] = max(worst[at], worstSize(s))
		}
	}
	for i := range sizes {
		sizes[i] = inMemory(w.footprint, sizes[i]) + worst[i]
	}
	return sizes, nil
}

// nextCall returns how many of the keys can be sent at once, such that they fit even if each takes its worst size.
func (w *undoing) nextCall(ctx context.Context, saved []redisops.Saved) (int, error) {
	n := sweep.Fitting(saved, sweep.CallBytes, func(s redisops.Saved) int64 { return int64(len(s.Value)) + 500 })
	limited, err := w.limitedNodes(ctx)
	if err != nil {
		return 0, err
	}
	for _, node := range limited {
		sizeHere := func(s redisops.Saved) int64 {
			if !node.Holds(s.Key) {
				return 0
			}
			return worstSize(s)
		}
		if first := sizeHere(saved[0]); first > 0 && first > node.room() {
			needs, err := w.needs(ctx, []limitedNode{node})
			if err != nil {
				return 0, err
			}
			return 0, lackOfRoom(node, max(needs[0], first))
		}
		n = sweep.Fitting(saved[:n], node.room(), sizeHere)
	}
	return n, nil
}

func lackOfRoom(node limitedNode, need int64) error {
	size := func(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }
	need += 2 * spareRoom // one is kept free, and the other allows for what the server takes meanwhile
	free := node.Limit - node.Used
	server, harm := message.Text("Redis"), message.New("purge.would_evict")
	if node.ID != "" {
		server = message.New("purge.node", node.ID)
	}
	if node.Policy == "noeviction" {
		harm = "purge.would_refuse"
	}
	return &runner.Halt{By: store.ByMemory, Reason: message.New(
		"purge.no_room",
		size(need), server, size(free), size(node.Limit), harm, size(need-free))}
}

func keysOf(saved []redisops.Saved) []string {
	keys := make([]string, len(saved))
	for i, s := range saved {
		keys[i] = s.Key
	}
	return keys
}
