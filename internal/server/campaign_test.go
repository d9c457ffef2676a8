package server_test

import (
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	kit "steward/internal/testkit"

	goqr "github.com/piglig/go-qr"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/server"
	"steward/internal/server/api"
	"steward/internal/store"
)

func TestACampaignFromSignUpToAClaimedPrizeInChineseOnAPhone(t *testing.T) {
	t.Parallel()
	settings := kit.Settings(t)
	box := kit.StartMail(t, &settings)
	s := serve(t, kit.Open(t, settings), nil, server.Options{})
	s.Work()
	b := openBrowser(t, s)
	b.signIn(s.user(access.Marketing))
	b.follow("简体中文")
	b.do(chromedp.EmulateViewport(375, 800))
	b.open("/lotteries/new")
	b.press("公开页面和报名")
	b.press("开奖之后")
	b.fill("#name", "春季抽奖", "[name=prize]", "自行车", "#description", "<b>欢迎</b>", "#terms", "每人一次", "#claim_within", "7天")
	b.eval(`document.getElementById("sign_up").click(); ""`)
	b.follow("保存抽奖")
	b.follow("公开")
	admin := b.path()
	l := kit.Must(s.Lotteries.Get(t.Context(), "春季抽奖"))(t)
	others := make([]string, 300)
	for i := range others {
		others[i] = fmt.Sprintf("guest%d@example.com", i)
	}
	s.Enter(l, strings.Join(others, "\n"))

	b.open(lottery.PublicPath(l))
	b.see("<b>欢迎</b>")
	b.fill("#name", "李明", "#email", "li@example.com")
	b.eval(`document.getElementById("consent").click(); ""`)
	b.follow("立即报名")
	b.see("请查收邮件")
	b.open(box.Await("li@", 1).Path())
	kit.Equal(t, "entries once the link is opened", kit.Must(s.Lotteries.Get(t.Context(), l.ID))(t).Joined, 0)
	b.follow("确认参加")
	b.see("报名成功")
	receipt := b.path()

	winner := string(kit.Result[lottery.Result](t, s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})).Winners[0].Entrant)
	b.open(receipt)
	b.see("名单共 301", "你的报名包含在")
	b.eval(`const proof = document.querySelector("#proof pre"); proof.textContent = proof.textContent.replace('"weight": 1', '"weight": 2'); checkProof(); ""`)
	b.see("这份证明不成立")

	b.open(admin)
	b.follow("通知和期限")
	b.see("7 天内领取")
	b.press("发送给 1 位中奖者…")
	b.follow("发送给 1 位中奖者")
	b.see("已通知")
	letters := box.To("<" + winner)
	b.open(letters[len(letters)-1].Path())
	b.fill("#deliver_address", "人民路 1 号")
	b.follow("领取奖品")
	b.see("主办方已收到")
	b.open(admin)
	b.see("已领取", "人民路 1 号")
}

func TestThePublicListenerServesNothingElse(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	web := httptest.NewServer(kit.Must(server.NewPublic(s.App, server.Options{URL: "http://win.example.com"}))(t))
	t.Cleanup(web.Close)
	kit.OK(t, s.Lotteries.Announce(t.Context(), "http://win.example.com"))
	admin := s.client(access.Admin)
	admin.Want("POST /api/v1/lotteries", `{"name": "l", "prizes": [{"name": "Mug", "quantity": 1}], "sign_up": true, "colour": "#FFEE00"}`)
	l := kit.Call[api.Lottery](admin, "POST /lotteries/l/publish", `{"public": true}`)
	code := kit.Must(png.Decode(strings.NewReader(admin.Want("GET /lotteries/l/qr.png", nil).Body)))(t)
	kit.Equal(t, "the QR code", kit.Must(goqr.Decode(code))(t), "http://win.example.com"+l.PublicPath)

	guest := kit.NewClient(t, web.URL, admin.Token)
	for _, route := range s.allRoutes() {
		if !strings.Contains(route, " /p/") && !strings.Contains(route, " /static/") {
			kit.Equal(t, "the answer to "+route, guest.Send(route, nil).Status, http.StatusNotFound)
		}
	}
	kit.Contains(t, guest.Want("GET "+l.PublicPath, nil), "style.css?colour=ffee00")
	kit.Contains(t, guest.Want("GET /p/style.css?colour=ffee00", nil), "--on-campaign: #000")
	entry := url.Values{"email": {"ana@example.com"}, "name": {"Ana"}, "consent": {"false"}}
	kit.Equal(t, "the answer without consent", guest.Send("POST "+l.PublicPath+"/enter", entry).Status, http.StatusUnprocessableEntity)
	entry.Set("consent", "on")
	var receipts, pages []string
	for _, browser := range []*kit.Client{guest, kit.NewClient(t, web.URL, ""), guest} {
		receipt := browser.Want("POST "+l.PublicPath+"/enter", entry).Header.Get("Location")
		receipts = append(receipts, receipt)
		pages = append(pages, strings.ReplaceAll(browser.Want("GET "+receipt, nil).Body, receipt, ""))
	}
	kit.Equal(t, "the receipt on entering again from one browser", receipts[2], receipts[0])
	lacks(t, guest.Want("GET "+l.PublicPath, nil).Body, receipts[0])
	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	kit.Contains(t, guest.Want("GET "+l.PublicPath, nil), receipts[0])
	record, _, err := fair.Verify(strings.NewReader(guest.Want("GET "+l.PublicPath+"/record.json", nil).Body))
	kit.OK(t, err)
	kit.Equal(t, "leaves in the public record", len(record.Leaves), 1)
	kit.Equal(t, "the page for someone who has entered already", pages[1], pages[0])
}

func TestAnEntrantCanClickTwiceGoBackAndKeepASecondTab(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t), t.Context()
	admin := s.client(access.Admin)
	admin.Want("POST /api/v1/lotteries", `{"name": "l", "prizes": [{"name": "Mug", "quantity": 1}], "sign_up": true}`)
	public := kit.Call[api.Lottery](admin, "POST /lotteries/l/publish", `{"public": true}`).PublicPath
	b := openBrowser(t, s)
	clickTwice := func() {
		b.leave(func() {
			b.eval(`{ const button = document.querySelector("form .primary"); setTimeout(() => button.click()); setTimeout(() => button.click(), 5) } ""`)
		})
	}

	b.open(public)
	b.fill("#name", "Ana", "#email", "ana@example.com")
	b.eval(`document.getElementById("consent").click(); ""`)
	clickTwice()
	b.see("Your entry is in")
	receipt := b.path()
	b.back()
	b.see("Enter the draw")
	b.fill("#name", "Ana", "#email", "ana@example.com")
	b.eval(`document.getElementById("consent").checked = true; ""`)
	b.follow("Enter")
	kit.Equal(t, "the receipt after Back", b.path(), receipt)
	kit.Equal(t, "entries", kit.Must(s.Lotteries.Get(ctx, "l"))(t).Joined, 1)

	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: "l"})
	l := kit.Must(s.Lotteries.Get(ctx, "l"))(t)
	winner := func() store.Place { return kit.Must(s.Lotteries.Places(ctx, l))(t)[0] }
	other := openBrowser(t, s)
	other.open(lottery.ClaimPath(l, winner()))
	b.open(lottery.ClaimPath(l, winner()))
	b.fill("#deliver_address", "1 Mill Lane")
	clickTwice()
	b.see("You claimed it")
	lacks(t, b.text(), "other details")

	other.fill("#deliver_phone", "555 0143")
	other.follow("Claim my prize")
	other.see("other details")
	kit.Equal(t, "the details after a stale form", winner().Delivery, store.Delivery{DeliverTo: "Ana", DeliverAddress: "1 Mill Lane"})
	other.follow("Save the details")
	kit.Equal(t, "the details once checked", winner().Delivery, store.Delivery{DeliverTo: "Ana", DeliverPhone: "555 0143", DeliverAddress: "1 Mill Lane"})
}
