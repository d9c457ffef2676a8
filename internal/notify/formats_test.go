package notify_test

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/store"
	kit "steward/internal/testkit"

	"net/http"
)

func signed(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprint(mac, text)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

type robotPost struct {
	Timestamp, Sign string
	Text            struct{ Content string }
	Content         struct{ Text string }
}

// A service is the rules of one's robots. It answers 200 whatever it thinks of a post.
type service struct {
	path      string
	perMinute int
	// judge returns a refusal, or nothing.
	judge          func(r *http.Request, post robotPost) string
	fine, tooQuick string
}

func recent(timestamp string, unit time.Duration) bool {
	n, _ := strconv.ParseInt(timestamp, 10, 64)
	return time.Since(time.Unix(0, n*int64(unit))).Abs() < time.Hour
}

var services = map[string]service{
	notify.DingTalk: {"/robot/send?access_token=t&secret=", 20, func(r *http.Request, _ robotPost) string {
		if at := r.FormValue("timestamp"); !recent(at, time.Millisecond) || r.FormValue("sign") != signed("right", at+"\nright") || r.FormValue("access_token") != "t" {
			return `{"errcode": 310000, "errmsg": "sign not match"}`
		}
		return ""
	}, `{"errcode": 0, "errmsg": "ok"}`, `{"errcode": 130101, "errmsg": "send too fast"}`},
	notify.Feishu: {"/open-apis/bot/v2/hook/t?secret=", 100, func(_ *http.Request, post robotPost) string {
		if !recent(post.Timestamp, time.Second) || post.Sign != signed(post.Timestamp+"\nright", "") {
			return `{"code": 19021, "msg": "sign match fail"}`
		}
		return ""
	}, `{"code": 0, "msg": "success"}`, `{"code": 11232, "msg": "frequency limited"}`},
	notify.WeCom: {"/cgi-bin/webhook/send?key=", 20, func(r *http.Request, post robotPost) string {
		if r.FormValue("key") != "right" || len(post.Text.Content) > 2048 {
			return `{"errcode": 93000, "errmsg": "invalid webhook url"}`
		}
		return ""
	}, `{"errcode": 0, "errmsg": "ok"}`, `{"errcode": 45009, "errmsg": "api freq out of limit"}`},
}

func TestRobotsAreSignedPacedAndHeardInsideA200(t *testing.T) {
	t.Parallel()
	for name, rules := range services {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var throttling atomic.Bool
			robot := kit.StartApplication(t, func(w http.ResponseWriter, r *http.Request) {
				var post robotPost
				if json.NewDecoder(r.Body).Decode(&post) != nil || throttling.Load() {
					fmt.Fprint(w, rules.tooQuick)
					return
				}
				fmt.Fprint(w, cmp.Or(rules.judge(r, post), rules.fine))
			})
			settings, ctx := kit.Settings(t), t.Context()
			settings.Hook = []string{"ops=" + robot.URL + rules.path + "right", "bad=" + robot.URL + rules.path + "wrong"}
			s := kit.Open(t, settings)
			kit.OK(t, s.Hooks.Choose(ctx, kit.Admin, store.HookChoice{Name: "bad"}))
			kit.Says(t, s.Hooks.Test(ctx, kit.Admin, store.HookChoice{Name: "bad"}), "notify.refused")

			waiting := func() int {
				_ = s.Hooks.Deliver(ctx, "ops") // a failure shows in the outbox
				return kit.Must(s.Store.Outbox(ctx, "ops"))(t).Waiting
			}
			for range 2 {
				text := message.Text(`<at user_id="all"></at> <@all> ` + strings.Repeat("长", 900))
				kit.OK(t, s.Store.Tx(ctx, func(tx store.Tx) error { return s.Hooks.Alert(tx, store.Run{ID: "7"}, "run.failed", text) }))
			}
			kit.Eventually(t, "both are accepted", func() bool { return waiting() == 0 })
			posts := robot.Requests()[1:]
			var post robotPost
			kit.OK(t, json.Unmarshal([]byte(posts[0].Body), &post))
			kit.Contains(t, post.Text.Content+post.Content.Text, "‹at", "‹@all", "/runs/7")
			kit.Equal(t, "they keep within the rate", posts[1].At.Sub(posts[0].At) > time.Minute/time.Duration(rules.perMinute), true)
			kit.Equal(t, "the secret is in the address", strings.Contains(posts[0].URI, "secret"), false)

			throttling.Store(true)
			alert(t, s, 1)
			kit.Eventually(t, "it is refused", func() bool { return waiting() == 1 && len(robot.Requests()) == 4 })
			kit.Says(t, kit.Must(s.Store.Outbox(ctx, "ops"))(t).Error, "notify.refused")
		})
	}
}

func TestMail(t *testing.T) {
	t.Parallel()
	settings := kit.Settings(t)
	box := kit.StartMail(t, &settings)
	settings.Hook = []string{"ops=mailto:a@example.com,b@example.com, old=mailto:gone@example.com"}
	s := kit.Open(t, settings)

	kit.OK(t, s.Store.Tx(t.Context(), func(tx store.Tx) error {
		return s.Hooks.Alert(tx, store.Run{ID: "7"}, "run.failed", message.Text("夜间 failed\r\nBcc: c@example.com"))
	}))
	kit.OK(t, s.Hooks.Deliver(t.Context(), "ops"))
	letter := box.Await("a@example.com", 1)
	kit.Equal(t, "the headers", []string{letter.Subject, letter.Header.Get("To"), letter.Header.Get("Bcc")},
		[]string{`Steward: 夜间 failed\r\nBcc: c@example.com`, "<a@example.com>, <b@example.com>", ""})
	kit.Contains(t, letter.Text, "/runs/7")
	kit.Contains(t, s.Hooks.Deliver(t.Context(), "old"), "no such user")
}
