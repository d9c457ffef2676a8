package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"steward/internal/access"
	"steward/internal/fair"
	"steward/internal/table"
	kit "steward/internal/testkit"
)

func TestAnAdminPurgesDrawsAndRepairsInABrowser(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Work()
	b := openBrowser(t, s)

	b.open("/setup/" + kit.Must(s.Accounts.SetupLink(t.Context()))(t))
	b.fill("#name", "Admin", "#password", password)
	b.press("Make the account")
	b.see("Welcome")
	b.press("Sign out")
	b.see("You are signed out")
	b.signIn("admin")

	s.redis.Populate("tmp", 100_000)
	s.redis.Populate("tmpx", 500)
	kept := kit.Keys(t, s.redis, "tmpx:*")
	b.press("Purge keys")
	b.see("Patterns")
	b.fill("#patterns", "*")
	b.press("Preview")
	b.see("could match everything", "I mean it")
	b.fill("#patterns", "tmp:*")
	b.press("Preview")
	b.see("keys would be deleted", s.redis.Addr)
	kit.Equal(t, "fields beside the preview", b.eval(`String(document.querySelector("textarea"))`), "null")
	b.press("Change it")
	b.see("Filters and pace")
	b.press("Preview")
	b.press("Delete from default")
	b.see("Succeeded", "Deleted 100,000 keys")
	kit.Equal(t, "the keys left", kit.Keys(t, s.redis, "*"), kept)

	s.redis.Run("SADD", "lottery:1", "u1", "u2", "u3", "u4", "u5")
	b.open("/lotteries/new")
	b.press("Take entrants from your website or app")
	b.fill("#name", "Flash draw", "[name=prize]", "Mug", "[name=quantity]", "2", "#set", "lottery:1", "#zone", "UTC")
	for ahead := 3 * time.Second; !strings.Contains(b.text(), "The lottery is saved"); ahead *= 2 { // a slow machine needs longer
		b.fill("#draw_at", time.Now().UTC().Add(ahead).Format("2006-01-02T15:04:05"))
		b.eval(`document.querySelector("[role=alert]")?.remove()`)
		b.press("Save the lottery")
		kit.Eventually(t, "the form is answered", func() bool {
			return strings.Contains(b.text(), "is saved") || strings.HasPrefix(b.eval(`document.querySelector("[role=alert]").innerText`), "That time")
		})
	}
	b.see("from 5 entrants", "3 left")
	winners := strings.Fields(b.eval(`[...document.querySelectorAll(".winner > div")].map((w) => w.firstChild.textContent).join(" ")`))
	kit.Equal(t, "winners and those left", slices.Sorted(slices.Values(append(winners, kit.Sets(t, s.redis, "lottery:")["1"]...))), []string{"u1", "u2", "u3", "u4", "u5"})

	s.redis.Run("HSET", "product:p1", "tags", "summer, sale")
	s.redis.Run("SADD", "tag:winter", "p1")
	b.open("/indexes/new")
	b.see("The source wins")
	b.fill("#name", "products", "#hashes", "product:*", "#field", "tags", "#zone", "Asia/Taipei")
	b.see("03:00 Asia/Taipei")
	b.fill("#repeat", "cron", "#cron", "@every 1s")
	b.press("Save the index")
	b.see("The index is saved")
	kit.Eventually(t, "a tick has repaired the index", func() bool { return fmt.Sprint(kit.Sets(t, s.redis, "tag:")) == "map[sale:[p1] summer:[p1]]" })
	b.press("Search")
	b.see("All of")
	b.fill("#all", "summer, sale")
	b.press("Search")
	b.see("Items found: 1", "p1")
}

func TestMarketingGoesFromASpreadsheetToPublishedWinners(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Work()
	b := openBrowser(t, s)
	b.signIn(s.user(access.Marketing))

	rows := [][]string{{"Autumn entries"}, {}, {"Full name", "E-mail"}, {"Nobody", ""}, {"Again", "GUEST0@example.com"}}
	for i := range 12 {
		rows = append(rows, []string{fmt.Sprintf("<b>Guest</b> Number%d", i), fmt.Sprintf("guest%d@example.com", i)})
	}
	file := kit.Must(os.Create(filepath.Join(t.TempDir(), "entries.xlsx")))(t)
	kit.OK(t, table.WriteXLSX(file, slices.Values(rows)))
	kit.OK(t, file.Close())

	b.press("New lottery")
	b.see("Name and prizes")
	b.press("Add a prize")
	b.fill("#name", "Autumn draw", "[name=prize]", "Bicycle", ".prize:nth-of-type(3) [name=prize]", "Cap", ".prize:nth-of-type(3) [name=quantity]", "2", "#reserves", "1",
		"#zone", "America/New_York", "#draw_at", "2047-11-03T01:30")
	b.press("Save the lottery")
	b.see("occurs twice", "The second time")
	b.fill("#draw_at", "2047-03-10T02:30")
	b.press("Save the lottery")
	b.see("does not exist in America/New_York")
	b.fill("#draw_at", "")
	b.press("Save the lottery")
	b.see("There are no entrants yet")
	page := b.path()

	b.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{file.Name()}))
	b.press("Upload")
	b.see("The first rows", "guest0@example.com", "<b>Guest</b> Number0")
	b.press("Add the entrants")
	b.see("14 rows: 12 added, 1 repeated, 1 rejected")
	b.press("See the receipt")
	b.see("the id is empty", "the same as row 5")

	b.open(page)
	b.press("Rehearse")
	b.see("only a rehearsal")
	b.open(page)
	b.press("Publish")
	b.see("Take it down")
	public := strings.TrimPrefix(b.eval(`document.getElementById("public-link").href`), s.url)
	b.press("Draw now…")
	b.press("Draw now")
	b.see("from 12 entrants", "Reserves, next first")

	b.press("Forfeit…")
	b.fill("[name=reason]", "Could not be reached")
	b.press("Record the forfeit")
	b.see("From the reserves", "forfeited Bicycle: Could not be reached")

	record := kit.Must(chromedp.Run(b.tab(), chromedp.Evaluate[string](`fetch(location.pathname + "/record.json").then((r) => r.text())`, chromedp.EvalAwaitPromise)))(t)
	verified, hash, err := fair.Verify(strings.NewReader(record))
	kit.OK(t, err)
	b.press("Reveal on a big screen")
	b.see("12 entrants")
	for _, shown := range []string{"The 2 winners are", "Stop", verified.Places[1].Name, "The winner is", "Stop", verified.Places[3].Name} {
		b.do(chromedp.KeyEvent(kb.PageDown))
		b.see(shown)
	}

	seen := kit.NewClient(t, s.url, "").Want("GET "+public, nil).Body
	kit.Contains(t, seen, hash, verified.ListHash, verified.SeedHash, "g***@e***.com", "forfeited Bicycle", "<strong>before the draw")
	for _, secret := range []string{"guest", "Number", "Could not be reached", verified.Seed} {
		if strings.Contains(seen, secret) {
			t.Errorf("the public page shows %q", secret)
		}
	}
}

func TestALotteryIsRunByKeyboardAlone(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Work()
	b := openBrowser(t, s)
	b.open("/")
	b.tabTo("Name", s.user(access.Marketing))
	b.tabTo("Password", password+kb.Enter)
	b.see("Needs attention")
	b.tabTo("New lottery", kb.Enter)
	b.see("Name and prizes")
	b.tabTo("Name", "Autumn draw")
	b.tabTo("Prize", "Bicycle")
	b.tabTo("Save the lottery", kb.Enter)
	b.see("There are no entrants yet")
	b.tabTo("Or paste a list", "ida@example.com")
	b.tabTo("Check them", kb.Enter)
	b.see("The first rows")
	b.tabTo("Add the entrants", kb.Enter)
	b.see("1 added", "Succeeded")
	b.tabTo("Back to the lottery", kb.Enter)
	b.see("Rehearse")
	b.tabTo("Draw now…", kb.Enter)
	b.tabTo("Draw now", kb.Enter)
	b.see("from 1 entrant", "ida@example.com")
}
