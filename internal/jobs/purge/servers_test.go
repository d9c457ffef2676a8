package purge_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"steward/internal/jobs/purge"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestARestartHalfwayLeavesNoKey(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string][]string{"run_id known": {"+@all"}, "only SCAN and UNLINK": {"-@all", "+scan", "+unlink"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := kit.StartRedis(t, append([]string{"--user", "purger", "on", ">pw", "~*"}, rules...)...)
			s := kit.New(t, "redis://purger:pw@"+r.Addr)
			r.Populate("tmp", 20_000)
			r.Populate("keep", 1000)
			reached := s.AtCheckpoint(3, func(store.Run) error {
				r.Run("SAVE")
				r.Restart() // with another hash seed, under which the cursor means nothing
				return nil
			})
			s.Do(purge.Name, matching("tmp:*"))
			kit.Equal(t, "reached()", reached(), true)
			kit.Equal(t, "DBSIZE", r.Run("DBSIZE"), "1000")
		})
	}
}

func TestALostReplyKeepsTheDatabaseTheCursorAndTheCount(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	proxy := kit.StartProxy(t, r.Addr)
	s := kit.New(t, proxy.URL+"/3")
	for _, backup := range []bool{false, true} {
		r.Populate("tmp", 5000)
		r.Run("SWAPDB", 0, 3)
		r.Populate("tmp", 10)
		s.AtCheckpoint(2, func(store.Run) error {
			proxy.LoseReply("UNLINK")
			return nil
		})
		run := s.Do(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Backup: backup})
		kit.Equal(t, "the run", result(t, run), all(5000))
		kit.Equal(t, "the run", len(s.Reported(run)), 5000)
		kit.Equal(t, "the run: attempt", run.Attempt, 2)
		kit.Equal(t, "the run: DBSIZE", r.Run("DBSIZE"), "10")
		kit.Equal(t, "it scanned again", strings.Contains(fmt.Sprint(kit.Must(s.Store.Timeline(t.Context(), run.ID))(t)), "Scanning again"), false)
	}
}

func TestRefusalsByTheServerAreFailuresThatNameTheCause(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t, "--user", "reader", "on", ">pw", "~*", "+@all", "-unlink")
	r.Populate("tmp", 10)
	for url, cause := range map[string]string{"redis://reader:pw@" + r.Addr: "'unlink'", "redis://reader:wrong@" + r.Addr: "WRONGPASS", r.StartReplica().URL: "read-only replica"} {
		s := kit.New(t, url)
		run := s.Try(purge.Name, matching("tmp:*"))
		kit.Equal(t, "the report", s.Reported(run), nil)
		kit.Contains(t, fmt.Sprint(run.State, run.Error), "failed", cause)
	}
	kit.Equal(t, "keys", r.Run("DBSIZE"), "10")
}

func TestAFullServerCanBePurged(t *testing.T) {
	s, r := start(t)
	r.Populate("plain", 1000)
	r.Populate("saved", 1000)
	r.Run("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "noeviction")
	kit.Contains(t, r.Set(t.Context(), "a", 1, 0).Err(), "OOM")
	s.Do(purge.Name, matching("plain:*"))
	s.Do(purge.Name, purge.Params{Patterns: names{"saved:*"}, Backup: true, NoTTL: true})
	kit.Equal(t, "keys", r.Run("DBSIZE"), "0")
}

func TestItWaitsForALaggingReplica(t *testing.T) {
	s, r := start(t)
	r.Populate("tmp", 100_000)
	replica := r.StartReplica()
	r.Run("SET", "other", 1)
	kit.Eventually(t, "it has acknowledged something", func() bool { return !strings.Contains(r.Run("INFO", "replication"), "online,offset=0,") })
	replica.Server.Signal(syscall.SIGSTOP)
	s.Work()
	id := s.Submit(purge.Name, purge.Params{Patterns: names{"tmp:*"}, Rate: 1000}).ID
	kit.Eventually(t, "it waits", func() bool {
		return strings.Contains(fmt.Sprint(kit.Must(s.Store.Timeline(t.Context(), id))(t)), "Waiting for a replica")
	})
	kit.Eventually(t, "it says so", func() bool { return kit.Must(s.Store.Run(t.Context(), id))(t).Status.Has("sweep.replica_behind") })
	waiting := r.Run("DBSIZE")
	replica.Server.Signal(syscall.SIGCONT)
	kit.Eventually(t, "it goes on", func() bool { return r.Run("DBSIZE") != waiting })
}

func TestOnACluster(t *testing.T) {
	t.Parallel()
	c := kit.StartCluster(t)
	s := kit.New(t, c.URL)
	kit.Fill(t, c.Client, "keep", 100)
	keep := kit.Keys(t, c.Client, "*")
	check := func(params purge.Params, interruption func(store.Run) error) store.Run {
		t.Helper()
		kit.Fill(t, c.Client, "tmp", 3000)
		kit.Fill(t, c.Client, "tmp{a}", 1000)
		params.Patterns = names{"tmp*"}
		reached := s.AtCheckpoint(1, interruption)
		run := s.Do(purge.Name, params)
		kit.Equal(t, "reached()", reached(), true)
		kit.Equal(t, "keys", kit.Keys(t, c.Client, "*"), keep)
		return run
	}

	run := check(purge.Params{Backup: true}, func(store.Run) error { return errors.New("the process died") })
	kit.Equal(t, "the result", result(t, run), all(4000))
	kit.Equal(t, "restored", kit.Result[purge.UndoResult](t, s.Do(purge.UndoName, purge.UndoParams{Run: run.ID})).Restored, 4000)

	const slotOfA = 15495 // on the third master
	run = check(purge.Params{}, func(store.Run) error {
		c.MoveSlot(slotOfA, c.Masters[2], c.Masters[0], func() {})
		return nil
	})
	kit.Equal(t, "the result", result(t, run).Deleted, 4000)

	replica := c.StartReplica(1)
	check(purge.Params{}, func(store.Run) error {
		c.FailOver(1, replica)
		return nil
	})

	s.Worker.Saved = nil
	kit.Equal(t, "found after the failover", result(t, s.Do(purge.Name, purge.Params{Patterns: names{"keep:*"}, DryRun: true})).Matched, 100)

	kit.Fill(t, c.Client, "tmp{a}", 1000)
	s.Work()
	var id string
	c.MoveSlot(slotOfA, c.Masters[0], c.Masters[2], func() {
		id = s.Submit(purge.Name, matching("tmp*")).ID
		kit.Eventually(t, "it waits for the slot", func() bool { return kit.Must(s.Store.Run(t.Context(), id))(t).Error.Has("redis.slot_moving") })
	})
	kit.Equal(t, "across a half-moved slot: deleted", result(t, s.Await(id, store.Succeeded)).Deleted, 1000)
	kit.Equal(t, "across a half-moved slot: keys", kit.Keys(t, c.Client, "*"), keep)
}

func TestThroughASentinelFailover(t *testing.T) {
	t.Parallel()
	group := kit.StartSentinel(t)
	s := kit.New(t, group.URL)
	kit.Fill(t, group.Client, "tmp", 10_000)
	kit.Fill(t, group.Client, "keep", 100)
	reached := s.AtCheckpoint(2, func(store.Run) error {
		group.FailOver()
		return nil
	})
	run := s.Do(purge.Name, matching("tmp:*"))
	kit.Equal(t, "reached()", reached(), true)
	kit.Equal(t, "address", run.Address, "sentinel:shop/0")
	kit.Equal(t, "DBSIZE", group.Master.Run("DBSIZE"), "100")
}
