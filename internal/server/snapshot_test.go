//go:build snapshot

package server_test

import (
	"os"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// TestSnapshot writes a database with every table filled, for the store's tests to open in later versions.
func TestSnapshot(t *testing.T) {
	s, ctx := startShop(t, "Spring"), t.Context()
	s.client(access.Admin)
	for _, id := range []string{"joined", "joined too"} {
		kit.OK(t, s.Lotteries.Join(ctx, "Spring second round", kit.Must(lottery.NewJoin(id, "Joined", nil))(t)))
	}
	kit.OK(t, s.Hooks.Choose(ctx, kit.Admin, store.HookChoice{Name: "ops", Notify: true}))
	kit.OK(t, s.Store.SaveNotification(ctx, store.Notification{ID: store.NewID(), Hook: "elsewhere", Body: `{"event": "test"}`}))
	job := kit.Must(s.Store.Job(ctx, "Spring clean-up"))(t)
	kit.Must(s.Store.ClaimTick(ctx, store.Tick{JobID: job.ID, DueAt: store.At(time.Now()), Skipped: "job.skipped_downtime"}, job.NextAt))(t)
	kit.Must(s.Lotteries.SendMailing(ctx, kit.Admin, "Spring giveaway"))(t)
	kit.OK(t, s.Store.Backup(ctx, os.Getenv("SNAPSHOT")))
}
