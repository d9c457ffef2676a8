package server_test

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"steward/internal/access"
	"steward/internal/jobs/lottery"
	"steward/internal/problem"
	"steward/internal/server"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestALotterysPagesFollowTheVisitorUnlessItHasALanguage(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, kit.New(t), nil, server.Options{}), t.Context()
	const prize = "<b>{{.Time}}</b>"
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "春节", Prizes: []store.Prize{{Name: prize, Quantity: 1}}, Reserves: 1}))(t)
	s.Enter(l, "ana\nben\ncat")
	kit.Must(s.Lotteries.Publish(ctx, kit.Admin, l.ID, true))(t)
	public := "GET " + lottery.PublicPath(l)
	visitor, host := kit.NewClient(t, s.url, ""), s.client(access.Marketing)
	visitor.Header.Set("Accept-Language", "zh-CN,zh;q=0.9")
	kit.Contains(t, visitor.Want(public, nil), `<html lang="zh-Hans">`, "开奖时间待定")

	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	kit.OK(t, s.Lotteries.Forfeit(ctx, kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "no answer"}))
	kit.Contains(t, visitor.Want(public, nil), "共 3 人参与", "不再获得“"+html.EscapeString(prize)+"”")
	kit.Contains(t, host.Want(public, nil), "from 3 entrants")

	host.Want("POST /lotteries/"+l.ID+"/language", url.Values{"language": {"zh-Hans"}})
	for _, route := range []string{public, "GET /lotteries/" + l.ID + "/certificate", "GET /lotteries/" + l.ID + "/reveal"} {
		chinese, english := host.Want(route, nil).Body, host.Want(route+"?lang=en", nil).Body
		kit.Contains(t, chinese, "3 人参与")
		kit.Contains(t, english, "3 entrants")
		kit.Equal(t, "an argument is missing from "+route, strings.Contains(chinese+english, "no value"), false)
	}
	_, err := s.Lotteries.SetLanguage(ctx, kit.Admin, l.ID, "fr")
	kit.Equal(t, "what is wrong with French", problem.As(err).Field, "language")
}

var notWords = regexp.MustCompile(`(?s)<head>.*?</head>|<(code|pre|textarea)\b.*?</(code|pre|textarea)>|<[^>]*>|&#?\w+;`)

// notTranslated are the Latin words that a Chinese page may show: names of products and formats, and the shop's own data.
var notTranslated = regexp.MustCompile(`(?i)\S*(secret|://|@|\$\{|example)\S*|[0-9a-z]{16}|\S+:\d+\S*|\b(tag|product):\*|\w+/\w+|\bredis \d\S*|` +
	`\b(Steward|Redis|Webhooks?|Standard|Slack|Excel|xlsx|CSV|JSON|SQL|SQLite|SELECT|SHA|UTC|UTF|API|App|[LR]PUSH|cron|GBK|Big5|Unicode|Unix|HTTP|POST|GET|PUT|PATCH|DELETE|HEAD|OK|asynq|charset|default|pending|English|` +
	`search|tag|join|run|Shopify|WooCommerce|Magento|Handle|SKU|sale|source|NAME|URL|string|hash|list|z?set|stream|abc|bad|xff|none|development|drand|Hans|JavaScript|https|` +
	`shop|ops|tester|admin|tags|email|entries|Gift card|Again|Nobody|Did not answer|clean-up|giveaway|second round|weekend|products|events|forget-user|Rebuild)\b`)

func TestEveryPageComesInChinese(t *testing.T) {
	t.Parallel()
	s := startShop(t, "春节")
	admin := s.client(access.Admin)
	admin.Header.Set("Accept-Language", "zh-CN,zh;q=0.9,en;q=0.8")
	pages := map[string]kit.Reply{
		"an error":       admin.Send("GET /lotteries/none", nil),
		"a form's fault": admin.Send("POST /purge", url.Values{"patterns": {"*"}}),
		"a preview":      admin.Want("POST /purge", url.Values{"patterns": {"secret:*"}}),
		"a rehearsal":    admin.Want("GET "+s.pages["lottery-open"]+"/rehearsal", nil),
	}
	for name, path := range s.pages {
		pages[name] = admin.Want("GET "+path, nil)
	}
	for name, page := range pages {
		kit.Contains(t, page, `<html lang="zh-Hans">`)
		text := notTranslated.ReplaceAllString(notWords.ReplaceAllString(page.Body, " "), " ")
		text = regexp.MustCompile(`\b[0-9a-f]{12}\b`).ReplaceAllString(text, " ") // fingerprints
		if left := regexp.MustCompile(`[A-Za-z]{3,}`).FindAllString(text, -1); left != nil {
			t.Errorf("%s has words that are not Chinese: %q", name, left)
		}
	}
	kit.Contains(t, admin.Want("GET "+s.pages["lottery-drawn"]+"/winners.csv", nil), "奖品,参与者,", "已弃奖")
	kit.Contains(t, admin.Want("GET "+s.pages["receipt"]+"/receipt.csv", nil), "行号,结果,", "与第 2 行相同")
	kit.Contains(t, admin.Want("GET /api/v1"+s.pages["run-purge"], nil), `"status":"Deleted 1,500 keys."`)
}

func TestAReadersChoiceOfLanguageOutranksTheBrowsers(t *testing.T) {
	t.Parallel()
	s := serve(t, kit.New(t), nil, server.Options{})
	b := openBrowser(t, s)
	b.signIn(s.user(access.Marketing))
	b.open("/lotteries/new")
	b.press("简体中文")
	b.see("名称和奖品")
	b.fill("#name", "春节抽奖", "[name=prize]", "一等奖")
	b.press("保存抽奖")
	b.see("抽奖已保存。", "还没有参与者")
	b.press("退出登录")
	b.see("登录 Steward")
	b.press("English")
	b.see("Sign in to Steward")
}
