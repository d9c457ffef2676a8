package server_test

import (
	"testing"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestARunsPageIsCurrentOrSaysHowOldItIs(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.redis.Populate("tmp", 50_000)
	s.Work()
	b := openBrowser(t, s)
	b.signIn(s.user(access.Admin))
	run := s.Await(s.Submit(purge.Name, purge.Params{Patterns: []keyname.Name{"tmp:*"}, Rate: 20}).ID, store.Running)
	b.open("/runs/" + run.ID)
	b.press("Cancel the run…")
	kit.Must(s.Runs.Stop(t.Context(), kit.Admin, run.ID, runner.Pause))(t)
	b.see("Resume", "A cancelled run cannot be resumed")

	s.freeze()
	b.see("Steward does not answer. This is how things stood on", "UTC")
	s.front.Store(nil)
	kit.Eventually(t, "the warning has gone", func() bool { return b.eval(`String(document.querySelector(".stale"))`) == "null" })
	s.endSessions()
	b.see("Your session has ended. This is how")
	b.follow("Sign in")
	b.fill("#name", "admin", "#password", password)
	b.follow("Sign in")
	kit.Equal(t, "where signing in leads", b.path(), "/runs/"+run.ID)
}

func TestALotterysPagesFollowItWhileTheyAreInUse(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t), t.Context()
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "Party", Prizes: lottery.Prizes(3), Reserves: 2}))(t)
	kit.Must(s.Lotteries.Publish(ctx, kit.Admin, l.ID, true))(t)
	host, guest := openBrowser(t, s), openBrowser(t, s)
	host.signIn(s.user(access.Marketing))
	host.open("/lotteries/" + l.ID)
	guest.open(lottery.PublicPath(l))
	host.press("What has been done")
	host.tabTo("Or paste a list", "half typed")
	s.Enter(l, "ana\nben\ncat\ndan\neve")
	host.see("5 added", "Added list")
	kit.Equal(t, "what has the focus", host.eval(`document.activeElement.value`), "half typed")

	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	guest.see("from 5 entrants")
	host.see("Reserves, next first", "was not sent", "half typed")
	host.eval(`document.querySelectorAll(".winner details:last-child")[1].open = true; ""`)
	host.fill("[open] [name=reason]", "Moved away")
	asked := host.eval(`document.querySelector(".winner:has([open]) div").innerText`)
	kit.OK(t, s.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "Staff"}))
	guest.see("forfeited")
	host.see("From the reserves")
	kit.Equal(t, "whom the open question is about", host.eval(`document.querySelector(".winner:has([open]) div").innerText`), asked)
	host.follow("Record the forfeit")
	host.see("no longer the one that was named")
	kit.Equal(t, "the reason", host.value("[open] [name=reason]"), "Moved away")

	kit.Must(s.Lotteries.Publish(ctx, kit.Admin, l.ID, false))(t)
	guest.see("taken down")
}
