package testkit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Cluster is three masters, and a client for them.
type Cluster struct {
	Client  *redis.ClusterClient
	Masters []*Redis
	URL     string

	tb testing.TB
}

func startNode(tb testing.TB, args ...string) *Redis {
	return StartRedis(tb, append([]string{"--cluster-enabled", "yes", "--cluster-node-timeout", "5000"}, args...)...)
}

// StartCluster starts a cluster, with more arguments for each node.
func StartCluster(tb testing.TB, args ...string) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb}
	for i, slots := range [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}} {
		node := startNode(tb, args...)
		node.Run("CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1])
		node.Run("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		c.meet(node)
		c.Masters = append(c.Masters, node)
	}
	c.awaitAgreement(c.Masters...)
	c.URL, c.Client = c.Masters[0].URL, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{c.Masters[0].Addr}, Protocol: 2, MaxRedirects: 10})
	tb.Cleanup(func() { _ = c.Client.Close() })
	return c
}

func (c *Cluster) meet(node *Redis) {
	for _, other := range c.Masters {
		node.Run("CLUSTER", "MEET", "127.0.0.1", other.Port())
	}
}

func (c *Cluster) awaitAgreement(nodes ...*Redis) {
	for _, node := range nodes {
		Eventually(c.tb, "the cluster is whole", func() bool { return strings.Contains(node.Run("CLUSTER", "INFO"), "cluster_state:ok") })
	}
}

// StartReplica gives a master a replica.
func (c *Cluster) StartReplica(master int) *Redis {
	replica, id := startNode(c.tb), c.Masters[master].Run("CLUSTER", "MYID")
	c.meet(replica)
	Eventually(c.tb, "the replica knows its master", func() bool { return replica.Do(c.tb.Context(), "CLUSTER", "REPLICATE", id).Err() == nil })
	replica.AwaitLink()
	c.awaitAgreement(replica)
	for _, node := range c.Masters {
		Eventually(c.tb, "the masters know the replica", func() bool { return strings.Contains(node.Run("CLUSTER", "NODES"), "slave "+id) })
	}
	return replica
}

// FailOver makes a master's replica take its place, and returns the old master.
func (c *Cluster) FailOver(master int, replica *Redis) *Redis {
	old := c.Masters[master]
	replica.AwaitLink()
	var asked time.Time
	Eventually(c.tb, "the replica is master", func() bool {
		if time.Since(asked) > 3*time.Second { // the other masters do not always vote
			asked = time.Now()
			replica.Do(c.tb.Context(), "CLUSTER", "FAILOVER")
		}
		return strings.HasPrefix(replica.Run("ROLE"), "[master") && strings.HasPrefix(old.Run("ROLE"), "[slave")
	})
	c.Masters[master] = replica
	return old
}

// MoveSlot reshards one slot. It calls halfway when half of the slot's keys have moved.
func (c *Cluster) MoveSlot(slot int, from, to *Redis, halfway func()) {
	toID := to.Run("CLUSTER", "MYID")
	to.Run("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Run("CLUSTER", "MYID"))
	from.Run("CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	for _, share := range []int{2, 1} {
		keys := Must(from.ClusterGetKeysInSlot(c.tb.Context(), slot, 1<<20).Result())(c.tb)
		args := []any{"MIGRATE", "127.0.0.1", to.Port(), "", 0, 60_000, "KEYS"}
		for _, key := range keys[:len(keys)/share] {
			args = append(args, key)
		}
		if len(keys)/share > 0 {
			from.Run(args...)
		}
		if share == 2 {
			halfway()
		}
	}
	for _, node := range append([]*Redis{to}, c.Masters...) {
		node.Run("CLUSTER", "SETSLOT", slot, "NODE", toID)
	}
}

// Sentinel watches a master and its replica.
type Sentinel struct {
	Master, Replica *Redis
	Client          *redis.Client // follows the master
	URL             string

	sentinel *Redis
}

// StartSentinel starts all three.
func StartSentinel(tb testing.TB) *Sentinel {
	tb.Helper()
	s := &Sentinel{Master: StartRedis(tb)}
	s.Replica = s.Master.StartReplica()
	s.sentinel = startServer(tb, fmt.Sprintf("sentinel monitor shop 127.0.0.1 %s 1\nsentinel failover-timeout shop 20000\n", s.Master.Port()), "--sentinel")
	s.sentinel.Run("SENTINEL", "DEBUG", "info-period", 200, "publish-period", 200)
	Eventually(tb, "the sentinel has heard from the master", func() bool { return !strings.Contains(s.sentinel.Run("SENTINEL", "MASTER", "shop"), "runid  ") })
	s.URL = s.sentinel.URL + "?master_name=shop"
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "shop", SentinelAddrs: []string{s.sentinel.Addr}, Protocol: 2})
	tb.Cleanup(func() { _ = s.Client.Close() })
	return s
}

// Watch makes the sentinel take a server for the master, without telling its clients.
func (s *Sentinel) Watch(r *Redis) {
	s.sentinel.Run("SENTINEL", "REMOVE", "shop")
	s.sentinel.Run("SENTINEL", "MONITOR", "shop", "127.0.0.1", r.Port(), 1)
}

// FailOver makes the replica the master, and waits until the old master follows it.
func (s *Sentinel) FailOver() {
	tb := s.sentinel.tb
	s.Master.AwaitReplicated()
	Eventually(tb, "the failover starts", func() bool { return s.sentinel.Do(tb.Context(), "SENTINEL", "FAILOVER", "shop").Err() == nil })
	Eventually(tb, "the failover ends", func() bool {
		return strings.Contains(s.sentinel.Run("SENTINEL", "MASTER", "shop"), "port "+s.Replica.Port()+" ") && strings.HasPrefix(s.Master.Run("ROLE"), "[slave")
	})
	s.Master, s.Replica = s.Replica, s.Master
	s.Replica.AwaitLink()
}
