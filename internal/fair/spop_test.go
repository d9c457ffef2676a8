//go:build redis8

package fair_test

import (
	"fmt"
	"testing"

	kit "steward/internal/testkit"
)

// The check that Steward's draws pass must be able to fail, and on Redis 8 plain SPOP fails it.
func TestTheSameCheckRejectsPlainSPOP(t *testing.T) {
	t.Parallel()
	redis := kit.StartRedis(t)
	kit.Contains(t, redis.Run("INFO", "server"), "redis_version:8.")
	const entrants = 100
	members, numbers := make([]string, entrants), map[string]int{}
	for i := range members {
		members[i] = fmt.Sprint("user", i)
		numbers[members[i]] = i
	}
	even := func(int) float64 { return 1.0 / entrants }
	got := tiers(entrants, func(int) (winners []int) {
		redis.Run("DEL", "entrants")
		kit.OK(t, redis.SAdd(t.Context(), "entrants", members).Err())
		for _, winner := range kit.Must(redis.SPopN(t.Context(), "entrants", 10).Result())(t) {
			winners = append(winners, numbers[winner])
		}
		return winners
	}, even, even)
	if got[0] <= tolerable {
		t.Errorf("plain SPOP passed, with chi-square per degree of freedom %.2f", got)
	}
}
