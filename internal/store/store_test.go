package store_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/problem"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

// connect opens a Steward's database behind its back.
func connect(t *testing.T, settings app.Settings) *sql.DB {
	driver, address := "pgx", settings.DB
	if address == "" {
		driver, address = "sqlite", filepath.Join(settings.Data, "steward.db")
	}
	db := kit.Must(sql.Open(driver, address))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestSeveralMayMigrateAtOnceAndANewerDatabaseIsRefused(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		var starts errgroup.Group
		for range 6 {
			starts.Go(func() error {
				a, err := app.Open(t.Context(), settings)
				if err != nil {
					return err
				}
				return a.Close()
			})
		}
		kit.OK(t, starts.Wait())

		db := connect(t, settings)
		kit.Must(db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE); DELETE FROM meta"))(t)
		_, err := app.Open(t.Context(), settings)
		kit.Contains(t, err, "newer Steward")
		kit.Equal(t, "it wrote nothing", errors.Is(db.QueryRow("SELECT name FROM meta").Scan(new(string)), sql.ErrNoRows), true)
	})
}

func TestTransactionsLeasesAndBlobs(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		s, ctx := kit.Open(t, settings).Store, t.Context()
		failure, committed := errors.New("no"), false
		kit.Equal(t, "the error", errors.Is(s.Tx(ctx, func(tx store.Tx) error {
			tx.AfterCommit(func(context.Context) { committed = true })
			return errors.Join(s.Tx(tx, func(tx store.Tx) error { return s.SetMeta(tx, "a", "inner") }), failure)
		}), failure), true)
		kit.Equal(t, "after a rollback", kit.Must(s.InitMeta(ctx, "a", "first"))(t), "first")
		kit.Equal(t, "after a rollback", kit.Must(s.InitMeta(ctx, "a", "second"))(t), "first")
		kit.Equal(t, "after a rollback: committed", committed, false)

		lease := func(holder string, length time.Duration) bool { return kit.Must(s.Lease(ctx, "x", holder, length))(t) }
		kit.Equal(t, "who holds it", lease("a", time.Hour), true)
		kit.Equal(t, "who holds it", lease("b", time.Hour), false)
		kit.Equal(t, "who holds it", lease("b", 0), false)
		kit.Equal(t, "who holds it", lease("a", 0), true)
		kit.Equal(t, "who holds it", lease("b", time.Hour), true)

		content := make([]byte, 2<<20+5)
		kit.Must(rand.NewChaCha8([32]byte{}).Read(content))(t)
		upload := kit.Must(s.SaveUpload(ctx, "subject", "bad\x00\xffname", bytes.NewReader(content)))(t)
		kit.Equal(t, "the same bytes", bytes.Equal(kit.Must(io.ReadAll(s.ReadBlob(ctx, upload.Content())))(t), content), true)
		for _, ref := range [][2]string{{"other", upload.ID}, {"subject", "\x00"}, {"subject", "\xff"}} {
			_, err := s.Upload(ctx, ref[0], ref[1])
			kit.Equal(t, "not found", problem.Is(err, problem.NotFound), true)
		}
	})
}

func TestPruningKeepsResultsTheAuditLogAndUnfinishedRuns(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r, ctx := kit.StartRedis(t), t.Context()
		settings.Target = []string{r.URL}
		s := kit.Open(t, settings)
		r.Populate("k", 10)
		paused := s.Try(purge.Name, json.RawMessage(`{"patterns": ["k:*"], "max": 1, "backup": true}`))
		s.Do(purge.Name, json.RawMessage(`{"patterns": ["k:*"], "backup": true}`))
		l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "x", Prizes: lottery.Prizes(1)}))(t)
		s.Enter(l, "a")
		upload := kit.Must(s.Lotteries.Upload(ctx, l.ID, "f", strings.NewReader("b")))(t)
		s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})

		const day = 24 * time.Hour
		for _, step := range []struct {
			after time.Duration
			runs  int
		}{{0, 3}, {2 * day, 2}, {8 * day, 1}} { // the backup outlasts a shorter history
			kit.OK(t, s.Store.Prune(ctx, time.Now().Add(step.after), day))
			kit.Equal(t, "runs", kit.Must(s.Store.CountRuns(ctx, store.RunFilter{}, 9))(t), step.runs)
		}
		kit.Equal(t, "what is left", kit.Must(s.Store.HasBackup(ctx, paused.ID))(t), true)
		kit.Equal(t, "what is left", kit.Must(s.Store.HasBlob(ctx, upload.Content()))(t), false)
		kit.Equal(t, "what is left", len(kit.Must(s.Store.AuditLog(ctx, store.AuditFilter{}, store.Page{Limit: 99}))(t)), 5)
		var record bytes.Buffer
		kit.OK(t, s.Lotteries.WriteRecord(ctx, kit.Must(s.Store.Lottery(ctx, l.ID))(t), &record))
		kit.Contains(t, &record, `"entrant": "a"`)
	})
}

func TestABackupMadeWhileWritingRestoresAndEveryFileIsPrivate(t *testing.T) {
	t.Parallel()
	settings, restored := kit.Settings(t), kit.Settings(t)
	settings.Data = filepath.Join(settings.Data, "new folder?")
	s, ctx := kit.Open(t, settings), t.Context()
	kit.OK(t, s.Queue.Check(ctx))
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "x", Prizes: lottery.Prizes(1)}))(t)
	var writer errgroup.Group
	writing, stop := context.WithCancel(ctx)
	join := func() error { return s.Lotteries.Join(ctx, l.ID, kit.Must(lottery.NewJoin(store.NewID(), "", nil))(t)) }
	kit.OK(t, join())
	writer.Go(func() (err error) {
		for err == nil && writing.Err() == nil {
			err = join()
		}
		return err
	})
	copied := filepath.Join(restored.Data, "steward.db")
	kit.OK(t, s.Store.Backup(ctx, copied))
	stop()
	kit.OK(t, writer.Wait())
	kit.Contains(t, s.Store.Backup(ctx, copied), "exists")

	again := kit.Open(t, restored)
	joined := kit.Must(again.Store.Lottery(ctx, "x"))(t).Joined
	kit.Equal(t, "entrants", kit.Result[lottery.Result](t, again.Do(lottery.DrawKind, lottery.DrawParams{Lottery: "x"})).Entrants, joined)

	for _, dir := range []string{settings.Data, restored.Data} {
		kit.OK(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			kit.Equal(t, "what others may do with "+path, kit.Must(os.Lstat(path))(t).Mode().Perm()&0o077, 0)
			return err
		}))
	}
}
