package inbox_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/app"
	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/tagindex"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func (r *rig) lottery() store.Lottery { return kit.Must(r.Store.Lottery(r.t.Context(), "spring"))(r.t) }

func (r *rig) enable(enabled bool) {
	spec := inbox.SpecOf(r.inbox)
	spec.Disabled = !enabled
	kit.Must(r.Inboxes.Save(r.t.Context(), kit.Admin, r.inbox.ID, spec))(r.t)
}

func TestADrawTakesInTheJoinsThatAreStillInTheLists(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r := newRig(t, settings, inbox.Spec{})
		kit.Pipelined(t, r.redis, 3000, func(pipe redis.Pipeliner, i int) { pipe.LPush(t.Context(), r.inbox.Lists[i%2], join(i)) })
		r.redis.Run("RPUSH", "steward:inbox:"+r.inbox.ID, "held", "queue:normal", join("held"))
		for _, entrant := range []string{"first", "a repeat"} {
			r.push(`{"type": "lottery.join", "lottery": "spring", "entrant": "` + entrant + `", "event_id": 1}`)
		}
		r.Do(lottery.DrawKind, lottery.DrawParams{Lottery: "spring"}) // with no consumer at all
		kit.Equal(t, "entrants", r.lottery().Entrants, 3002)

		r.push(join("late"))
		r.Work()
		r.drain()
		kit.Equal(t, "dead letters", len(r.letters()), 1)
		kit.Contains(t, string(r.letters()[0].Item), "late")
	})
}

func TestADrawSaysWhichInboxItIsWaitingFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t), inbox.Spec{})
	r.enable(false)
	r.push(join("ana"))
	r.redis.Run("SAVE")
	r.redis.Server.Kill()
	r.Work()
	run := kit.Must(r.Lotteries.StartDraw(t.Context(), kit.Admin, "spring", runner.Request{}))(t)
	r.awaitDrawWaitingFor(`"events": its Redis cannot be read`)
	r.redis.Restart()
	r.awaitDrawWaitingFor(`"events": it is disabled`)
	r.enable(true)
	r.Await(run.ID, store.Succeeded)
	kit.Equal(t, "entrants", r.lottery().Entrants, 1)
}

func TestASourceThatIsLockedOrDownHoldsUpNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	shop, settings, ctx := kit.StartPostgres(t), kit.Settings(t), t.Context()
	kit.Must(shop.Exec("CREATE TABLE tags AS SELECT 'p1' AS id, 'red' AS tag UNION SELECT 'p2', 'red'"))(t)
	settings.Source = app.Verbatim{"shop=" + shop.URL}
	r := newRig(t, settings, inbox.Spec{})
	kit.Must(r.Indexes.Save(ctx, kit.Admin, "", tagindex.Definition{Name: "products", Database: "shop", Query: "SELECT * FROM tags"}))(t)
	lock := kit.Must(shop.Begin())(t)
	kit.Must(lock.Exec("LOCK TABLE tags"))(t)
	r.Work()
	for i, item := range []string{"p1", "p2"} {
		r.push(`{"type": "tags.refresh", "index": "products", "item": "`+item+`"}`, join(item))
		kit.Eventually(t, "the join behind it is in", func() bool { return r.joined() == int64(i+1) })
	}
	shop.Restart()
	r.drain()
	kit.Equal(t, "the sets", kit.Sets(t, r.redis, "tag:"), map[string][]string{"red": {"p1", "p2"}})
	kit.Equal(t, "dead letters", len(r.letters()), 0)
}

func TestEventsMergeIntoARunThatHasNotStartedWhateverItsKind(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, kit.Settings(t), inbox.Spec{Batch: 50}), t.Context()
	for name, job := range map[string][2]string{
		"rebuild": {"reindex", `{"hashes": "p:*", "field": "tags"}`}, "draw": {"draw", `{"set": "lottery:a", "winners": 1}`}, "purge": {"purge", `{"patterns": ["a:*"], "max": 10}`},
	} {
		kit.Must(r.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: name, Kind: job[0], Params: store.Doc(job[1]), Events: true}))(t)
		r.push(slices.Repeat([]string{`{"type": "run", "job": "` + name + `"}`, forget(7)}, 100)...)
	}
	var consumer sync.WaitGroup
	consumer.Go(func() { r.Inboxes.Consume(ctx, "a consumer, and no worker") })
	t.Cleanup(consumer.Wait)
	kit.Eventually(t, "all are taken", func() bool { return len(kit.Keys(t, r.redis, "[qs][ut]e*")) == 0 })
	params := map[string]store.Doc{}
	for _, run := range r.runs() {
		params[run.Title.String()] = kit.Must(r.Store.Params(ctx, run.ID))(t)
	}
	kit.Equal(t, "runs", len(r.runs()), 4)
	kit.Equal(t, "a repeat adds nothing to a cap", params["purge"], `{"patterns":["a:*"],"max":10}`)
	kit.Equal(t, "a repeat adds nothing to a cap", params["forget-user"], `{"patterns":["user:7:*"],"max":2}`)
}

// hooked returns a rig whose inbox posts to a hook that answers each batch with a status, or with 0 never.
func hooked(t *testing.T, spec inbox.Spec, answer func(items []string) int) *rig {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var delivery struct{ Items []string }
		body, _ := io.ReadAll(request.Body)
		_ = json.Unmarshal(body, &delivery)
		if status := answer(delivery.Items); status != 0 {
			w.WriteHeader(status)
			return
		}
		<-request.Context().Done()
	}))
	t.Cleanup(hook.Close)
	settings := kit.Settings(t)
	settings.Hook, spec.Hook = []string{"app=" + hook.URL}, "app"
	return newRig(t, settings, spec)
}

func numbered(n int) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprintf("%03d", i))
	}
	return items
}

func TestABatchThatTimesOutIsHalved(t *testing.T) {
	t.Parallel()
	taken := make(chan string, 1000)
	r := hooked(t, inbox.Spec{}, func(items []string) int {
		if len(items) > 30 {
			return 0
		}
		for _, item := range items {
			taken <- item
		}
		return http.StatusOK
	})
	r.Hooks.Timeout = 500 * time.Millisecond
	r.push(numbered(100)...)
	r.Work()
	r.drain()
	var firstSeen []string
	for range len(taken) {
		if item := <-taken; !slices.Contains(firstSeen, item) {
			firstSeen = append(firstSeen, item)
		}
	}
	kit.Equal(t, "the items, in order", firstSeen, numbered(100))
}

func TestAHeldBatchGoesBackWhenItsInboxShrinksOrIsDeleted(t *testing.T) {
	t.Parallel()
	r := hooked(t, inbox.Spec{}, func([]string) int { return http.StatusGone })
	held := func(n int) {
		kit.Eventually(t, fmt.Sprint(n, " are held"), func() bool { return kit.Must(r.Inboxes.Flows(t.Context(), r.inbox))(t)[1].Held == n })
	}
	r.push(numbered(150)...)
	r.Work()
	held(100)
	r.inbox.Batch = 10
	r.enable(true)
	held(10)
	kit.Equal(t, "items blamed for the 410", len(r.letters()), 0)
	r.enable(false)
	kit.Eventually(t, "it is deleted", func() bool { return r.Inboxes.Delete(t.Context(), kit.Admin, "events") == nil })
	kit.Equal(t, "the list", kit.Must(r.redis.RPopCount(t.Context(), "queue:normal", 999).Result())(t), numbered(150))
}

func TestAStarvedListGetsABatchAfterTheLongestWait(t *testing.T) {
	t.Parallel()
	var r *rig
	served := make(chan struct{}, 1)
	ready := make(chan struct{})
	r = hooked(t, inbox.Spec{Batch: 1, LongestWait: "1s"}, func(items []string) int {
		<-ready
		if items[0] == "patient" {
			served <- struct{}{}
		}
		r.redis.LPush(t.Context(), "queue:urgent", "busy") // so that list is never empty
		return http.StatusOK
	})
	close(ready)
	r.redis.Run("LPUSH", "queue:urgent", "busy")
	r.push("patient")
	r.Work()
	kit.Eventually(t, "it is served", func() bool { return len(served) == 1 })
}

func TestAClaimIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t), inbox.Spec{})
	client := kit.Must(r.Runs.Targets.Client(t.Context(), r.inbox.Binding))(t)
	for size, want := range map[int]int{500_000: 1, 60_000: 4, 100: 50} {
		r.redis.Run("FLUSHALL")
		r.push(slices.Repeat([]string{strings.Repeat("x", size)}, 50)...)
		batch := kit.Must(client.Claim(t.Context(), redisops.Lists{Keys: r.inbox.Lists, PopFrom: "right"}, "", "next", 1000))(t)
		kit.Equal(t, fmt.Sprint("items of ", size, " bytes in a batch"), len(batch.Items), want)
	}
}

func TestAllDeadLettersAreReplayedOrDroppedInOneRun(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r, ctx := newRig(t, settings, inbox.Spec{Batch: 300}), t.Context()
		for i := range 1200 {
			r.push(strings.Replace(join(i), "spring", []string{"autumn", "autumn", "never"}[i%3], 1))
		}
		r.Work()
		r.drain()
		autumn := kit.Must(r.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "autumn", Prizes: r.lottery().Prizes}))(t)
		r.AtCheckpoint(2, func(store.Run) error { return errors.New("the process died") })
		replayed := r.Do(inbox.LettersKind, inbox.LettersParams{Inbox: "events"})
		kit.Equal(t, "the replay", kit.Result[inbox.LettersResult](t, replayed), inbox.LettersResult{Replayed: 800, FailedAgain: 400})
		kit.Equal(t, "joined", kit.Must(r.Store.Lottery(ctx, autumn.ID))(t).Joined, 800)

		shown := r.letters()
		r.push("a later one")
		r.drain()
		dropped := r.Do(inbox.LettersKind, inbox.LettersParams{Inbox: "events", Drop: true, UpTo: shown[len(shown)-1].ID})
		kit.Equal(t, "dropped", kit.Result[inbox.LettersResult](t, dropped).Dropped, 400)
		kit.Equal(t, "left", len(r.letters()), 1)
	})
}

func TestAnErasureIsCompleteWhenItSaysSoAndWaitsForAReaderWithoutStallingWriters(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r, ctx := newRig(t, settings, inbox.Spec{}), t.Context()
		const address = "qzxj@example.com"
		r.push(`{"type": "lottery.join", "lottery": "spring", "entrant": "`+address+`", "event_id": "`+address+`"}`,
			join(address)+" cut off", strings.Replace(join(address), "spring", "sprnig", 1), strings.ToUpper(address), "unrelated")
		stop := r.Work()
		r.drain()
		stop()
		r.Do(lottery.DrawKind, lottery.DrawParams{Lottery: "spring"})

		driver, source := "sqlite", filepath.Join(settings.Data, app.SQLiteFile)
		if settings.DB != "" {
			driver, source = "pgx", settings.DB
		}
		db := kit.Must(sql.Open(driver, source))(t)
		defer db.Close()
		reader := kit.Must(db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable, ReadOnly: true}))(t)
		kit.OK(t, reader.QueryRow("SELECT count(*) FROM joins").Scan(new(int)))
		kit.Equal(t, "complete beside the reader", kit.Must(r.Lotteries.Erase(ctx, kit.Admin, "spring"))(t), false)
		r.push(join(address))
		r.Work()
		r.drain()
		kit.OK(t, reader.Rollback())
		kit.Eventually(t, "it is complete", func() bool { return !kit.Must(r.Lotteries.Erasing(ctx, r.lottery()))(t) })

		r.push(join(address), strings.Replace(join(address), "lottery.join", "lottery.joined", 1))
		r.drain()
		var kept []string
		for _, letter := range r.letters() {
			kept = append(kept, string(letter.Item))
		}
		kit.Equal(t, "the dead letters' bytes, of which a late join leaves none", slices.Compact(kept), []string{"unrelated", ""})
		for _, file := range kit.Must(filepath.Glob(filepath.Join(settings.Data, app.SQLiteFile+"*")))(t) {
			kit.Equal(t, "the address is in "+file, strings.Contains(strings.ToLower(string(kit.Must(os.ReadFile(file))(t))), "qzxj"), false)
		}
	})
}
