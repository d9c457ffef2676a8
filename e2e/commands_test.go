package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

var programs kit.Programs

func TestMain(m *testing.M) { kit.WithPrograms(m, &programs) }

func install(t *testing.T, flags ...string) (*kit.Installation, *kit.Redis) {
	t.Parallel()
	r := kit.StartRedis(t)
	return kit.Install(t, programs, append(flags, "--target", r.URL)...), r
}

func decode[R any](t *testing.T, text []byte) (value R) {
	t.Helper()
	kit.OK(t, json.Unmarshal(text, &value))
	return value
}

func latest(t *testing.T, in *kit.Installation) runner.View {
	return decode[[]runner.View](t, []byte(in.Do(in.Scheduler, "runs", "--json")))[0]
}

func TestExitStatusesAndMessages(t *testing.T) {
	in, r := install(t)
	r.Populate("k", 3)
	list := func(text string) string {
		path := filepath.Join(t.TempDir(), "list.csv")
		kit.OK(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	for _, c := range []struct {
		args, input string
		status      int
		says        string
	}{
		{"purge k:*", "", 1, "give --yes"},
		{"purge k:*", "n\n", 1, "Exactly 3 keys"},
		{"purge k:", "y\n", 1, "Did you mean k:*?"},
		{"purge * --yes", "", 2, "--all-keys"},
		{"purge k:* --yes --regex=", "", 2, "--regex is empty"},
		{"purge k:* --yes --on other", "", 2, "no target"},
		{"purge k:* --dry-run", "", 0, "Found 3 keys"},
		{"purge ^k.* --yes", "", 0, "regular expression"},
		{"purge k:* --yes --max 1", "", 1, "--max 2"},
		{"purge k:*", "y\n", 0, "pausing at 1,000"},
		{"frobnicate", "", 2, "--help"},
		{"draw --winners 1", "", 2, "--file"},
		{"draw --winners 1 --file " + list("email,phone\ni@x.test,3125550107\n"), "", 2, "(--column)"},
		{"draw --winners 1 --file " + list("phone\n312-555-0107\n3125550107\n"), "", 2, "--region"},
		{"draw --winners 2 --region US --file " + list("phone\n312-555-0107\n3125550107\n"), "", 0, "1 added, 1 repeated"},
		{"draw --set lottery:none --winners 1", "", 1, "no entrants"},
		{"reindex --hashes product:* --field tags", "", 1, "source is empty"},
		{"cron TZ=UTC", "", 2, "--zone"},
		{"undo nothing", "", 1, "no such run"},
	} {
		p := in.Start(in.Scheduler, c.input, strings.Fields(c.args)...)
		kit.Equal(t, "the status of "+c.args, p.Status(), c.status)
		kit.Contains(t, &p.Err, c.says)
	}
	kit.Equal(t, "keys", r.Run("DBSIZE"), "0")
	kit.Equal(t, "times", in.Do(in.Scheduler, "cron", "30 2 * * *", "--zone", "America/New_York", "--from", "2027-03-13T12:00:00Z", "--count", "2"), "2027-03-14T03:00:00-04:00\n2027-03-15T02:30:00-04:00\n")
	kit.Contains(t, in.Do(in.Admin, "--version")+in.Do(in.Scheduler, "--version"), "steward admin", "steward scheduler")
}

func TestOnlyADatabaseThatExistsIsBackedUp(t *testing.T) {
	in, _ := install(t)
	restored := kit.Install(t, programs)
	copied := filepath.Join(restored.Flags[1], "steward.db")
	refused := in.Start(in.Admin, "", "backup", copied)
	kit.Equal(t, "status", refused.Status(), 1)
	kit.Contains(t, &refused.Err, "no database to back up")

	run := in.Job("purge", "k:*", "--yes")
	in.Do(in.Admin, "backup", copied)
	kit.Equal(t, "the latest run in the copy", latest(t, restored).ID, run.ID)
}

func TestArgumentsAreBytesAndSettingsComeFromTheEnvironment(t *testing.T) {
	in, r := install(t)
	r.Run("MSET", "a,b:1", 1, "a", 1, "\xff:1", 1, "\uFFFD:1", 1, "\x00:1", 1, "p:safe", 1, "p:also", 1, "p:x", 1)
	file := filepath.Join(t.TempDir(), "prefixes.txt")
	kit.OK(t, os.WriteFile(file, []byte("\uFEFF\"\\x00:\"\r\n\r\n"), 0o600))
	cmd := kit.Command(in.Scheduler, "purge", "a,b:*", "p:*", "--prefix", "\xff:", "--prefixes-from", file, "--on", "shop", "--protect", "p:also", "--yes")
	// With no PATH there is no redis-server, and a purge needs none.
	cmd.Env = []string{"STEWARD_DATA=" + in.Flags[1], "STEWARD_TARGET=other=redis://127.0.0.1:1,shop=" + r.URL, "STEWARD_PROTECT=x:*,p:safe"}
	p := kit.Start(t, cmd)
	kit.Equal(t, "p.Status()", p.Status(), 0)
	kit.Equal(t, "keys", kit.Keys(t, r, "*"), []string{"a", "p:also", "p:safe", "\uFFFD:1"})

	cmd = kit.Command(in.Scheduler, "serve", "--data", in.Flags[1])
	cmd.Env = []string{"PATH="}
	p = kit.Start(t, cmd)
	kit.Equal(t, "status", p.Status(), 1)
	kit.Contains(t, &p.Err, "apt install redis-server", "--queue")
}

func TestADrawFromAFileVerifies(t *testing.T) {
	in, _ := install(t)
	file, record := filepath.Join(t.TempDir(), "list.csv"), filepath.Join(t.TempDir(), "record.json")
	kit.OK(t, os.WriteFile(file, []byte("phone,tickets\n13800000001,2\n1.38E+10,1\n13800000003,1\n"), 0o600))
	args := []string{"draw", "--file", file, "--column", "phone", "--weight-column", "tickets", "--prize", "A, b=c=1", "--prize", "Cap=5", "--record", record}
	refused := in.Start(in.Scheduler, "", args...)
	kit.Equal(t, "status", refused.Status(), 1)
	kit.Contains(t, &refused.Err, "row 3", "damaged by Excel", "Nothing was drawn")

	result := decode[lottery.Result](t, in.Job(append(args, "--skip-rejected")...).Result)
	kit.Equal(t, "the result: entrants", result.Entrants, 2)
	kit.Equal(t, "the result: prize", result.Winners[0].Prize, "A, b=c")
	kit.Equal(t, "the result: unawarded", result.Unawarded, 4)
	again := in.Start(in.Scheduler, "", append(args, "--skip-rejected")...)
	kit.Equal(t, "the status of a draw that would overwrite the record", again.Status(), 2)
	kit.Contains(t, in.Do(in.Scheduler, "verify", record), result.Record, result.ListHash, result.SeedHash)
	kit.OK(t, os.WriteFile(record, []byte(strings.Replace(string(kit.Must(os.ReadFile(record))(t)), `"weight":2`, `"weight":3`, 1)), 0o600))
	kit.Equal(t, "status", in.Start(in.Scheduler, "", "verify", record).Status(), 1)
}

func TestAnInterruptedCommandPausesAndResumesWithExactCounts(t *testing.T) {
	in, r := install(t, "--lease", "3s")
	in.Worker() // which must leave the run alone
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		r.Populate("k", 3000)
		p := in.Start(in.Scheduler, "", "purge", "k:*", "--yes", "--rate", "1500", "--backup")
		kit.Eventually(t, "some keys are gone", func() bool { return r.DBSize(t.Context()).Val() < 2900 })
		p.Signal(signal)
		p.Status()
		kit.Eventually(t, "the run is paused", func() bool { return latest(t, in).State == store.Paused })
		run := in.Job("resume", latest(t, in).ID)
		kit.Equal(t, "decode[purge.Result](t, run.Result)", decode[purge.Result](t, run.Result), purge.Result{Matched: 3000, Deleted: 3000})
		kit.Equal(t, "lines in the report", strings.Count(in.Do(in.Scheduler, "report", run.ID), "\n"), 3000)
		kit.Equal(t, "DBSIZE", r.Run("DBSIZE"), "0")
		kit.Equal(t, "restored", decode[purge.UndoResult](t, in.Job("undo", run.ID).Result).Restored, 3000)
	}
}

func TestAnotherWorkerGoesOnAfterSIGTERMOrKill(t *testing.T) {
	in, r := install(t, "--lease", "3s")
	first := in.Worker() // it starts the private queue, which dies with it
	_, admin := in.Serve("--no-worker")
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
		r.Populate("k", 4000)
		run := kit.Call[runner.View](admin, "POST /runs", `{"kind": "purge", "params": {"patterns": ["k:*"], "rate": 2000}}`)
		kit.Eventually(t, "some keys are gone", func() bool { return r.DBSize(t.Context()).Val() < 3900 })
		first.Signal(signal)
		kit.Equal(t, "status", first.Status(), status)
		first = in.Worker()
		run = admin.Await(run)
		kit.Equal(t, "the run", decode[purge.Result](t, run.Result), purge.Result{Matched: 4000, Deleted: 4000})
		kit.Equal(t, "the run", run.Attempt > 1, true)
		kit.Equal(t, "the run: DBSIZE", r.Run("DBSIZE"), "0")
		kit.Contains(t, &first.Err, `"run":"`+run.ID+`"`)
	}
}

func TestAnAcknowledgedJoinSurvivesKill(t *testing.T) {
	in, _ := install(t)
	process, admin := in.Serve()
	admin.Want("POST /api/v1/lotteries", `{"name": "x", "prizes": [{"name": "Mug", "quantity": 1}]}`)
	admin.Want("POST /api/v1/lotteries/x/entrants", `{"entrant": "u1"}`)
	process.Kill()
	_, admin = in.Serve()
	kit.Contains(t, string(admin.Await(kit.Call[runner.View](admin, "POST /lotteries/x/draw", nil)).Result), `"entrant":"u1"`)
}

func TestTheDemoSignsYouInAndLeavesYourRedisAlone(t *testing.T) {
	in, r := install(t)
	p := in.Start(in.Admin, "", "serve", "--demo", "--listen", "127.0.0.1:0")
	link := regexp.MustCompile(`(http://\S+)(/enter/\w+)\n`)
	kit.Eventually(t, "it prints a link", func() bool { return p.Exited() || link.MatchString(p.Out.String()) })
	parts := link.FindStringSubmatch(p.Out.String())
	browser := kit.NewClient(t, parts[1], "")
	browser.Want("GET "+parts[2], nil)
	kit.Contains(t, browser.Want("GET /", nil), "Spring giveaway", "Clear stale sessions", "Nightly")
	kit.Contains(t, kit.NewClient(t, parts[1], "").Send("GET "+parts[2], nil), "has been used")
	p.Signal(syscall.SIGINT)
	kit.Equal(t, "p.Status()", p.Status(), 0)
	kit.Equal(t, "DBSIZE", r.Run("DBSIZE"), "0")
	kit.Equal(t, "number of os.ReadDir(in.Flags[1])", len(kit.Must(os.ReadDir(in.Flags[1]))(t)), 0)
}

// This is docker-compose.yml as plain processes, each with a data folder of its own.
func TestSeveralMachinesShareOnlyTheDatabaseAndTheQueue(t *testing.T) {
	t.Parallel()
	target, queue := kit.StartRedis(t), kit.StartRedis(t, "--requirepass", "queue-password")
	machine := func() *kit.Installation {
		return kit.Install(t, programs, "--target", target.URL, "--queue", "redis://:queue-password@"+queue.Addr)
	}
	database, monitor := kit.StartPostgres(t).URL, kit.FreeAddress(t)
	front, first, second := machine(), machine(), machine()
	for _, m := range []*kit.Installation{front, first, second} {
		m.Flags = append(m.Flags, "--db", database)
	}
	workers := []*kit.Process{first.Start(first.Scheduler, "", "serve", "--monitor", monitor), second.Start(second.Scheduler, "", "serve")}
	_, admin := front.Serve("--no-worker")

	admin.Want("POST /api/v1/lotteries", `{"name": "x", "prizes": [{"name": "Mug", "quantity": 1}]}`)
	admin.Await(kit.Call[runner.View](admin, "POST /lotteries/x/lists", strings.NewReader("email\na@example.com\n")))
	admin.Await(kit.Call[runner.View](admin, "POST /lotteries/x/draw", nil))
	kit.Contains(t, admin.Want("GET /api/v1/lotteries/x/record", nil), "a@example.com")
	target.Populate("k", 100)
	run := admin.Await(kit.Call[runner.View](admin, "POST /runs", `{"kind": "purge", "params": {"patterns": ["k:*"], "backup": true}}`))
	kit.Contains(t, admin.Want("GET /api/v1/runs/"+run.ID+"/report", nil), "k:99\n")
	second.Job("undo", run.ID)
	kit.Equal(t, "keys", target.Run("DBSIZE"), "100")

	kit.Eventually(t, "both workers are alive", func() bool { return strings.Contains(admin.Want("GET /metrics", nil).Body, "steward_workers 2") })
	kit.Contains(t, kit.NewClient(t, "http://"+monitor, "").Want("GET /readyz", nil), "ok")
	kit.Equal(t, "a password in a log", strings.Contains(workers[0].Err.String()+workers[1].Err.String(), "queue-password"), false)
}

func TestVerifyNamesTheChainAndReadsEveryRecord(t *testing.T) {
	t.Parallel()
	in := kit.Install(t, programs)
	verify := func(name string) string {
		return in.Do(in.Scheduler, "verify", "../internal/fair/testdata/"+name+".json")
	}
	kit.Contains(t, verify("version1"), "Bicycle: b", "version 1", "no beacon")
	kit.Contains(t, verify("version2"), "Bicycle: b", "round 10024141 of drand's quicknet")
	kit.Contains(t, verify("version2-public"), "Bicycle: entry 2", "commitment")
}
