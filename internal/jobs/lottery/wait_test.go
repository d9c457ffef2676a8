package lottery_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// upload stores a file, and returns the parameters that import it.
func (d desk) upload(l store.Lottery, file string) lottery.ImportParams {
	upload := kit.Must(d.Lotteries.Upload(d.t.Context(), l.ID, "f.csv", strings.NewReader(file)))(d.t)
	return lottery.ImportParams{Lottery: l.ID, Upload: upload.ID, ID: "id", Weight: "w"}
}

// accept queues the import of a file.
func (d desk) accept(l store.Lottery, file string) store.Run {
	return d.Submit(lottery.ImportKind, d.upload(l, file))
}

// waitingDraw has a lottery's time come while the import of two entrants is paused.
func waitingDraw(t *testing.T, settings app.Settings) (d desk, l store.Lottery, imported, drawing store.Run) {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(hook.Close)
	settings.Hook = []string{"ops=" + hook.URL}
	d = desk{kit.Open(t, settings), t}
	d.Lotteries.Patience = time.Millisecond
	l = d.create(lottery.Rules{}, "a")
	imported = d.accept(l, "id,w\nx,1\ny,1\n")
	kit.Must(d.Runs.Stop(t.Context(), kit.Admin, imported.ID, runner.Pause))(t)
	l.DrawAt = store.Now()
	kit.OK(t, d.Store.Tx(t.Context(), func(tx store.Tx) error { return d.Store.SaveLottery(tx, l) }))
	d.Work()
	kit.Eventually(t, "people are told", func() bool { return kit.Must(d.Store.Outbox(t.Context(), "ops"))(t).Waiting == 1 })
	kit.Contains(t, kit.Must(d.Store.NextNotification(t.Context(), "ops"))(t).Body, "draw.waiting", "a file")
	kit.Says(t, d.reload(l).WaitingFor, "lottery.paused_import")
	kit.Equal(t, "a late join is refused", problem.Is(d.join(l, "late"), problem.Conflict), true)
	return d, l, imported, kit.Must(d.Lotteries.LatestDraw(t.Context(), l))(t)
}

func TestADrawWaitsForAFileThatCameInTime(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d, l, imported, drawing := waitingDraw(t, settings)
		kit.Must(d.Runs.Resume(t.Context(), kit.Admin, imported.ID, runner.Resumption{}))(t)
		d.Await(drawing.ID, store.Succeeded)
		kit.Equal(t, "entrants", d.reload(l).Entrants, 3)
		kit.Equal(t, "waiting for", d.reload(l).WaitingFor, "")
	})
}

func TestAPersonCanDrawWithoutWaiting(t *testing.T) {
	t.Parallel()
	d, l, imported, drawing := waitingDraw(t, kit.Settings(t))
	for range 2 {
		kit.Must(d.Lotteries.StopWaiting(t.Context(), kit.Admin, l.ID))(t)
	}
	d.Await(drawing.ID, store.Succeeded)
	kit.Equal(t, "entrants", d.reload(l).Entrants, 1)
	kit.Equal(t, "what the import claims", d.Await(imported.ID, store.Cancelled).Status, "")
	kit.Contains(t, kit.Must(d.Store.AuditLog(t.Context(), store.AuditFilter{Subject: l.ID}, store.Page{Limit: 1}))(t), "without waiting for a file")
}

func TestADrawWaitsForAPersonWhenAFileThatCameInTimeFails(t *testing.T) {
	t.Parallel()
	d, ctx := desk{kit.New(t), t}, t.Context()
	l := d.create(lottery.Rules{}, "a")
	known := d.Try(lottery.ImportKind, d.upload(l, "id,w\njos\xe9,1\n"))
	kit.Equal(t, "a failure that people know of", known.State, store.Failed)
	unseen := d.accept(l, "id,w\njos\xe9,1\n")
	d.accept(l, "id,w\nanother file,1\n")
	drawing := kit.Must(d.Lotteries.StartDraw(ctx, kit.Admin, l.ID, runner.Request{}))(t)
	d.Work()
	kit.Eventually(t, "it says why it waits", func() bool { return d.reload(l).WaitingFor.Has("lottery.failed_import") })
	missing := kit.Must(d.Lotteries.MissingImports(ctx, l, drawing))(t)
	kit.Equal(t, "the missing file", missing[len(missing)-1].ID, unseen.ID)
	kit.Must(d.Lotteries.StopWaiting(ctx, kit.Admin, l.ID))(t)
	d.Await(drawing.ID, store.Succeeded)
}

func TestErasingTwiceIsErasingOnce(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		d := desk{kit.Open(t, settings), t}
		l := d.create(lottery.Rules{}, "a b")
		d.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
		for range 2 {
			kit.Must(d.Lotteries.Erase(t.Context(), kit.Admin, l.ID))(t)
		}
		kit.Equal(t, "the winner", kit.Must(d.Lotteries.Places(t.Context(), l))(t)[0].Entrant, "")
	})
}

func TestAFileThatIsAddedTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	d, ctx := desk{kit.New(t), t}, t.Context()
	l := d.create(lottery.Rules{}, "")
	d.Work()
	var last store.Run
	for _, file := range []string{"id,w\nx,6000000\n", "id,w\nx,6000000\n", "id,w\ny,3999999\n"} {
		last = d.Await(d.accept(l, file).ID, store.Succeeded)
	}
	kit.OK(t, d.join(l, "the last ticket"))
	kit.Equal(t, "one more is refused", problem.Is(d.join(l, "one more"), problem.TooLarge), true)
	kit.OK(t, d.Lotteries.RemoveList(ctx, kit.Admin, l.ID, kit.Result[lottery.ImportResult](t, last).List))
	kit.OK(t, d.join(l, "one more"))
	kit.OK(t, d.Store.DeleteBlob(ctx, store.Blob{Owner: l.ID, Name: "headcount"})) // as in schema 5
	kit.OK(t, d.join(l, "and another"))
	kit.Equal(t, "tickets", kit.Must(d.Lotteries.Tally(ctx, d.reload(l)))(t).Tickets, 6_000_003)
}

func TestLargeWorkForPagesTakesTurns(t *testing.T) {
	d := desk{kit.New(t), t} // not in parallel, since the room is the whole process's
	l := d.create(lottery.Rules{}, "a")
	release := kit.Must(d.Lotteries.ReservePage(t.Context(), l, 100<<20))(t)
	kit.Must(d.Lotteries.Rehearse(t.Context(), l))(t)
	hurried, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := d.Lotteries.ReservePage(hurried, l, 10<<20)
	kit.Equal(t, "more large work is refused", problem.Is(err, problem.TooOften), true)
	release()
	kit.Must(d.Lotteries.ReservePage(t.Context(), l, 10<<20))(t)()
}
