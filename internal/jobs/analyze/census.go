package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

type checkpoint struct {
	keyspace.Progress
	// Again is set during a second scan, which measures every key because the samples of the first were not good enough.
	Again bool `json:"again,omitempty"`
}

type (
	attempt = runner.Attempt[checkpoint, Result]
	step    = runner.Step[checkpoint, Result]
)

// findings are what the scan has gathered. They can be megabytes, so they are in a blob beside the checkpoint.
type findings struct {
	Tree    tree  `json:"tree"`
	Largest []Key `json:"largest"`
	// Bytes is about how many the keys so far take.
	Bytes int64 `json:"bytes"`
	// IdleDoubt is set once a key has been measured whose idle time means nothing.
	IdleDoubt redisops.IdleDoubt `json:"idle_doubt,omitempty"`
}

func findingsOf(runID string) store.Blob { return store.Blob{Owner: runID, Name: "findings"} }

// A census is one attempt's scan.
type census struct {
	*attempt
	*keyspace.Selector
	store  *store.Store
	params Params
	server servers

	// pages is held to read while a page is counted and measured, and to write by whatever needs no page half done.
	pages sync.RWMutex
	mu    sync.Mutex // guards the findings and the checkpoint between the nodes
	findings
	broken                      error
	nextPicture, nextCheckpoint time.Time
}

// servers is what the masters say of themselves.
type servers struct {
	redisops.Memory
	keys, expiring int64
	otherDatabases bool
	idleDoubt      redisops.IdleDoubt
}

func (c *census) load(ctx context.Context) error {
	stored, err := c.store.Chunk(ctx, findingsOf(c.Run.ID), 0)
	if problem.Is(err, problem.NotFound) {
		c.Checkpoint = checkpoint{}
		return nil
	}
	if err != nil {
		return err
	}
	return store.Doc(stored.Data).Decode(&c.findings)
}

// BeginRound implements keyspace.Sweeper.
func (c *census) BeginRound(ctx context.Context, masters redisops.Nodes, _ bool) error {
	c.server = servers{}
	for _, node := range masters {
		if err := c.server.add(ctx, node); err != nil {
			return fmt.Errorf("ask how full the server is: %w", err)
		}
	}
	return nil
}

func (s *servers) add(ctx context.Context, node *redisops.Node) error {
	memory, err := node.Memory(ctx)
	if err != nil {
		return err
	}
	keys, err := node.Keys(ctx)
	if err != nil {
		return err
	}
	databases, expiring, err := node.Databases(ctx)
	if err != nil {
		return err
	}
	doubt, err := node.IdleDoubt(ctx, 0)
	s.Used += memory.Used
	s.Data += memory.Data
	s.Buffers += memory.Buffers
	s.Limit += memory.Limit
	s.Policy = memory.Policy
	s.keys += keys
	s.expiring += expiring
	s.otherDatabases = s.otherDatabases || databases > min(int(keys), 1)
	s.idleDoubt = cmp.Or(s.idleDoubt, doubt)
	return err
}

// Rescan implements keyspace.Sweeper. The counts of one node cannot be told from another's, so all begin again.
func (c *census) Rescan(ctx context.Context, nodes, _ redisops.Nodes) (redisops.Nodes, error) {
	if len(c.Checkpoint.Nodes) > 0 {
		c.Note(ctx, "sweep.rescanning")
	}
	c.findings, c.Checkpoint.Progress = findings{}, keyspace.Progress{}
	return nodes, nil
}

// EndRound implements keyspace.Sweeper.
func (*census) EndRound() error { return nil }

// Sweep implements keyspace.Sweeper.
func (c *census) Sweep(ctx context.Context, node *redisops.Node, at keyspace.Position) error {
	n := nodeCensus{census: c, node: node, at: at}
	return node.WalkAhead(ctx, c.Scan, at.Cursor, func(page redisops.Page, examined int) error {
		if err := n.take(ctx, page, examined); err != nil {
			return err
		}
		return c.between(ctx)
	})
}

// A nodeCensus takes the pages of one node.
type nodeCensus struct {
	*census
	node    *redisops.Node
	at      keyspace.Position
	shape   shape
	repeats keyspace.Repeats

	measures []redisops.Measure
	owners   []*family // of the measures
}

// fewKeys can all be measured in under a second, so a Redis with no more is never sampled.
const fewKeys = 200_000

var noProtection = glob.NewSet()

func (n *nodeCensus) take(ctx context.Context, page redisops.Page, examined int) error {
	names, _ := n.Named(page.Names, noProtection)
	names = slices.DeleteFunc(names, n.repeats.Seen)
	n.pages.RLock()
	defer n.pages.RUnlock()
	n.count(names)
	err := n.node.Measure(context.WithoutCancel(ctx), n.measures)
	if errors.Is(err, redisops.ErrNoMemoryCommand) {
		err = problem.New(problem.Conflict, "analyze.no_sizes")
	}
	n.at.Cursor = page.Next
	n.at.Examined += int64(examined)
	return n.record(err)
}

// count adds names to their families, and lists those that are to be measured.
func (n *nodeCensus) count(names []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.measures, n.owners = n.measures[:0], n.owners[:0]
	for _, name := range names {
		f := n.Tree.familyOf(name, &n.shape)
		if measure, thorough := f.count(n.params.Exact || n.Checkpoint.Again || n.server.keys <= fewKeys); measure {
			n.measures = append(n.measures, redisops.Measure{Name: name, Thorough: thorough})
			n.owners = append(n.owners, f)
		}
	}
}

// record completes a page. If measuring it failed, the findings are ahead of the checkpoint, and are never saved.
func (n *nodeCensus) record(failure error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.broken = cmp.Or(n.broken, failure); n.broken != nil {
		return n.broken
	}
	n.findings.IdleDoubt = cmp.Or(n.findings.IdleDoubt, n.server.idleDoubt)
	if n.node.OnReplica() {
		n.findings.IdleDoubt = redisops.OnReplica
	}
	for i, m := range n.measures {
		if n.findings.IdleDoubt != "" {
			m.Idle = -1
		}
		n.owners[i].record(m)
		n.owners[i].resize(n.Bytes)
		n.rank(m)
	}
	n.Checkpoint.Nodes[n.node.ID] = n.at
	return nil
}

// rank keeps a key if it is among the largest.
func (f *findings) rank(m redisops.Measure) {
	if m.Bytes == 0 || len(f.Largest) == mostLargest && m.Bytes <= f.Largest[mostLargest-1].Bytes {
		return
	}
	at, _ := slices.BinarySearchFunc(f.Largest, m.Bytes, func(k Key, bytes int64) int { return cmp.Compare(bytes, k.Bytes) })
	f.Largest = slices.Insert(f.Largest, at, Key{keyname.Name(m.Name), m.Bytes, m.NoTTL})
	f.Largest = f.Largest[:min(len(f.Largest), mostLargest)]
}

// between does, after a page, whatever has come due: tidying the tree, showing a picture, saving a checkpoint.
func (c *census) between(ctx context.Context) error {
	c.mu.Lock()
	due := c.Tree.crowded || time.Now().After(c.nextPicture)
	c.mu.Unlock()
	if !due {
		return c.Proceed(ctx)
	}
	c.pages.Lock()
	defer c.pages.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Tree.crowded {
		c.Tree.tidy()
	}
	start := time.Now()
	if start.Before(c.nextPicture) {
		return c.broken
	}
	err := c.save(ctx, start.After(c.nextCheckpoint))
	// Each waits in proportion to what it cost.
	took := time.Since(start)
	c.nextPicture = time.Now().Add(max(400*time.Millisecond, 20*took))
	if start.After(c.nextCheckpoint) {
		c.nextCheckpoint = time.Now().Add(max(2*time.Second, 40*took))
	}
	return err
}

// save stores the picture so far, and if asked a checkpoint. A second scan leaves the first one's picture until it has ended.
func (c *census) save(ctx context.Context, withCheckpoint bool) error {
	if c.broken != nil {
		return c.broken
	}
	var s step
	result := c.picture()
	c.Bytes = result.Bytes
	if c.Checkpoint.Again {
		c.Report(0.99*c.Checkpoint.Fraction(), "analyze.measuring_all", message.New("count.keys", result.Keys))
	} else {
		s.Result = &result
		c.Report(0.99*c.Checkpoint.Fraction(), "analyze.so_far", message.New("count.keys", result.Keys))
	}
	if withCheckpoint {
		doc, err := store.NewDoc(&c.findings)
		if err != nil {
			return err
		}
		s.Checkpoint = &c.Checkpoint
		s.Write = func(tx store.Tx) error { return c.store.PutChunk(tx, findingsOf(c.Run.ID), 0, []byte(doc)) }
	}
	return c.Save(ctx, s)
}

func (c *census) picture() Result {
	r := Result{Largest: append([]Key{}, c.Largest...), Used: c.server.Used, Limit: c.server.Limit, Policy: c.server.Policy, IdleDoubt: c.findings.IdleDoubt}
	r.setGroups(c.Tree.groups())
	r.Unaccounted = max(c.server.Data-r.Bytes, 0)
	return r
}

// inDoubt reports whether a finished scan's samples may be more than 5% off for a family with 1% of the memory:
// its sizes vary too much, or the server holds far more than all the samples account for.
func (c *census) inDoubt(r Result) bool {
	if !r.Estimated {
		return false
	}
	for f := range c.Tree.Root.families() {
		if 100*f.bytes() >= r.Bytes && f.doubt() > 0.02 {
			return true
		}
	}
	const perKey, perExpiry, scriptsAndStatistics = 16, 48, 4 << 20 // what the server's own tables can take
	s := c.server
	hidden := s.Data - s.Buffers - r.Bytes - perKey*s.keys - perExpiry*s.expiring - scriptsAndStatistics
	return len(c.params.Patterns) == 0 && !s.otherDatabases && 20*hidden > s.Data
}
