package inbox_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/app"
	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/redisops"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

// A rig has an inbox on two lists, a lottery and a job that events may start.
type rig struct {
	*kit.Steward
	t     *testing.T
	redis *kit.Redis
	proxy *kit.Proxy
	inbox store.Inbox
}

func newRig(t *testing.T, settings app.Settings, spec inbox.Spec) *rig {
	r := &rig{t: t, redis: kit.StartRedis(t)}
	r.proxy = kit.StartProxy(t, r.redis.Addr)
	settings.Target = []string{r.proxy.URL}
	r.Steward = kit.Open(t, settings)
	spec.Name, spec.Lists = "events", []string{"queue:urgent", "queue:normal"}
	r.inbox = kit.Must(r.Inboxes.Save(t.Context(), kit.Admin, "", spec))(t)
	kit.Must(r.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "spring", Prizes: lottery.Prizes(1)}))(t)
	r.saveJob("forget-user", true)
	return r
}

func (r *rig) saveJob(name string, events bool) {
	params := kit.Doc(purge.Params{Patterns: []keyname.Name{"user:${id}:*"}, Max: new(int64(2))})
	existing, _ := r.Store.Job(r.t.Context(), name)
	kit.Must(r.Schedule.Save(r.t.Context(), kit.Admin, existing.ID, schedule.Spec{Name: name, Kind: purge.Name, Events: events, Params: params}))(r.t)
}

func (r *rig) push(items ...string) {
	kit.OK(r.t, r.redis.LPush(r.t.Context(), "queue:normal", items).Err())
}

func (r *rig) drain() {
	kit.Eventually(r.t, "the inbox is drained", func() bool { return len(kit.Keys(r.t, r.redis, "[qs][ut]e*")) == 0 })
	kit.Eventually(r.t, "its runs are over", func() bool {
		return !slices.ContainsFunc(r.runs(), func(run store.Run) bool { return run.State != store.Succeeded })
	})
}

func (r *rig) runs() []store.Run {
	return kit.Must(r.Store.Runs(r.t.Context(), store.RunFilter{}, store.Page{Limit: 999}))(r.t)
}

func (r *rig) letters() []store.DeadLetter {
	letters := kit.Must(r.Store.DeadLetters(r.t.Context(), r.inbox.ID, store.Page{Limit: 99}))(r.t)
	slices.Reverse(letters)
	return letters
}

func (r *rig) joined() int64 { return kit.Must(r.Store.Lottery(r.t.Context(), "spring"))(r.t).Joined }

func join(entrant any) string {
	return fmt.Sprintf(`{"type": "lottery.join", "lottery": "spring", "entrant": "%v"}`, entrant)
}
func forget(id any) string {
	return fmt.Sprintf(`{"type": "run", "job": "forget-user", "args": {"id": "%v"}}`, id)
}

func TestBadItemsBecomeDeadLettersAndTheRestGoOn(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r := newRig(t, settings, inbox.Spec{})
		r.saveJob("closed", false)
		kit.Must(r.Indexes.Save(t.Context(), kit.Admin, "", tagindex.Definition{Name: "products", Hashes: "product:*", Field: "tags"}))(t)
		r.redis.Run("MSET", "user:1:a", 1, "user:12:a", 1, "user:*:a", 1, "user:7:a", 1)
		r.redis.Run("HSET", "product:p1", "tags", "new")
		bad := [][2]string{
			{"\x00not json\xff", "not UTF-8"}, {"", "not a JSON object"}, {`{"type": "reboot"}`, "The type must be"}, {forget(""), "cannot be empty"}, {join(`\u0000`), "cannot be used"},
			{forget("55 "), "begins or ends with a space"},
			{`{"type": "run", "job": "closed", "args": {"id": "7"}, "event_id": "e"}`, "not been opened to events"}, {`{"type": "run", "job": "no\u0000ne"}`, "no such job"},
			{join(strings.Repeat("x", inbox.MaxItemBytes)), "larger than 64 KB"},
		}
		r.push(join("a"), forget("*"))
		for _, item := range bad {
			r.push(item[0])
		}
		r.push(`{"type": "run", "job": "forget-user", "args": {"id": 1}}`, `{"type": "tags.refresh", "index": "products", "item": "p1"}`, join("b"))
		r.Work()
		r.drain()
		kit.Equal(t, "the effects", r.joined(), 2)
		kit.Equal(t, "the effects: keys", kit.Keys(t, r.redis, "user:*"), []string{"user:12:a", "user:7:a"})
		kit.Equal(t, "the effects", kit.Sets(t, r.redis, "tag:")["new"], []string{"p1"})
		kit.Equal(t, "flows", kit.Must(r.Inboxes.Flows(t.Context(), r.inbox))(t), []inbox.Flow{{List: "queue:urgent"}, {List: "queue:normal", LastHour: 14, LastDay: 14}})

		letters := r.letters()
		kit.Equal(t, "dead letters", len(letters), len(bad))
		for i, listed := range letters {
			_, letter, err := r.Inboxes.Letter(t.Context(), "events", listed.ID)
			kit.Equal(t, "its bytes: item", string(letter.Item), bad[i][0])
			kit.OK(t, err)
			kit.Contains(t, letter.Reason, bad[i][1])
		}
		r.saveJob("closed", true)
		kit.OK(t, r.Inboxes.Drop(t.Context(), kit.Admin, "events", letters[0].ID))
		replayed := r.Do(inbox.LettersKind, inbox.LettersParams{Inbox: "events"})
		kit.Equal(t, "the replay", kit.Result[inbox.LettersResult](t, replayed), inbox.LettersResult{Replayed: 1, FailedAgain: len(bad) - 2})
		r.drain()
		kit.Equal(t, "after the replay", len(r.letters()), len(bad)-2)
		kit.Equal(t, "after the replay: keys", kit.Keys(t, r.redis, "user:*"), []string{"user:12:a"})
	})
}

func TestAnEventActsOnceThroughLostRepliesRepeatsAndSeveralConsumers(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		r := newRig(t, settings, inbox.Spec{Batch: 10})
		r.Work()
		kit.Open(t, r.Settings).Work()
		for round := range 3 {
			r.proxy.LoseReply("LMPOP")
			for i := range 25 {
				r.push(fmt.Sprintf(`{"type": "lottery.join", "lottery": "spring", "entrant": "%d-%d", "event_id": %d}`, round, i, 20*round+i))
			}
			r.drain()
		}
		// A consumer that dies after its commit leaves the batch to be claimed again.
		for range 2 {
			r.redis.Run("RPUSH", "steward:inbox:"+r.inbox.ID, "batch-1", "queue:normal", forget(1))
			r.push(join("wake"))
			r.drain()
		}
		kit.Equal(t, "r.joined()", r.joined(), 66)
		kit.Equal(t, "number of r.runs()", len(r.runs()), 1)
		kit.Equal(t, "r.proxy.Lost() > 0", r.proxy.Lost() > 0, true)
	})
}

func TestAThousandEventsCostOneOrTwoScans(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t), inbox.Spec{Batch: 100})
	kit.Pipelined(t, r.redis, 1100, func(pipe redis.Pipeliner, i int) {
		pipe.MSet(t.Context(), fmt.Sprintf("user:%d:a", i), 1, fmt.Sprintf("user:%d:b", i), 1)
		if i < 1000 {
			pipe.LPush(t.Context(), "queue:normal", forget(i))
		}
	})
	// The first run is held until every event is in, as a scan of a large keyspace would hold it.
	r.AtCheckpoint(1, func(store.Run) error {
		kit.Eventually(t, "all are taken", func() bool { return len(kit.Keys(t, r.redis, "[qs][ut]e*")) == 0 })
		return nil
	})
	r.Work()
	r.drain()
	kit.Equal(t, "DBSIZE", r.redis.Run("DBSIZE"), "200")
	kit.Equal(t, "len(r.runs()) <= 2", len(r.runs()) <= 2, true)
}

func TestJoinsThatWaitedThroughDowntimeAreInTheLateDraw(t *testing.T) {
	t.Parallel()
	r := newRig(t, kit.Settings(t), inbox.Spec{Batch: 1})
	l := kit.Must(r.Store.Lottery(t.Context(), "spring"))(t)
	l.DrawAt = store.At(time.Now().Add(-time.Hour))
	kit.OK(t, r.Store.Tx(t.Context(), func(tx store.Tx) error { return r.Store.SaveLottery(tx, l) }))
	r.push(join("a"), join("b"), join("c"))
	r.redis.Run("SAVE")
	r.redis.Server.Kill() // the machine boots, and Steward is up before Redis
	r.Work()
	kit.Eventually(t, "the inbox is stuck", func() bool { return kit.Must(r.Store.Inbox(t.Context(), "events"))(t).Trouble != "" })
	r.redis.Restart()
	kit.Eventually(t, "it is drawn", func() bool { return kit.Must(r.Store.Lottery(t.Context(), l.ID))(t).Entrants == 3 })
	r.push(join("too late"))
	r.drain()
	kit.Says(t, r.letters()[0].Reason, "lottery.entries_closed")
}

func TestAHookGetsEveryItemInOrderOfUrgency(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var accepted []keyname.Name
	outage := []int{http.StatusServiceUnavailable, http.StatusBadRequest, http.StatusBadRequest, http.StatusBadRequest}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var d inbox.Delivery
		switch err := json.NewDecoder(request.Body).Decode(&d); {
		case len(outage) > 0: // it turns away a whole batch of two, which must then wait
			w.WriteHeader(outage[0])
			outage = outage[1:]
		case err != nil || slices.Contains(d.Items, "poison"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			accepted = append(accepted, d.Items...)
		}
	}))
	defer hook.Close()
	settings := kit.Settings(t)
	settings.Hook = []string{"pay=" + hook.URL}
	r := newRig(t, settings, inbox.Spec{Hook: "pay", PopFrom: "left"})
	r.redis.Run("RPUSH", "queue:normal", "pay-101", "poison", "pay-\xff")
	r.redis.Run("RPUSH", "queue:urgent", "pay-1", "pay-2")
	stop := r.Work()
	r.drain()
	kit.Says(t, r.Inboxes.Delete(t.Context(), kit.Admin, "events"), "inbox.busy")
	stop()
	kit.Equal(t, "accepted", accepted, []keyname.Name{"pay-1", "pay-2", "pay-101", "pay-\xff"})
	kit.Equal(t, "item", string(r.letters()[0].Item), "poison")
	kit.OK(t, r.Inboxes.Delete(t.Context(), kit.Admin, "events"))
}

func TestAnOutageDoesNotUseUpTheTriesOfAnItem(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer hook.Close()
	settings := kit.Settings(t)
	settings.Hook = []string{"pay=" + hook.URL}
	r := newRig(t, settings, inbox.Spec{Hook: "pay"})
	batch, refusals := redisops.Batch{ID: "b", List: "queue:normal", Items: []string{"pay-101"}}, 0
	try := func(answer int64) error {
		status.Store(answer)
		return inbox.Handle(r.Inboxes, t.Context(), r.inbox, batch, &refusals, func(store.Tx, inbox.Outcome) error { return nil })
	}
	for range 100 {
		kit.Contains(t, try(http.StatusServiceUnavailable), "503")
	}
	for range 7 {
		kit.Contains(t, try(http.StatusInternalServerError), "500")
	}
	kit.OK(t, try(http.StatusInternalServerError))
	kit.Equal(t, "the dead letter", string(r.letters()[0].Item), "pay-101")
}

func TestOnAClusterTheListsNeedOneHashTag(t *testing.T) {
	t.Parallel()
	c := kit.StartCluster(t)
	s := kit.New(t, c.URL)
	_, err := s.Inboxes.Save(t.Context(), kit.Admin, "", inbox.Spec{Name: "x", Lists: []string{"queue:urgent", "queue:normal"}})
	kit.Contains(t, err, "{queue}:urgent, {queue}:normal")
	in := kit.Must(s.Inboxes.Save(t.Context(), kit.Admin, "", inbox.Spec{Name: "x", Lists: []string{"{queue}:urgent", "{queue}:normal"}}))(t)
	s.Work()
	kit.OK(t, c.Client.LPush(t.Context(), "{queue}:normal", "item").Err())
	kit.Eventually(t, "it is taken", func() bool { return kit.Must(s.Inboxes.Flows(t.Context(), in))(t)[1].LastHour == 1 })
}
