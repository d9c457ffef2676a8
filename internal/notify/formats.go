package notify

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"steward/internal/mail"
	"steward/internal/problem"
	"steward/internal/store"
)

// The formats in which a hook can be notified. The last follows from a mailto: address, and is never chosen.
const (
	JSON     = "json"
	Slack    = "slack"
	DingTalk = "dingtalk"
	Feishu   = "feishu"
	WeCom    = "wecom"
	Mail     = "mail"
)

// A robot is a chat service's way to take a message.
type robot struct {
	// gap is the pause after each message that keeps within the service's rate.
	gap time.Duration
	// throttled are the codes with which it says that the rate has been passed.
	throttled []int
	// post returns the body of a message, and may sign it in the query. The secret may be empty.
	post func(text, secret string, query url.Values) any
}

// DingTalk and WeCom take 20 messages a minute, and Feishu 100. The gaps leave room for a test or two.
var robots = map[string]robot{
	DingTalk: {gap: 3500 * time.Millisecond, throttled: []int{130101, 410100}, post: postToDingTalk},
	WeCom:    {gap: 3500 * time.Millisecond, throttled: []int{45009}, post: postToWeCom},
	Feishu:   {gap: 700 * time.Millisecond, throttled: []int{11232}, post: postToFeishu},
}

// usualFormat is the one that suits the hook's address.
func (h Hook) usualFormat() string {
	switch path := h.url.Path; {
	case h.IsMail():
		return Mail
	case h.url.Hostname() == "hooks.slack.com":
		return Slack
	case strings.HasSuffix(path, "/robot/send"):
		return DingTalk
	case strings.Contains(path, "/open-apis/bot/"):
		return Feishu
	case strings.HasSuffix(path, "/cgi-bin/webhook/send"):
		return WeCom
	}
	return JSON
}

// textPost is a message as both DingTalk and WeCom take it.
type textPost struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

func postToWeCom(text, _ string, _ url.Values) any {
	post := textPost{Type: "text"}
	post.Text.Content = text
	return post
}

// DingTalk signs the time in milliseconds and the secret, with the secret as the key.
func postToDingTalk(text, secret string, query url.Values) any {
	if secret != "" {
		now := strconv.FormatInt(time.Now().UnixMilli(), 10)
		query.Set("timestamp", now)
		query.Set("sign", signature(secret, now+"\n"+secret))
	}
	return postToWeCom(text, "", nil)
}

// Feishu signs nothing, with the time in seconds and the secret as the key.
func postToFeishu(text, secret string, _ url.Values) any {
	var post struct {
		Time    string `json:"timestamp,omitempty"`
		Sign    string `json:"sign,omitempty"`
		Type    string `json:"msg_type"`
		Content struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	post.Type, post.Content.Text = "text", text
	if secret != "" {
		post.Time = strconv.FormatInt(time.Now().Unix(), 10)
		post.Sign = signature(post.Time+"\n"+secret, "")
	}
	return post
}

func signature(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// A note is as much of a stored Message as the formats for people need.
type note struct{ Text, Link string }

// forRobot fits a note in WeCom's 2,048 bytes, which is the least of the limits. A "<" could begin a mention, and no service has an escape for it.
func (n note) forRobot() string {
	const longest = 2000
	text := strings.ReplaceAll(n.Text, "<", "‹")
	if room := max(longest-len(n.Link), 0); len(text) > room {
		text = strings.ToValidUTF8(text[:room], "") + "…"
	}
	return text + "\n" + n.Link
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// tell sends a stored Message in a hook's format.
func (s *Service) tell(ctx context.Context, choice store.HookChoice, id string, stored []byte) error {
	hook, err := s.Find(choice.Name)
	if err != nil {
		return err
	}
	var n note
	if err := json.Unmarshal(stored, &n); err != nil {
		return fmt.Errorf("read a notification: %w", err)
	}
	if robot, is := robots[choice.Format]; is {
		return s.tellRobot(ctx, hook, robot, n)
	}
	switch choice.Format {
	case Mail:
		return s.mail(ctx, hook, id, n)
	case Slack:
		stored, err = json.Marshal(struct {
			Text   string `json:"text"`
			Markup bool   `json:"mrkdwn"`
		}{Text: slackEscaper.Replace(n.Text + "\n" + n.Link)})
	}
	if err != nil {
		return err
	}
	return s.Post(ctx, hook.Name, id, stored)
}

// tellRobot takes the robot's secret out of the hook's address, and finds a failure inside a 200.
func (s *Service) tellRobot(ctx context.Context, hook Hook, robot robot, n note) error {
	address, query := *hook.url, hook.url.Query()
	secret := query.Get("secret")
	query.Del("secret")
	body, err := json.Marshal(robot.post(n.forRobot(), secret, query))
	if err != nil {
		return err
	}
	address.RawQuery = query.Encode()
	answer, err := s.post(ctx, Hook{Name: hook.Name, url: &address}, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return err
	}
	var verdict struct {
		ErrCode, Code *int
		ErrMsg, Msg   string
	}
	if json.Unmarshal(answer, &verdict) != nil || verdict.ErrCode == nil && verdict.Code == nil {
		return problem.New(problem.Unavailable, "notify.not_a_robot", hook.Name)
	}
	code := *cmp.Or(verdict.ErrCode, verdict.Code)
	if code == 0 {
		return nil
	}
	refusal := Refusal{Hook: hook.Name, Status: code, Reason: fmt.Sprintf("%.200s", verdict.ErrMsg+verdict.Msg)}
	if slices.Contains(robot.throttled, code) {
		refusal.RetryAfter = time.Minute
	}
	return refusal
}

func (s *Service) mail(ctx context.Context, hook Hook, id string, n note) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.PostTimeout(), ErrTimeout)
	defer cancel()
	letter := mail.Letter{ID: id, To: hook.recipients, Subject: fmt.Sprintf("Steward: %.120s", n.Text), Text: n.Text + "\n\n" + n.Link + "\n"}
	if err := hook.sender.Send(ctx, letter); err != nil {
		return problem.Wrap(err, problem.Unavailable, "notify.mail_failed", hook.Name, err.Error())
	}
	return nil
}
