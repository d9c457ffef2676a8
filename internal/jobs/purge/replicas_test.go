package purge_test

import (
	"syscall"
	"testing"

	"steward/internal/jobs/purge"
	"steward/internal/message"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func onReplicas() purge.Params { return purge.Params{Patterns: names{"tmp:*"}, ScanReplicas: true} }

func scans(r *kit.Redis) float64 { return r.Stat("cmdstat_scan") }

func TestAReplicaIsScannedAndTheMasterOnlyDeletes(t *testing.T) {
	s, r := start(t)
	replica := r.StartReplica()
	r.Populate("keep", 1000)
	kit.Fill(t, r, "tmp", 5000)
	kit.Equal(t, "the result", result(t, s.Do(purge.Name, onReplicas())), all(5000))
	kit.Equal(t, "scans of the master", scans(r), 0)
	kit.Equal(t, "the replica was scanned", scans(replica) > 0, true)
	kit.Equal(t, "keys left", r.Run("DBSIZE"), "1000")
}

func TestTheMasterIsScannedIfNoReplicaHasCaughtUp(t *testing.T) {
	s, r := start(t)
	replica := r.StartReplica()
	replica.Server.Signal(syscall.SIGSTOP)
	kit.Fill(t, r, "tmp", 100)
	params := onReplicas()
	params.DryRun = true
	run := s.Do(purge.Name, params)
	replica.Server.Signal(syscall.SIGCONT)
	kit.Equal(t, "found", result(t, run).Matched, 100)
	kit.Contains(t, kit.Must(s.Store.Timeline(t.Context(), run.ID))(t), message.Message("sweep.no_replica").String())
}

func TestNoKeyIsMissedWhateverBecomesOfTheReplica(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(master, replica *kit.Redis){
		"it is emptied and synchronised again": func(master, replica *kit.Redis) {
			replica.Run("REPLICAOF", "NO", "ONE")
			replica.Run("FLUSHALL")
			replica.Run("REPLICAOF", "127.0.0.1", master.Port())
		},
		"it leaves its master": func(_, replica *kit.Redis) {
			replica.Run("REPLICAOF", "NO", "ONE")
			replica.Run("FLUSHALL")
		},
		"it dies": func(_, replica *kit.Redis) { replica.Server.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			s, r := start(t)
			r.Populate("tmp", 60_000)
			r.Populate("keep", 100)
			replica := r.StartReplica()
			reached := s.AtCheckpoint(1, func(store.Run) error {
				fault(r, replica)
				return nil
			})
			kit.Equal(t, "the result", result(t, s.Do(purge.Name, onReplicas())), all(60_000))
			kit.Equal(t, "reached()", reached(), true)
			kit.Equal(t, "keys left", r.Run("DBSIZE"), "100")
		})
	}
}

func TestReplicasAreScannedThroughASentinelFailover(t *testing.T) {
	t.Parallel()
	group := kit.StartSentinel(t)
	s := kit.New(t, group.URL)
	kit.Fill(t, group.Client, "tmp", 30_000)
	kit.Fill(t, group.Client, "keep", 100)
	reached := s.AtCheckpoint(2, func(store.Run) error {
		group.FailOver()
		return nil
	})
	s.Do(purge.Name, onReplicas())
	kit.Equal(t, "reached()", reached(), true)
	kit.Equal(t, "keys left", group.Master.Run("DBSIZE"), "100")
}

func TestAClustersReplicasAreScannedWhereItHasThem(t *testing.T) {
	t.Parallel()
	c := kit.StartCluster(t)
	c.StartReplica(0)
	kit.Fill(t, c.Client, "tmp", 3000)
	kit.Equal(t, "the result", result(t, kit.New(t, c.URL).Do(purge.Name, onReplicas())), all(3000))
	kit.Equal(t, "which masters were scanned", []bool{scans(c.Masters[0]) > 0, scans(c.Masters[1]) > 0}, []bool{false, true})
	kit.Equal(t, "keys left", kit.Keys(t, c.Client, "*"), nil)
}
