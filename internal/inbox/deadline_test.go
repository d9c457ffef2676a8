package inbox_test

import (
	"strings"
	"testing"

	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func (r *rig) awaitDrawWaitingFor(reason string) {
	kit.Eventually(r.t, "the draw waits, since "+reason, func() bool { return strings.Contains(r.lottery().WaitingFor.String(), reason) })
}

func TestADrawTakesInTheJoinsOfAReplayThatCameInTime(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, kit.Settings(t), inbox.Spec{}), t.Context()
	kit.OK(t, r.Lotteries.Delete(ctx, kit.Admin, "spring"))
	r.push(join("ana"), join("ben"))
	stop := r.Work()
	r.drain()
	stop()
	kit.Must(r.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "spring", Prizes: lottery.Prizes(1)}))(t)
	replay := r.Submit(inbox.LettersKind, inbox.LettersParams{Inbox: "events"})
	kit.Must(r.Runs.Stop(ctx, kit.Admin, replay.ID, runner.Pause))(t)
	draw := kit.Must(r.Lotteries.StartDraw(ctx, kit.Admin, "spring", runner.Request{}))(t)
	r.Work()
	r.Await(draw.ID, store.Succeeded)
	kit.Equal(t, "entrants", r.lottery().Entrants, 2)
	kit.Must(r.Runs.Resume(ctx, kit.Admin, replay.ID, runner.Resumption{}))(t)
	kit.Equal(t, "the replay", kit.Result[inbox.LettersResult](t, r.Await(replay.ID, store.Succeeded)), inbox.LettersResult{Replayed: 2})
}

// withStrayInbox has a second inbox, on a target that is no longer set.
func withStrayInbox(t *testing.T) *rig {
	settings := kit.Settings(t, "old="+kit.StartRedis(t).URL)
	kit.Must(kit.Open(t, settings).Inboxes.Save(t.Context(), kit.Admin, "", inbox.Spec{Name: "stray", Lists: []string{"queue"}}))(t)
	return newRig(t, settings, inbox.Spec{})
}

func TestADrawByHandThatWaitsTurnsNoJoinAway(t *testing.T) {
	t.Parallel()
	r := withStrayInbox(t)
	kit.Must(r.Lotteries.StartDraw(t.Context(), kit.Admin, "spring", runner.Request{}))(t)
	r.Work()
	r.awaitDrawWaitingFor(`"stray"`)
	r.push(join("ana"))
	kit.Eventually(t, "the join is in", func() bool { return r.joined() == 1 })
}

func TestAnInboxWhoseRedisIsGoneLetsNoLateJoinInAndCanBeAbandoned(t *testing.T) {
	t.Parallel()
	r, ctx := withStrayInbox(t), t.Context()
	r.push(join("ana"))
	due := r.lottery()
	due.DrawAt = store.Now()
	kit.OK(t, r.Store.Tx(ctx, func(tx store.Tx) error { return r.Store.SaveLottery(tx, due) }))
	r.Work()
	r.awaitDrawWaitingFor(`"stray"`)
	draw := kit.Must(r.Lotteries.LatestDraw(ctx, due))(t)
	r.push(join("late"))
	kit.Eventually(t, "the late join is a dead letter", func() bool { return len(r.letters()) == 1 })

	kit.Equal(t, "a plain deletion is refused", problem.Is(r.Inboxes.Delete(ctx, kit.Admin, "stray"), problem.Conflict), true)
	kit.OK(t, r.Inboxes.Abandon(ctx, kit.Admin, "stray"))
	r.Await(draw.ID, store.Succeeded)
	kit.Equal(t, "entrants", r.lottery().Entrants, 1)
}
