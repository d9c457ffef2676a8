package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/runner"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

// unpack returns a stored file in which the Redis has a new address, of the same length.
func unpack(t *testing.T, file, address string) []byte {
	packed := bytes.NewReader(kit.Must(os.ReadFile(file))(t))
	content := kit.Must(io.ReadAll(kit.Must(gzip.NewReader(packed))(t)))(t)
	return bytes.ReplaceAll(content, []byte("127.0.0.1:21001"), []byte(address))
}

// Each folder in testdata was made by scripts/leave-unfinished with a release's programs, and is never changed.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	folders := kit.Must(filepath.Glob("testdata/*"))(t)
	kit.Contains(t, folders, "0.1.0-sqlite", "0.1.0-postgres")
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			r, app := kit.StartRedis(t), kit.StartApplication(t, nil)
			kit.OK(t, os.WriteFile(filepath.Join(r.Dir, "dump.rdb"), kit.Must(os.ReadFile(filepath.Join(folder, "dump.rdb")))(t), 0o600))
			r.Run("DEBUG", "RELOAD", "NOSAVE")
			in := kit.Install(t, programs, "--target", r.URL, "--hook", "app="+app.URL)
			if strings.HasSuffix(folder, "postgres") {
				postgres := kit.StartPostgres(t)
				kit.Must(postgres.Exec(string(unpack(t, filepath.Join(folder, "postgres.sql.gz"), r.Addr))))(t)
				in.Flags = append(in.Flags, "--db", postgres.URL)
			} else {
				kit.OK(t, os.WriteFile(filepath.Join(in.Flags[1], "steward.db"), unpack(t, filepath.Join(folder, "steward.db.gz"), r.Addr), 0o600))
			}
			_, admin := in.Serve()
			finishPurges(t, admin, r)
			finishLottery(t, admin)
			kit.Eventually(t, "the held batch is delivered and released", func() bool {
				return strings.Contains(fmt.Sprint(app.Requests()), `["pay-1","pay-2","pay-3"]`) && len(kit.Keys(t, r.Client, "steward:inbox:*")) == 0
			})
		})
	}
}

func finishPurges(t *testing.T, admin *kit.Client, r *kit.Redis) {
	purges := kit.Call[[]runner.View](admin, "GET /runs?kind=purge", nil)
	resumed := admin.Await(kit.Call[runner.View](admin, "POST /runs/"+purges[0].ID+"/resume", "{}"))
	kit.Equal(t, "deleted before and after the upgrade", decode[purge.Result](t, resumed.Result).Deleted, 600)
	kit.Equal(t, "keys left", kit.Keys(t, r.Client, "s[la]*"), nil)
	for _, run := range purges {
		admin.Await(kit.Call[runner.View](admin, "POST /runs/"+run.ID+"/undo", nil))
	}
	kit.Equal(t, "keys back from both backups", len(kit.Keys(t, r.Client, "s[la]*")), 1200)
	kit.Equal(t, "a value", r.Run("GET", "saved:7"), "7")
}

func finishLottery(t *testing.T, admin *kit.Client) {
	admin.Await(kit.Call[runner.View](admin, "POST /lotteries/open/draw", nil))
	record, _, err := fair.Verify(strings.NewReader(admin.Want("GET /api/v1/lotteries/open/record", nil).Body))
	kit.OK(t, err)
	kit.Equal(t, "winners", len(record.Places), 3)
	receipt := kit.Call[lottery.Found](admin, "GET /lotteries/open/entrants?q=joined", nil).Entrants[0].Receipt
	for _, link := range []string{receipt, kit.Call[[]api.Claim](admin, "GET /lotteries/open/claims", nil)[0].URL} {
		kit.Contains(t, admin.Want("GET "+strings.TrimPrefix(link, admin.URL), nil), "You have won: Mug")
	}
}
