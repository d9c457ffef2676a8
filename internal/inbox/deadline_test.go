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
	kit.Eventually(r.t, "the draw waits, since "+reason, func() bool { return strings.Contains(r.lottery().WaitingFor, reason) })
}

func TestADrawWaitsForAReplayThatCameInTime(t *testing.T) {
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
	r.awaitDrawWaitingFor("a replay of its dead letters is paused")
	kit.Must(r.Runs.Resume(ctx, kit.Admin, replay.ID, runner.Resumption{}))(t)
	r.Await(draw.ID, store.Succeeded)
	kit.Equal(t, "entrants", r.lottery().Entrants, 2)
}

func TestAnInboxWhoseRedisIsGoneLetsNoLateJoinInAndCanBeAbandoned(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t), t.Context()
	old := kit.StartRedis(t)
	settings.Target = []string{"old=" + old.URL}
	kit.Must(kit.Open(t, settings).Inboxes.Save(ctx, kit.Admin, "", inbox.Spec{Name: "stray", Lists: []string{"queue"}}))(t)
	r := newRig(t, settings, inbox.Spec{})
	r.push(join("ana"))
	draw := kit.Must(r.Lotteries.StartDraw(ctx, kit.Admin, "spring", runner.Request{}))(t)
	r.Work()
	r.awaitDrawWaitingFor(`"stray"`)
	r.push(join("late"))
	kit.Eventually(t, "the late join is a dead letter", func() bool { return len(r.letters()) == 1 })

	kit.Equal(t, "a plain deletion is refused", problem.Is(r.Inboxes.Delete(ctx, kit.Admin, "stray"), problem.Conflict), true)
	kit.OK(t, r.Inboxes.Abandon(ctx, kit.Admin, "stray"))
	r.Await(draw.ID, store.Succeeded)
	kit.Equal(t, "entrants", r.lottery().Entrants, 1)
}
