package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/jobs/lottery"
	"steward/internal/server"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// party draws 221 winners from as many guests, whose names are of many lengths and not all different.
func party(t *testing.T) (*browser, store.Lottery, []store.Place) {
	s := serve(t, kit.New(t), nil, server.Options{})
	prizes := []store.Prize{{Name: "Bicycle", Quantity: 1}, {Name: "Lamp", Quantity: 20}, {Name: "Mug", Quantity: 200}}
	l := kit.Must(s.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "Party", Prizes: prizes, Zone: "Asia/Shanghai"}))(t)
	list := "email,name\n"
	for i := range 221 {
		name := []string{"Li Wei", "Maximiliane Hohenzollern-Sigmaringen", "Jo", fmt.Sprint("Guest ", i)}[i%4]
		list += fmt.Sprintf("guest%d@site%d.example,%s\n", i/8, i, name)
	}
	s.Enter(l, list)
	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	b := openBrowser(t, s)
	b.signIn(s.user(access.Marketing))
	return b, l, kit.Must(s.Lotteries.Places(t.Context(), l))(t)
}

// onStage returns the winners who show, and fails if any text of theirs is outside its cell or the screen.
func (b *browser) onStage() (captions []string) {
	b.t.Helper()
	kit.OK(b.t, json.Unmarshal([]byte(b.eval(`JSON.stringify([...document.querySelectorAll("#board li:has(strong)")].map((cell) => {
		const range = document.createRange();
		range.selectNodeContents(cell);
		const text = range.getBoundingClientRect(), box = cell.getBoundingClientRect();
		const inside = (a, b) => a.left >= b.left && a.top >= b.top && a.right <= b.right && a.bottom <= b.bottom;
		const legible = parseFloat(getComputedStyle(cell).fontSize) >= 20;
		return legible && inside(text, box) && inside(box, {left: 0, top: 0, right: innerWidth, bottom: innerHeight}) ? cell.innerText : "LOST " + cell.innerText;
	}))`)), &captions))
	for _, caption := range captions {
		kit.Equal(b.t, caption+" cannot be read", strings.HasPrefix(caption, "LOST"), false)
	}
	return captions
}

func TestARevealShowsEveryWinnerInsideTheScreen(t *testing.T) {
	t.Parallel()
	b, l, places := party(t)
	b.do(chromedp.EmulateViewport(1920, 1080))
	b.open("/lotteries/" + l.ID + "/reveal")
	var shown []string
	for range 60 {
		b.do(chromedp.KeyEvent(kb.PageDown))
		shown = append(shown, b.onStage()...)
		if rolling := b.eval(`document.querySelector(".rolling")?.innerText ?? "***"`); !strings.Contains(rolling, "***") {
			t.Fatalf("%q rolls unmasked", rolling)
		}
	}
	b.see("Congratulations")
	var names []string
	for _, caption := range shown {
		names = append(names, strings.Split(caption, "\n")[0])
	}
	var want []string
	for _, p := range slices.Concat(places[21:], places[1:21], places[:1]) {
		want = append(want, p.Name)
	}
	kit.Equal(t, "the winners shown", names, want)
	kit.Equal(t, "how many can be told apart", len(slices.Compact(slices.Sorted(slices.Values(shown)))), len(places))

	for range 5 { // to the last page of mugs
		b.do(chromedp.KeyEvent(kb.PageUp))
	}
	b.see("181–200 / 200")
	b.tabTo("Full screen", kb.Enter)
	kit.Eventually(t, "it is in full screen", func() bool { return b.eval(`document.fullscreenElement ? "yes" : ""`) == "yes" })
	b.press("Mask names")
	b.see("181–200 / 200", "***")
	kit.Equal(t, "it is still in full screen", b.eval(`document.fullscreenElement ? "yes" : ""`), "yes")
	kit.Equal(t, "masked winners told apart", len(slices.Compact(slices.Sorted(slices.Values(b.onStage())))), 20)
	b.press("One at a time")
	b.leave(func() { b.eval(`setTimeout(() => location.reload()); ""`) })
	b.see("181 / 200", "***")
	kit.Equal(t, "winners on stage", len(b.onStage()), 1)
}

func TestAnOpenRevealFollowsAForfeit(t *testing.T) {
	t.Parallel()
	s := serve(t, kit.New(t), nil, server.Options{})
	l := kit.Must(s.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "Party", Prizes: lottery.Prizes(1), Reserves: 1}))(t)
	s.Enter(l, "anabel\nbenedict")
	s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
	places := kit.Must(s.Lotteries.Places(t.Context(), l))(t)
	b := openBrowser(t, s)
	b.signIn(s.user(access.Marketing))
	b.open("/lotteries/" + l.ID + "/reveal#step=3")
	b.see(places[0].Entrant.String())
	kit.OK(t, s.Lotteries.Forfeit(t.Context(), kit.Admin, l.ID, lottery.Forfeiture{Position: 1, Reason: "Absent"}))
	b.see(places[1].Entrant.String())
}

func TestALongCertificatePrintsEveryRow(t *testing.T) {
	t.Parallel()
	b, l, places := party(t)
	b.open("/lotteries/" + l.ID + "/certificate")
	pdf := kit.Must(chromedp.Call(b.tab(), page.PrintToPDF, page.PrintToPDFParams{}))(t).Data
	read := exec.CommandContext(t.Context(), kit.Find(t, "pdftotext"), "-layout", "-", "-")
	read.Stdin = bytes.NewReader(pdf)
	text := string(kit.Must(read.Output())(t))
	// Rows that were printed over each other, or over the hashes, would share their lines.
	rows := regexp.MustCompile(`(?m)^\s*(Bicycle|Lamp|Mug)\s+(\S.*?)\s+(guest\S+)$`).FindAllStringSubmatch(text, -1)
	var printed, want []string
	for _, row := range rows {
		printed = append(printed, strings.Join(row[1:], " "))
	}
	for _, p := range places {
		want = append(want, fmt.Sprint(l.Prizes[p.Tier-1].Name, " ", p.Name, " ", string(p.Entrant)))
	}
	kit.Equal(t, "the rows", printed, want)
	_, after, _ := strings.Cut(text, string(places[len(places)-1].Entrant))
	kit.Contains(t, after, fair.SeedHash(l.Seed), "scheduler verify")
}
