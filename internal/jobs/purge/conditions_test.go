package purge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"steward/internal/jobs/purge"
	"steward/internal/redisops"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestChoosingByIdleTime(t *testing.T) {
	s, r := start(t)
	for _, backup := range []bool{false, true} {
		r.Run("FLUSHALL")
		r.Populate("old", 600)
		r.Populate("used", 50)
		r.Run("HSET", "old:hash", "a", 1)
		r.Age(48*time.Hour, kit.Keys(t, r, "old:*")...)
		r.Age(time.Hour, kit.Keys(t, r, "used:*")...)
		params := purge.Params{Patterns: names{"old:*", "used:*"}, Idle: "1d", Backup: backup}

		kit.Equal(t, "the preview's count", kit.Must(s.Purge.Preview(t.Context(), params))(t).Count, 601)
		dry := params
		dry.DryRun = true
		kit.Equal(t, "a dry run's count", result(t, s.Do(purge.Name, dry)).Matched, 601)
		kit.Equal(t, "the result, since neither has made a key look used", result(t, s.Do(purge.Name, params)), all(601))
		kit.Equal(t, "keys left", r.Run("DBSIZE"), "50")
		kit.Equal(t, "they are as idle as before", r.ObjectIdleTime(t.Context(), "used:1").Val() >= time.Hour, true)
	}
}

func TestIdleTimeAndSizeAreCheckedAgainAsTheKeyGoes(t *testing.T) {
	s, r := start(t)
	for _, key := range []string{"k:goes", "k:read", "k:shrunk"} {
		r.Run("SET", key, strings.Repeat("x", 5000))
		r.Age(48*time.Hour, key)
	}
	r.Run("SET", "k:small", "x")
	r.Age(48*time.Hour, "k:small")
	reached := s.AtCheckpoint(1, func(store.Run) error {
		r.Run("GET", "k:read")
		r.Run("SET", "k:shrunk", "x")
		r.Age(48*time.Hour, "k:shrunk")
		return nil
	})
	run := s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Idle: "1d", LargerThan: "4kB"})
	kit.Equal(t, "reached()", reached(), true)
	kit.Equal(t, "the report", s.Reported(run), []string{"k:goes"})
	kit.Equal(t, "keys left", kit.Keys(t, r, "*"), []string{"k:read", "k:shrunk", "k:small"})
}

func TestAKeyStaysWhereItsIdleTimeCannotBeTrusted(t *testing.T) {
	t.Parallel()
	for doubt, server := range map[redisops.IdleDoubt]func(*kit.Redis) *kit.Redis{
		redisops.UnderLFU: func(r *kit.Redis) *kit.Redis {
			r.Run("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
			return r
		},
		redisops.AfterFailover: func(r *kit.Redis) *kit.Redis {
			promoted := r.StartReplica()
			promoted.Run("REPLICAOF", "NO", "ONE")
			promoted.Age(48*time.Hour, "k:0", "k:1") // a replica hears of no read
			return promoted
		},
	} {
		r := kit.StartRedis(t)
		r.Populate("k", 2)
		r.Age(48*time.Hour, "k:0", "k:1")
		r = server(r)
		s, params := kit.New(t, r.URL), purge.Params{Patterns: names{"k:*"}, Idle: "1d"}
		kit.Equal(t, "in the preview", kit.Must(s.Purge.Preview(t.Context(), params))(t).UnknownIdle, 2)
		kit.Equal(t, "the result", result(t, s.Do(purge.Name, params)), purge.Result{UnknownIdle: 2, IdleDoubt: doubt})
		kit.Equal(t, "keys left", r.Run("DBSIZE"), "2")
	}
}

// Before Redis 8, every key that holds 77 has the same object, and with it one idle time.
func TestANumberThatWasJustSetIsNotIdle(t *testing.T) {
	s, r := start(t)
	r.Run("SET", "other", 77)
	r.Age(48*time.Hour, "other")
	r.Run("SET", "counter:1", 77)
	kit.Equal(t, "deleted", result(t, s.Do(purge.Name, purge.Params{Patterns: names{"counter:*"}, Idle: "1d"})).Deleted, 0)
	kit.Equal(t, "the counter", r.Run("GET", "counter:1"), "77")
}

func TestAnyStringComesBackAsItWas(t *testing.T) {
	s, r := start(t)
	value := rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 0, 70), rapid.SliceOfN(rapid.Byte(), 1020, 1030), rapid.Map(rapid.Int(), func(n int) []byte { return fmt.Append(nil, n) }))
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(value, 1, 5).Draw(t, "values")
		expiry := time.Now().Add(time.Hour).UnixMilli()
		r.Run("FLUSHALL")
		for i, v := range values {
			r.Run("SET", fmt.Sprint("k:", i), v, "PXAT", expiry)
		}
		run := s.Do(purge.Name, purge.Params{Patterns: names{"k:*"}, Backup: true})
		kit.Equal(t, "keys left", r.Run("DBSIZE"), "0")
		s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})
		for i, v := range values {
			kit.Equal(t, "the value", r.Run("GET", fmt.Sprint("k:", i)), string(v))
			kit.Equal(t, "the expiry", r.Run("PEXPIRETIME", fmt.Sprint("k:", i)), fmt.Sprint(expiry))
		}
	})
}
