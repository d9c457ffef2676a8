package message

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func check(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTheFirstPreferenceThatSuitsDecides(t *testing.T) {
	for _, c := range []struct {
		preferences []string
		want        string
	}{
		{nil, "en"},
		{[]string{"", "zh-CN,zh;q=0.9,en;q=0.8"}, "zh-Hans"},
		{[]string{"", "en-GB,zh;q=0.5"}, "en"},
		{[]string{"", "de-DE"}, "en"},
		{[]string{"en", "zh-CN"}, "en"},
		{[]string{"not a tag", "zh"}, "zh-Hans"},
	} {
		check(t, "the language for "+strings.Join(c.preferences, " then "), Best(c.preferences...).Tag, c.want)
	}
}

func TestAStoredMessageIsSaidInTheReadersLanguage(t *testing.T) {
	at := time.Date(2027, 2, 6, 20, 0, 0, 0, time.FixedZone("Asia/Shanghai", 8*3600))
	for _, c := range []struct {
		message          Message
		english, chinese string
	}{
		{"", "", ""},
		{Time(at), "Sat 6 Feb 2027, 20:00 Asia/Shanghai (UTC+08:00)", "2027年2月6日 20:00（Asia/Shanghai，UTC+08:00）"},
		{Roughly(3 * time.Hour), "3 hours", "3 小时"},
		{New("purge.deleted", New("count.keys", 1)), "Deleted 1 key.", "已删除 1 个键。"},
		{New("purge.deleted", New("count.keys", 1200)), "Deleted 1,200 keys.", "已删除 1,200 个键。"},
		{Sentences("runner.paused", "", "runner.finished"), "Paused. Finished.", "已暂停。已完成。"},
		{Of(errors.New("a fault")), "a fault", "a fault"},
		{New("common.labelled", "{2}", "a\n\x1b\xff"), `{2}: a\n\x1b\xff`, `{2}：a\n\x1b\xff`},
		{"later.unknown", "later.unknown", "later.unknown"},
	} {
		stored := FromStored(c.message.Stored())
		check(t, "the English", English.Say(stored), c.english)
		check(t, "the Chinese", Chinese.Say(stored), c.chinese)
	}
}

func TestSentencesOfSchema5StayAsTheyAre(t *testing.T) {
	for _, sentence := range []string{"Deleted 5 keys.", "runner.paused", `["runner.paused"]`, "[new] 100% {1}"} {
		check(t, "the words", Chinese.Say(FromStored(sentence)), sentence)
	}
}

func TestTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		said := Chinese.Say(FromStored(Text(text).Stored()))
		if strings.ContainsFunc(said, unicode.IsControl) || !strings.ContainsFunc(text, unicode.IsControl) && said != text {
			t.Fatalf("%q became %q", text, said)
		}
		Chinese.Say(Message(`[` + text)) // as from a cookie that was tampered with; it must not panic
	})
}
