//go:build look

package server_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"steward/internal/access"
	kit "steward/internal/testkit"
)

// TestLook opens every page wide and at phone width, light and dark: empty, full, and in
// Chinese with long names. It fails on what axe-core finds and on a page wider than the screen.
func TestLook(t *testing.T) {
	axe := string(kit.Must(os.ReadFile(os.Getenv("AXE")))(t))
	folder := os.Getenv("SCREENSHOTS")
	kit.OK(t, os.MkdirAll(folder, 0o755))

	tour := func(t *testing.T, s *site, pages map[string]string, language string) {
		b := openBrowser(t, s)
		b.signIn(s.user(access.Admin))
		b.open("/purge")
		b.fill("#patterns", "secret:*")
		b.press("Preview")
		b.see("Pause before")
		b.inspect(axe, filepath.Join(folder, filepath.Base(t.Name())+"-purge-preview"))
		if language != "" {
			b.open("/")
			b.press("Menu") // the screen is still a phone's
			b.follow(language)
		}
		for _, name := range slices.Sorted(maps.Keys(pages)) {
			b.open(pages[name])
			b.inspect(axe, filepath.Join(folder, filepath.Base(t.Name())+"-"+name))
		}
	}
	t.Run("empty", func(t *testing.T) {
		tour(t, startSite(t), map[string]string{"home": "/", "runs": "/runs", "lotteries": "/lotteries", "jobs": "/jobs", "indexes": "/indexes", "inboxes": "/inboxes", "hooks": "/hooks", "error": "/nowhere"}, "")
	})
	t.Run("full", func(t *testing.T) {
		s := startShop(t, "Spring")
		s.awaitApproval()
		s.pages["review"] = s.pages["unapproved-job"] + "/review"
		tour(t, s.site, s.pages, "")
	})
	t.Run("chinese", func(t *testing.T) {
		s := startShop(t, strings.Repeat("二〇二七年春節感恩回饋全台門市會員", 3))
		tour(t, s.site, s.pages, "简体中文")
	})
}

func (b *browser) inspect(axe, file string) {
	b.eval("%s; ''", axe)
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"wide", "light", 1280}, {"wide-dark", "dark", 1280}, {"phone", "light", 375}, {"phone-dark", "dark", 375}} {
		b.do(chromedp.EmulateViewport(look.width, 800))
		kit.Must(chromedp.Call(b.tab(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
		}))(b.t)
		faults := kit.Must(chromedp.Run(b.tab(), chromedp.Evaluate[[]string](`axe.run({preload: false}).then((found) => [
			...found.violations.map((v) => v.id + " at " + v.nodes[0].html),
			...(document.documentElement.scrollWidth > innerWidth ? ["it is wider than the screen"] : []),
		])`, chromedp.EvalAwaitPromise)))(b.t)
		for _, fault := range faults {
			b.t.Errorf("%s, %s: %.200s", filepath.Base(file), look.name, fault)
		}
		kit.OK(b.t, os.WriteFile(file+"-"+look.name+".png", kit.Must(chromedp.Run(b.tab(), chromedp.FullScreenshot(100)))(b.t), 0o644))
	}
}
