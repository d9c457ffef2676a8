package store_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"testing"

	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func rowCounts(t *testing.T, db *sql.DB) map[string]int {
	rows := kit.Must(db.Query("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%'"))(t)
	defer rows.Close()
	counts := map[string]int{}
	for rows.Next() {
		var table string
		var n int
		kit.OK(t, rows.Scan(&table))
		kit.OK(t, db.QueryRow("SELECT count(*) FROM "+table).Scan(&n))
		counts[table] = n
	}
	kit.OK(t, rows.Err())
	return counts
}

// Each file in testdata was made by make snapshot in a release, and is never changed.
func TestDatabasesOfEarlierVersionsOpenWhole(t *testing.T) {
	t.Parallel()
	files := kit.Must(filepath.Glob("testdata/*.db.gz"))(t)
	kit.Contains(t, files, "0.1.0")
	for _, file := range files {
		r, ctx := kit.StartRedis(t), t.Context()
		settings := kit.Settings(t, "shop="+r.URL)
		content := kit.Must(io.ReadAll(kit.Must(gzip.NewReader(bytes.NewReader(kit.Must(os.ReadFile(file))(t))))(t)))(t)
		kit.OK(t, os.WriteFile(filepath.Join(settings.Data, "steward.db"), content, 0o600))
		before := rowCounts(t, connect(t, settings))
		s := kit.Open(t, settings)
		after := rowCounts(t, connect(t, settings))
		for table, rows := range before {
			passing := table == "erasures" || table == "sent_forms" || table == "sign_in_attempts" // their rows last only a moment
			kit.Equal(t, "the table "+table+" is filled and whole", (rows > 0 || passing) && after[table] >= rows, true)
		}

		kit.Must(s.Accounts.SignIn(ctx, "admin", "correct horse battery", "here"))(t)
		drawn := kit.Must(s.Store.Lottery(ctx, "Spring giveaway"))(t)
		var record bytes.Buffer
		kit.OK(t, s.Lotteries.WriteRecord(ctx, drawn, &record))
		_, hash, err := fair.Verify(&record)
		kit.Equal(t, "the record: hash", hash, drawn.RecordHash)
		kit.OK(t, err)

		kit.OK(t, s.Runs.Repoint(ctx, kit.Admin, kit.Must(s.Store.StrayBindings(ctx, nil))(t)[0], "shop"))
		purges := kit.Must(s.Store.Runs(ctx, store.RunFilter{Kinds: []string{purge.Name}}, store.Page{Limit: 99}))(t)
		kit.Equal(t, "restored from its backup", kit.Result[purge.UndoResult](t, s.Do(purge.UndoName, purge.UndoParams{Run: purges[len(purges)-1].ID})).Restored, 1500)
		capped := kit.Must(s.Store.Runs(ctx, store.RunFilter{Kinds: []string{purge.Name}, State: store.Paused}, store.Page{Limit: 1}))(t)[0]
		kit.Equal(t, "deleted from its checkpoint on", kit.Result[purge.Result](t, s.Resume(capped.ID, new(int64(9999)))).Deleted, 1600)
		kit.Equal(t, "entrants", kit.Result[lottery.Result](t, s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: "Spring second round"})).Entrants, 3)
		r.Run("HSET", "secret:product:p1", "tags", "a")
		s.Do(tagindex.Kind, tagindex.Params{Index: "Spring products"})
	}
}
