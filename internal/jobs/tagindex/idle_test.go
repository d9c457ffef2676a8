//go:build redis8 || valkey

package tagindex_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/jobs/tagindex"
	kit "steward/internal/testkit"
)

func TestARebuildLeavesKeysAsIdleAsTheyWere(t *testing.T) {
	onEachTopology(t, func(t *testing.T, s *kit.Steward, client redis.UniversalClient) {
		ctx := t.Context()
		client.HSet(ctx, "product:p1", "tags", "red, big")
		client.SAdd(ctx, "tag:red", "p1")
		keys := []string{"product:p1", "tag:red"}
		for _, key := range keys {
			kit.OK(t, client.Do(ctx, "RESTORE", key, 0, client.Dump(ctx, key).Val(), "REPLACE", "IDLETIME", 7200).Err())
		}
		saved := save(t, s, products)
		s.Do(tagindex.Kind, tagindex.Params{Index: saved.ID, DryRun: true})
		s.Do(tagindex.Kind, tagindex.Params{Index: saved.ID})
		kit.Must(s.Indexes.RefreshItem(ctx, kit.Admin, saved.ID, "p1"))(t)
		for _, key := range keys {
			kit.Equal(t, key+" is still idle", kit.Must(client.ObjectIdleTime(ctx, key).Result())(t) > time.Hour, true)
		}
	})
}
