//go:build valkey

package runner_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	kit "steward/internal/testkit"
)

func TestEveryKindUsesTheDatabaseOfAClustersAddress(t *testing.T) {
	t.Parallel()
	c := kit.StartCluster(t, "--cluster-databases", "16")
	third := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{c.Masters[0].Addr}, Protocol: 2, NewClient: func(o *redis.Options) *redis.Client {
		o.DB = 3
		return redis.NewClient(o)
	}})
	defer third.Close()
	kit.Fill(t, c.Client, "tmp", 100)
	untouched := kit.Keys(t, c.Client, "*")
	useEverything(t, kit.New(t, c.URL+"/3"), third)
	kit.Equal(t, "the keys of database 0", kit.Keys(t, c.Client, "*"), untouched)
}
