package server_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"steward/internal/access"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func allForms() []formCase {
	return slices.Concat(runForms(), memoryForms(), lotteryForms(), jobAndIndexForms(), workflowForms(), adminForms())
}

func TestTheTableHasEveryForm(t *testing.T) {
	t.Parallel()
	var untested []string
	for _, route := range startSite(t).server.Routes() {
		tested := slices.ContainsFunc(allForms(), func(c formCase) bool { return c.route == route.Path })
		if route.Method == http.MethodPost && !tested {
			untested = append(untested, route.Path)
		}
	}
	slices.Sort(untested)
	kit.Equal(t, "the forms left out, which need no session", untested, []string{"/api/v1/*", "/language", "/p/:ref/enter", "/p/claim/:ref", "/p/claim/:ref/decline", "/p/confirm/:ref", "/setup/:ref", "/signin", "/signout"})
}

// eachForm calls send for every form, once it is filled in. send returns what must then show, and how many entries the audit log may have gained.
func eachForm(t *testing.T, send func(s *shop, b *browser, c formCase) (shows string, entries []int)) {
	t.Parallel()
	s := startShop(t, "Spring")
	b := openBrowser(t, s.site)
	b.signIn(s.user(access.Admin))
	logged := func() int {
		return len(kit.Must(s.Store.AuditLog(t.Context(), store.AuditFilter{}, store.Page{Limit: 10_000}))(t))
	}
	for _, c := range allForms() {
		t.Log(c.route, c.button)
		c.entries = max(cmp.Or(c.entries, 1), 0)
		c.reach(s, b)
		before := logged()
		shows, entries := send(s, b, c)
		s.front.Store(nil)
		b.match(shows)
		if gained := logged() - before; !slices.Contains(entries, gained) {
			t.Fatalf("%s added %d entries to the audit log, not %v", c.route, gained, entries)
		}
	}
}

// match waits until the page shows one of some texts, which are parted by bars.
func (b *browser) match(texts string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page at %s says:\n%s", b.path(), b.text())
		}
	}()
	pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(texts), `\|`, "|"))
	kit.Eventually(b.t, "the page shows "+texts, func() bool { return pattern.MatchString(b.text()) })
}

func (b *browser) fault() string { return b.eval(`document.getElementById("fault")?.innerText ?? ""`) }

// withButton runs a script, in which "button" is the first visible one with that text.
func (b *browser) withButton(text, script string) {
	b.t.Helper()
	const find = `const button = [...document.querySelectorAll("button")].find((c) => c.checkVisibility() && c.innerText.trim() === %q);`
	kit.Must(chromedp.Run(b.tab(), chromedp.Evaluate[bool](fmt.Sprintf("(async () => {"+find+"%s; return true})()", text, script), chromedp.EvalAwaitPromise)))(b.t)
}

// The first answer never reaches the browser, and the second click comes while the first copy may still be at work.
func TestEveryFormSentTwiceActsOnce(t *testing.T) {
	eachForm(t, func(s *shop, b *browser, c formCase) (string, []int) {
		var posts atomic.Int32
		arrived := make(chan struct{})
		s.putInFront(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/arrived":
				<-arrived
			case r.Header.Get("Steward-Live") != "":
			case r.Method == http.MethodPost && posts.Add(1) == 1:
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				close(arrived)
				s.server.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
				<-r.Context().Done()
			default:
				s.server.ServeHTTP(w, r)
			}
		})
		b.leave(func() {
			b.withButton(c.button, `setTimeout(() => { button.click(); fetch("/arrived").then(() => button.click()); })`)
		})
		kit.Equal(b.t, "copies sent of "+c.route, posts.Load(), 2)
		kit.Equal(b.t, "the fault after "+c.route, b.fault(), "")
		return c.shows, []int{c.entries}
	})
}

func TestEveryFormFromAStaleTab(t *testing.T) {
	eachForm(t, func(s *shop, b *browser, c formCase) (string, []int) {
		s.freeze()
		b.withButton(c.button, `
			const sent = new FormData(button.form, button);
			const address = (button.getAttribute("formaction") ?? button.form.getAttribute("action")).replace(/once=\w+/, "once=other");
			if (sent.has("once")) sent.set("once", "other");
			await fetch(address, {method: "POST", body: button.form.enctype.startsWith("multipart") ? sent : new URLSearchParams(sent), redirect: "manual"})`)
		b.follow(c.button)
		if strings.Contains(b.text(), "Something went wrong") || b.eval(`document.querySelector("main a, main button") ? "yes" : ""`) == "" {
			b.t.Fatalf("%s leads nowhere: %s", c.route, b.text())
		}
		if c.stale == "" {
			return c.shows, []int{c.entries, c.entries + 1, 2 * c.entries}
		}
		return c.stale, []int{c.entries}
	})
}

func TestEveryFormAfterItsSessionHasEnded(t *testing.T) {
	eachForm(t, func(s *shop, b *browser, c formCase) (string, []int) {
		s.freeze()
		s.endSessions()
		b.follow(c.button)
		b.see("Your session has ended", "Nothing has been done yet")
		kit.Equal(b.t, "a password is on the page", strings.Contains(b.value("input"), password), false)
		b.fill("#sign_in_name", "admin", "#sign_in_password", password)
		b.follow("Sign in and send the form")
		if c.again != "" {
			return c.again, []int{1}
		}
		kit.Equal(b.t, "the fault after "+c.route, b.fault(), "")
		return c.shows, []int{1 + c.entries}
	})
}
