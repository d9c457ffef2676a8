package runner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// leaveUnfinished gives a database a queued purge, an overdue lottery and a job that has missed a tick.
func leaveUnfinished(t *testing.T, settings app.Settings) (purgeID string) {
	ctx := t.Context()
	s := kit.Must(app.Open(ctx, settings))(t)
	defer s.Close()
	params := purge.Params{Patterns: []keyname.Name{"tmp:*"}}
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "overdue", Prizes: []store.Prize{{Name: "Mug", Quantity: 1}}}))(t)
	kit.OK(t, s.Lotteries.Join(ctx, l.ID, store.Join{Entrant: "ana"}))
	job := kit.Must(s.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: "yearly", Kind: purge.Name, Cron: "@yearly", Params: kit.Doc(params)}))(t)
	kit.OK(t, s.Store.Tx(ctx, func(tx store.Tx) error {
		l = kit.Must(s.Store.LockLottery(tx, l.ID))(t)
		l.DrawAt = store.At(time.Now().Add(-time.Hour))
		job.NextAt = store.At(job.NextAt.AddDate(-1, 0, 0))
		kit.OK(t, s.Store.SaveJob(tx, job))
		return s.Store.SaveLottery(tx, l)
	}))
	return kit.Must(runner.Start(ctx, s.Runs, kit.Admin, runner.Request{Kind: purge.Name}, params))(t).ID
}

func sqliteFile(settings app.Settings) string { return filepath.Join(settings.Data, app.SQLiteFile) }

// Each way of copying returns the settings of the restored database.
var restores = map[string]func(t *testing.T, settings app.Settings) (restored app.Settings, purgeID string){
	"admin backup": func(t *testing.T, settings app.Settings) (app.Settings, string) {
		id, restored := leaveUnfinished(t, settings), kit.Settings(t, settings.Target...)
		kit.OK(t, kit.Open(t, settings).Store.Backup(t.Context(), sqliteFile(restored)))
		return restored, id
	},
	"a copy of the folder": func(t *testing.T, settings app.Settings) (app.Settings, string) {
		id, restored := leaveUnfinished(t, settings), kit.Settings(t, settings.Target...)
		for _, suffix := range []string{"", ".witness"} {
			kit.OK(t, os.WriteFile(sqliteFile(restored)+suffix, kit.Must(os.ReadFile(sqliteFile(settings)+suffix))(t), 0o600))
		}
		return restored, id
	},
	"a copy written over the file": func(t *testing.T, settings app.Settings) (app.Settings, string) {
		id := leaveUnfinished(t, settings)
		copied := kit.Must(os.ReadFile(sqliteFile(settings)))(t)
		later := kit.Must(app.Open(t.Context(), settings))(t)
		kit.Must(later.Runs.Stop(t.Context(), kit.Admin, id, runner.Cancel))(t)
		kit.OK(t, later.Close())
		kit.OK(t, os.WriteFile(sqliteFile(settings), copied, 0o600))
		return settings, id
	},
	"pg_dump into another server": func(t *testing.T, settings app.Settings) (app.Settings, string) {
		original, other := kit.StartPostgres(t), kit.StartPostgres(t)
		settings.DB = original.URL
		id := leaveUnfinished(t, settings)
		original.RestoreDump(other)
		settings.DB = other.URL
		return settings, id
	},
	"pg_dump into the same database, without a recorded home": func(t *testing.T, settings app.Settings) (app.Settings, string) {
		postgres := kit.StartPostgres(t)
		settings.DB = postgres.URL
		id := leaveUnfinished(t, settings)
		kit.Must(postgres.Exec("DELETE FROM meta WHERE name LIKE 'home%'"))(t)
		postgres.RestoreDump(postgres)
		return settings, id
	},
	"recovery to a point in time": func(t *testing.T, settings app.Settings) (app.Settings, string) {
		postgres := kit.StartPostgres(t)
		settings.DB = postgres.URL
		id := leaveUnfinished(t, settings)
		postgres.NewTimeline()
		return settings, id
	},
}

func TestARestoredDatabaseWaitsForAPerson(t *testing.T) {
	t.Parallel()
	for name, restore := range restores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ctx := kit.StartRedis(t), t.Context()
			r.Populate("tmp", 10)
			settings, purgeID := restore(t, kit.Settings(t, r.URL))
			s := kit.Open(t, settings)
			kit.Must(s.Clock.Tick(ctx, time.Now()))(t)

			runs := kit.Must(s.Store.Runs(ctx, store.RunFilter{}, store.Page{Limit: 9}))(t)
			kit.Equal(t, "runs: the purge and the draw", len(runs), 2)
			for _, run := range runs {
				s.Worker.Execute(ctx, run.ID)
				kit.Equal(t, "why the "+run.Kind+" is paused", s.Await(run.ID, store.Paused).Halt, store.ByRestore)
			}
			kit.Equal(t, "keys", r.Run("DBSIZE"), "10")
			kit.Equal(t, "Home says so", kit.Must(s.Runs.LatestRestore(ctx))(t).At.IsZero(), false)

			kit.Must(s.Runs.Resume(ctx, kit.Admin, purgeID, runner.Resumption{}))(t)
			draw := kit.Must(s.Lotteries.StartDraw(ctx, kit.Admin, "overdue", runner.Request{}))(t)
			kit.Open(t, settings).Work() // a restart is not another restore
			s.Await(purgeID, store.Succeeded)
			s.Await(draw.ID, store.Succeeded)
		})
	}
}

func TestAFailoverThatStewardRunsThroughIsNotARestore(t *testing.T) {
	t.Parallel()
	postgres, settings := kit.StartPostgres(t), kit.Settings(t, kit.StartRedis(t).URL)
	settings.DB = postgres.URL
	id := leaveUnfinished(t, settings)
	running := kit.Open(t, settings)
	postgres.NewTimeline()
	kit.Eventually(t, "it is connected again", func() bool { return running.Runs.RecheckHome(t.Context()) == nil })
	kit.Open(t, settings).Await(id, store.Queued)
}

func TestARestoredJobDeletesNothingUntilAnAdminHasChecked(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t, kit.StartRedis(t).URL), t.Context()
	original := kit.Open(t, settings)
	params := kit.Doc(purge.Params{Patterns: []keyname.Name{"tmp:*"}})
	job := kit.Must(original.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: "sweep", Kind: purge.Name, Cron: "@hourly", Params: params}))(t)
	settings.Data = kit.ShortDir(t)
	kit.OK(t, original.Store.Backup(ctx, sqliteFile(settings)))
	s := kit.Open(t, settings)
	runAt := func(hours time.Duration) store.Run {
		kit.Must(s.Clock.Tick(ctx, time.Now().Add(hours*time.Hour)))(t)
		return kit.Must(s.Schedule.Unfinished(ctx, job))(t)[0]
	}

	held := runAt(2)
	kit.Equal(t, "why the first run is paused", held.Halt, store.ByRestore)
	kit.Must(s.Runs.Stop(ctx, kit.Admin, held.ID, runner.Cancel))(t)
	kit.OK(t, s.Runs.ReviewRestore(ctx, kit.Admin))
	kit.Equal(t, "the state of the next", runAt(4).State, store.Queued)
}
