package server_test

import (
	"html"
	"net/url"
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
	kit.Must(s.Lotteries.Add(ctx, kit.Admin, l, "list", lottery.Pasted("ana\nben\ncat")))(t)
	kit.Must(s.Lotteries.Publish(ctx, kit.Admin, l.ID, true))(t)
	public := "GET " + lottery.PublicPath(l)
	visitor, host := kit.NewClient(t, s.url, ""), s.client(access.Marketing)
	visitor.Header.Set("Accept-Language", "zh-CN,zh;q=0.9")
	kit.Contains(t, visitor.Want(public, nil), `<html lang="zh-Hans">`, "开奖时间待定")

	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	kit.OK(t, s.Lotteries.Forfeit(ctx, kit.Admin, l.ID, 1, "no answer"))
	kit.Contains(t, visitor.Want(public, nil), "共 3 人参与", "已放弃“"+html.EscapeString(prize)+"”")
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
