//go:build redis8 || valkey

package trim_test

import (
	"testing"
	"time"

	"steward/internal/jobs/trim"
	"steward/internal/keyname"
	kit "steward/internal/testkit"
)

func TestLookingLeavesAKeyAsIdleAsItWas(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, r.URL)
	r.Run("RPUSH", "feed", 1, 2, 3)
	r.Age(2*time.Hour, "feed")
	params := trim.Params{Patterns: []keyname.Name{"feed"}, Keep: new(int64(5)), Newest: "right"}
	kit.Must(s.Trim.Preview(t.Context(), params))(t)
	s.Do(trim.Name, params)
	kit.Equal(t, "it is still idle", kit.Must(r.ObjectIdleTime(t.Context(), "feed").Result())(t) > time.Hour, true)
}
