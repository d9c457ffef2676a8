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

	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/lottery"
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
	kit.Must(s.Jobs.Save(ctx, kit.Admin, "", schedule.Spec{Name: "j", Kind: purge.Name, NotifySuccess: true, Params: `{"patterns": ["k:*"]}`}))(t)
	kit.Must(s.Jobs.Run(ctx, kit.Admin, "j", nil))(t)
	kit.Open(t, settings).Work()

	key := kit.Must(base64.StdEncoding.DecodeString(strings.TrimPrefix(kit.Must(s.Hooks.Secret(ctx))(t), "whsec_")))(t)
	kit.Eventually(t, "all have come", func() bool { return len(posts) == 4 })
	var events []string
	for range 4 {
		p, mac := <-posts, hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", p.header.Get("Webhook-Id"), p.header.Get("Webhook-Timestamp"), p.body)
		var m notify.Message
		kit.OK(t, json.Unmarshal([]byte(p.body), &m))
		kit.Equal(t, "the post", []any{p.header.Get("Webhook-Signature"), m.Link, strings.Contains(p.body, "ana@")},
			[]any{"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), "https://steward.example/runs/" + m.Run, false})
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
	kit.OK(t, s.Hooks.Choose(t.Context(), by, store.HookChoice{Name: "chat", Slack: true, Notify: true}))
	kit.OK(t, s.Hooks.Test(t.Context(), by, "chat"))
	var slack struct{ Text string }
	kit.OK(t, json.Unmarshal([]byte((<-posts).body), &slack))
	kit.Contains(t, slack.Text, "sent by &lt;!channel&gt;")

	err := s.Hooks.Test(t.Context(), by, "gone")
	kit.Contains(t, err, `Cannot reach the hook "gone"`)
	kit.Equal(t, "the address is in the error", strings.Contains(err.Error(), "secret-path"), false)
}
