package server_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	kit "steward/internal/testkit"
)

// A browser is a real Chromium. Any script error or breach of the content policy fails its test.
type browser struct {
	t   *testing.T
	tab func() context.Context
	url string
}

func openBrowser(t *testing.T, site *site) *browser {
	program := kit.Find(t, "chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1280, 860),
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.DisableGPU)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	kit.OK(t, chromedp.Do(ctx))
	exceptions, entries := chromedp.Events(ctx, runtime.ExceptionThrown), chromedp.Events(ctx, log.EntryAdded)
	var listeners sync.WaitGroup
	listeners.Go(func() {
		for event, err := range exceptions {
			if err == nil {
				t.Errorf("a script threw: %+v", event.ExceptionDetails.Exception)
			}
		}
	})
	listeners.Go(func() {
		for event, err := range entries {
			// A form that comes back with a fault has a 4xx status, which Chromium logs. So does /sso while its provider is down.
			if err == nil && event.Entry.Level == "error" && !strings.Contains(event.Entry.URL, "/sso?") && !strings.Contains(event.Entry.Text, "status of 4") {
				t.Errorf("the console has an error: %s", event.Entry.Text)
			}
		}
	})
	t.Cleanup(func() {
		stopTab()
		stopProcess()
		stop()
		listeners.Wait()
	})
	return &browser{t, func() context.Context { return ctx }, site.url}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	kit.OK(b.t, chromedp.Do(b.tab(), actions...))
}

func (b *browser) open(path string) { b.t.Helper(); b.do(chromedp.Navigate(b.url + path)) }

// eval returns "" while a page is being replaced.
func (b *browser) eval(format string, args ...any) string {
	text, _ := chromedp.Run(b.tab(), chromedp.Evaluate[string](fmt.Sprintf(format, args...)))
	return text
}

func (b *browser) text() string {
	return b.eval(`document.readyState === "complete" ? document.body.innerText : ""`)
}
func (b *browser) path() string { return b.eval(`location.pathname`) }

// see waits until the page shows each text.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page at %s says:\n%s", b.path(), b.text())
		}
	}()
	for _, text := range texts {
		kit.Eventually(b.t, "the page shows "+text, func() bool { return strings.Contains(b.text(), text) })
	}
}

// fill takes pairs of a control's selector and its value.
func (b *browser) fill(pairs ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		kit.Equal(b.t, "the value of "+pair[0], b.eval(`(() => {
			const control = document.querySelector(%q);
			if (!control.checkVisibility()) return "(hidden)";
			const value = control.value = %q;
			for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, {bubbles: true}));
			return value;
		})()`, pair[0], pair[1]), pair[1])
	}
}

// press clicks the first visible link, button, label or summary with that text.
func (b *browser) press(text string) {
	b.t.Helper()
	kit.Eventually(b.t, "there is a control called "+text, func() bool {
		return b.eval(`(() => {
			const control = [...document.querySelectorAll("a, button, summary, label")].find((c) => c.checkVisibility() && c.innerText.trim() === %q);
			if (document.readyState !== "complete" || !control) return "";
			setTimeout(() => control.click());
			return "found";
		})()`, text) == "found"
	})
	_, _ = chromedp.Run(b.tab(), chromedp.Evaluate[bool](`new Promise((done) => setTimeout(done, 0, true))`, chromedp.EvalAwaitPromise))
}

// tabTo presses Tab until the control with that label or text has a focus that shows, and then types.
func (b *browser) tabTo(name, keys string) {
	b.t.Helper()
	var passed []string
	for range 60 {
		passed = append(passed, b.eval(`((c) => getComputedStyle(c).outlineStyle === "none" ? "(unmarked)" : c.ariaLabel ?? (c.labels?.[0] ?? c).innerText.trim())(document.activeElement)`))
		if passed[len(passed)-1] == name {
			b.do(chromedp.KeyEvent(keys))
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("Tab does not reach %q, only %q", name, passed)
}

// leave does something that loads another page, and waits for that page.
func (b *browser) leave(how func()) {
	b.t.Helper()
	b.eval(`addEventListener("pagehide", () => delete document.body.dataset.left); document.body.dataset.left = "yes"`)
	how()
	kit.Eventually(b.t, "another page has loaded", func() bool {
		return b.eval(`document.readyState === "complete" && !document.body.dataset.left ? "yes" : ""`) == "yes"
	})
}

// follow presses a control that loads another page.
func (b *browser) follow(text string) {
	b.t.Helper()
	b.leave(func() { b.press(text) })
}

func (b *browser) back() { b.eval(`setTimeout(() => history.back()); ""`) }

func (b *browser) value(selector string) string {
	return b.eval(`[...document.querySelectorAll(%q)].map((control) => control.value).join("|")`, selector)
}

func (b *browser) signIn(name string) {
	b.t.Helper()
	b.open("/")
	b.fill("#name", name, "#password", password)
	b.press("Sign in")
	b.see("Needs attention")
}
