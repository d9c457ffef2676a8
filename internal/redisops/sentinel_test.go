package redisops_test

import (
	"syscall"
	"testing"

	"steward/internal/redisops"
	kit "steward/internal/testkit"
)

func awaitNodes(t *testing.T, client *redisops.Client) (nodes redisops.Nodes) {
	kit.Eventually(t, "the master is confirmed", func() bool {
		var err error
		nodes, err = client.Nodes(t.Context())
		return err == nil
	})
	nodes.Close()
	return nodes
}

// For a moment after a failover, a sentinel has not heard from the new master. Freezing that one makes the moment last.
func TestTheOldMasterIsRefusedBeforeTheSentinelKnowsTheNewOne(t *testing.T) {
	t.Parallel()
	group := kit.StartSentinel(t)
	client := kit.Must(connect(t, group.URL))(t)
	awaitNodes(t, client) // leaves its connections in the pool
	group.Replica.Server.Signal(syscall.SIGSTOP)
	group.Watch(group.Replica)
	_, err := client.Nodes(t.Context())
	kit.Contains(t, err, "failover is in progress")
}

func TestAFailoverShowsWithoutINFO(t *testing.T) {
	t.Parallel()
	group := kit.StartSentinel(t)
	for _, server := range []*kit.Redis{group.Master, group.Replica} {
		server.Run("ACL", "SETUSER", "blind", "on", ">secret", "+@all", "-info")
	}
	client := kit.Must(connect(t, group.URL+"&username=blind&password=secret"))(t)
	before := awaitNodes(t, client)
	kit.Equal(t, "process", before[0].Process, "")
	kit.Equal(t, "the nodes are the same", before.Identity() == awaitNodes(t, client).Identity(), true)
	group.FailOver()
	kit.Equal(t, "the same nodes after a failover", before.Identity() == awaitNodes(t, client).Identity(), false)
}
