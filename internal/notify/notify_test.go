package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/notify"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestMain(m *testing.M) { kit.Seeded(m) }

type post struct {
	header http.Header
	body   string
}

// receiver refuses the first few posts, and passes on the rest.
func receiver(t *testing.T, refusals int64) (string, chan post) {
	posts := make(chan post, 100)
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); count.Add(1) > refusals {
			posts <- post{r.Header, string(body)}
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, posts
}

func TestNotificationsAreSignedRetriedAndSurviveARestart(t *testing.T) {
	t.Parallel()
	r, ctx := kit.StartRedis(t), t.Context()
	url, posts := receiver(t, 2)
	settings := kit.Settings(t, r.URL)
	settings.Hook, settings.PublicURL = []string{"ops=" + url}, "https://steward.example"
	s := kit.Open(t, settings)
	r.Populate("k", 5)
	r.Run("SADD", "lottery:1", "ana@example.com")

	s.Do(purge.Name, purge.Params{Patterns: []keyname.Name{"k:0"}}) // a plain success is no news
	s.Try(purge.Name, purge.Params{Patterns: []keyname.Name{"k:*"}, Max: new(int64(1))})
	s.Do(lottery.DrawKind, lottery.DrawParams{Set: "lottery:1", Winners: 1})
	s.Try(lottery.DrawKind, lottery.DrawParams{Set: "lottery:1", Winners: 1})
	kit.Must(s.Schedule.Save(ctx, kit.Admin, "", schedule.Spec{Name: "j", Kind: purge.Name, NotifySuccess: true, Params: `{"patterns": ["k:*"]}`}))(t)
	kit.Must(s.Schedule.Run(ctx, kit.Admin, "j", nil))(t)
	kit.Open(t, settings).Work()

	key := kit.Must(base64.StdEncoding.DecodeString(strings.TrimPrefix(kit.Must(s.Hooks.Secret(ctx, "ops"))(t), "whsec_")))(t)
	kit.Eventually(t, "all have come", func() bool { return len(posts) == 4 })
	var events []string
	for range 4 {
		p, mac := <-posts, hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", p.header.Get("Webhook-Id"), p.header.Get("Webhook-Timestamp"), p.body)
		var m notify.Message
		kit.OK(t, json.Unmarshal([]byte(p.body), &m))
		kit.Equal(t, "the post: webhook-signature", p.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		kit.Equal(t, "the post: link", m.Link, "https://steward.example/runs/"+m.Run)
		kit.Equal(t, "the post", strings.Contains(p.body, "ana@"), false)
		events = append(events, m.Event)
	}
	kit.Equal(t, "events", slices.Sorted(slices.Values(events)), []string{"draw.finished", "run.failed", "run.stopped", "run.succeeded"})
}

func TestSlacksFormatAndTheTestButton(t *testing.T) {
	t.Parallel()
	url, posts := receiver(t, 0)
	gone := httptest.NewServer(nil)
	gone.Close()
	settings := kit.Settings(t)
	settings.Hook = []string{"chat=" + url, "gone=" + gone.URL + "/secret-path"}
	s, by := kit.Open(t, settings), kit.Admin
	by.Name = "<!channel>"
	kit.OK(t, s.Hooks.Test(t.Context(), by, store.HookChoice{Name: "chat", Format: notify.Slack}))
	var slack struct{ Text string }
	kit.OK(t, json.Unmarshal([]byte((<-posts).body), &slack))
	kit.Contains(t, slack.Text, "sent by &lt;!channel&gt;")

	err := s.Hooks.Test(t.Context(), by, store.HookChoice{Name: "gone"})
	kit.Says(t, err, "notify.unreachable", "fault.refused")
	kit.Equal(t, "the address is in the error", strings.Contains(err.Error(), "secret-path"), false)
}

// failing returns a Steward whose one hook answers as told, and how often that has been asked.
func failing(t *testing.T, answer http.HandlerFunc) (*kit.Steward, *atomic.Int64) {
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	settings := kit.Settings(t)
	settings.Hook = []string{"ops=" + server.URL}
	return kit.Open(t, settings), &asked
}

func alert(t *testing.T, s *kit.Steward, n int) {
	kit.OK(t, s.Store.Tx(t.Context(), func(tx store.Tx) error {
		for range n {
			kit.OK(t, s.Hooks.Alert(tx, store.Run{}, "run.failed", "It failed."))
		}
		return nil
	}))
}

func TestRetryAfterHoldsBackAllOfAHooksMessages(t *testing.T) {
	t.Parallel()
	for _, after := range []string{"3600", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		s, asked := failing(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", after)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		alert(t, s, 3)
		err := s.Hooks.Deliver(t.Context(), "ops")
		kit.Equal(t, "the wait, to ten minutes", notify.RetryAfter(err).Round(10*time.Minute), time.Hour)
		kit.OK(t, s.Hooks.Deliver(t.Context(), "ops"))
		kit.Equal(t, "posts", asked.Load(), 1)
	}
}

func TestTheOutboxOfAHookThatIsDownIsBounded(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	var last atomic.Value
	s, _ := failing(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		last.Store(string(body))
		if !up.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	waiting := func() int { return kit.Must(s.Store.Outbox(t.Context(), "ops"))(t).Waiting }
	alert(t, s, notify.MaxWaiting+25)
	kit.Contains(t, s.Hooks.Deliver(t.Context(), "ops"), "502")
	kit.Equal(t, "waiting", waiting(), notify.MaxWaiting)
	up.Store(true)
	kit.Eventually(t, "all are sent", func() bool { return s.Hooks.Deliver(t.Context(), "ops") == nil && waiting() == 0 })
	kit.Contains(t, last.Load(), "notifications.dropped", "25 notifications")
}

func TestAHookThatIsGoneIsTurnedOff(t *testing.T) {
	t.Parallel()
	s, asked := failing(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	alert(t, s, 2)
	kit.Contains(t, s.Hooks.Deliver(t.Context(), "ops"), "410")
	alert(t, s, 1)
	kit.OK(t, s.Hooks.Deliver(t.Context(), "ops"))
	kit.Equal(t, "posts", asked.Load(), 1)
	kit.Equal(t, "the hooks that Home names", kit.Must(s.Hooks.Gone(t.Context()))(t), []string{"ops"})
	kit.OK(t, s.Hooks.Choose(t.Context(), kit.Admin, store.HookChoice{Name: "ops", Notify: true}))
	kit.Equal(t, "once an admin has chosen", len(kit.Must(s.Hooks.Gone(t.Context()))(t)), 0)
}

func TestOnlyTheHooksFromBeforeAnUpgradeShareASecret(t *testing.T) {
	t.Parallel()
	settings, ctx := kit.Settings(t), t.Context()
	settings.Hook = []string{"old=http://127.0.0.1:1"}
	s := kit.Open(t, settings)
	const shared = "whsec_c2hhcmVk"
	kit.OK(t, s.Store.SetMeta(ctx, "hook secret", shared))
	kit.OK(t, s.Hooks.SettleSecrets(ctx))
	secrets := map[string]bool{shared: true}
	for _, hook := range []string{"old", "new", "newer", "new"} {
		secrets[kit.Must(s.Hooks.Secret(ctx, hook))(t)] = true
	}
	kit.Equal(t, "different secrets", len(secrets), 3)
	kit.Equal(t, "the old hook's", kit.Must(s.Hooks.Secret(ctx, "old"))(t), shared)
}
