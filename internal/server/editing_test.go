package server_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func TestTwoTabsLoseNeithersChanges(t *testing.T) {
	t.Parallel()
	s, ctx := startShop(t, "Spring"), t.Context()
	b := openBrowser(t, s.site)
	b.signIn(s.user(access.Admin))

	rules := lottery.Rules{Name: "Party", Zone: "UTC", Prizes: []store.Prize{{Name: "Mug", Quantity: 1}}}
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, rules))(t)
	b.open("/lotteries/" + l.ID + "/edit")
	rules.Prizes = append(rules.Prizes, store.Prize{Name: "Cap", Quantity: 2}, store.Prize{Name: "Pen", Quantity: 9})
	rules.DrawAt, rules.Exclude, rules.Reserves = time.Date(2047, 1, 2, 3, 4, 0, 0, time.UTC), []string{"boss"}, 3
	kit.Must(s.Lotteries.Update(ctx, kit.Admin, l.ID, rules))(t)
	b.fill("#name", "Year-end party", "#reserves", "5")
	b.follow("Save the lottery")
	b.see("Not saved yet", "marked in red", "1 × Mug, 2 × Cap, 9 × Pen", "boss", "Saving replaces\n3\nYour form had\n5")
	b.follow("Save the lottery")
	rules.Name, rules.Reserves = "Year-end party", 5
	kit.Equal(t, "the rules", kit.Must(s.Lotteries.Rules(ctx, kit.Must(s.Lotteries.Get(ctx, l.ID))(t)))(t), rules)

	b.open(s.pages["job-edit"])
	job := kit.Must(s.Schedule.Get(ctx, "Spring clean-up"))(t)
	spec := kit.Must(s.Schedule.SpecOf(ctx, job))(t)
	spec.Cron, spec.Events = "0 5 * * 1", true
	kit.Must(s.Schedule.Save(ctx, kit.Admin, job.ID, spec))(t)
	b.fill("#name", "Sweep")
	b.follow("Save the job")
	b.see("Not saved yet", "Monday")
	b.follow("Save the job")
	spec.Name = "Sweep"
	kit.Equal(t, "the job", kit.Must(s.Schedule.SpecOf(ctx, kit.Must(s.Schedule.Get(ctx, job.ID))(t)))(t), spec)

	b.open(s.pages["index-edit"])
	x := kit.Must(s.Indexes.Get(ctx, "Spring products"))(t)
	definition := kit.Must(s.Indexes.DefinitionOf(ctx, x))(t)
	definition.FoldCase = true
	kit.Must(s.Indexes.Save(ctx, kit.Admin, x.ID, definition))(t)
	b.fill("#name", "Goods")
	b.follow("Save the index")
	b.follow("Save the index")
	definition.Name = "Goods"
	kit.Equal(t, "the index", kit.Must(s.Indexes.DefinitionOf(ctx, kit.Must(s.Indexes.Get(ctx, x.ID))(t)))(t), definition)
	kit.Equal(t, "the name of its job", kit.Must(s.Indexes.Job(ctx, x))(t).Name, "Rebuild Spring products")

	in := kit.Must(s.Inboxes.Save(ctx, kit.Admin, "", inbox.Spec{Name: "Orders", Lists: []string{"orders"}, Hook: "ops", Disabled: true}))(t)
	kit.Equal(t, "the inbox's hook is still notified", kit.Must(s.Hooks.Choices(ctx))(t)[0].Notify, true)
	b.open("/inboxes/" + in.ID + "/edit")
	kit.OK(t, s.Inboxes.Delete(ctx, kit.Admin, in.ID))
	b.fill("#batch", "7")
	b.follow("Save the inbox")
	b.see("has been deleted since")
	b.follow("Save the inbox")
	kit.Equal(t, "the batch of the new inbox", kit.Must(s.Inboxes.Get(ctx, "Orders"))(t).Batch, 7)
}

func TestTwoTabsChangesToOneListAddUp(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t), t.Context()
	b := openBrowser(t, s)
	b.signIn(s.user(access.Admin))
	rules := lottery.Rules{Name: "Party", Zone: "UTC", Prizes: lottery.Prizes(1), Exclude: []string{"ana", "ben", "cat"}}
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, rules))(t)
	b.open("/lotteries/" + l.ID + "/edit")
	rules.Exclude = []string{"ben", "cat", "dan"}
	kit.Must(s.Lotteries.Update(ctx, kit.Admin, l.ID, rules))(t)
	b.fill("#exclude", "ana\ncat\neve")
	b.follow("Save the lottery")
	b.see("holds those changes and yours")
	b.follow("History")
	b.back()
	b.see("holds those changes and yours")
	b.follow("Save the lottery")
	excluded := kit.Must(s.Lotteries.Rules(ctx, kit.Must(s.Lotteries.Get(ctx, l.ID))(t)))(t).Exclude
	kit.Equal(t, "the exclusions", slices.Sorted(slices.Values(excluded)), []string{"cat", "dan", "eve"})
}

func TestAFormOutlivesAnOutageAndTheWrongSignIn(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := openBrowser(t, s)
	b.signIn(s.user(access.Admin))
	b.follow("Lotteries")
	b.open("/lotteries/new")
	b.fill("#name", "Party", "[name=prize]", "Mug")
	s.front.Store(new(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })))
	b.press("Save the lottery")
	b.see("ERR_")
	s.front.Store(nil)
	b.open("/lotteries/new")
	kit.Equal(t, "the name after an outage", b.value("#name"), "Party")

	s.endSessions()
	b.follow("Save the lottery")
	for _, c := range []struct{ name, shows string }{{s.user(access.Viewer), "may not"}, {"admin", "is saved"}} {
		b.fill("#sign_in_name", c.name, "#sign_in_password", password)
		b.follow("Sign in and send the form")
		b.see(c.shows)
	}
	b.back()
	b.see("Name and prizes")
}

func TestPutMakesAThingAndTakesBackWhatGetReturns(t *testing.T) {
	t.Parallel()
	admin := startSite(t).client(access.Admin)
	for _, c := range [][2]string{
		{"indexes/one", `{"name": "one", "hashes": "p:*", "field": "tags", "cron": "0 3 * * *"}`},
		{"inboxes/one", `{"name": "one", "lists": ["queue"], "longest_wait": "2d"}`},
		{"jobs/one", `{"name": "one", "kind": "purge", "params": {"patterns": ["a:*"]}, "cron": "@daily", "timeout": "30m", "retries": 0, "expect_every": "25h"}`},
		{"jobs/two", `{"name": "two", "kind": "workflow", "params": {"steps": [{"job": "one"}, {"job": "Rebuild one"}]}}`},
	} {
		path := " /api/v1/" + c[0]
		kit.Equal(t, "a PUT under another name", admin.Send("PUT"+path+"-else", c[1]).Status, http.StatusNotFound)
		kit.Equal(t, "the first PUT to"+path, admin.Want("PUT"+path, c[1]).Status, http.StatusCreated)
		got := admin.Want("GET"+path, nil).Body
		kit.Equal(t, "the second", admin.Want("PUT"+path, got).Status, http.StatusOK)
		kit.Equal(t, "what is there", admin.Want("GET"+path, nil).Body, got)
	}
	admin.Want("PUT /api/v1/jobs/Rebuild%20one", admin.Want("GET /api/v1/jobs/Rebuild%20one", nil).Body)
}

func TestIfMatchGuardsEveryChange(t *testing.T) {
	t.Parallel()
	admin := startSite(t).client(access.Admin)
	for _, c := range []struct{ collection, body, action string }{
		{"jobs", `{"name": "NAME", "kind": "purge", "params": {"patterns": ["a:*"]}}`, "/run"},
		{"lotteries", `{"name": "NAME", "prizes": [{"name": "Mug", "quantity": 1}]}`, "/draw"},
		{"indexes", `{"name": "NAME", "hashes": "p:*", "field": "tags"}`, "/rebuild"},
		{"inboxes", `{"name": "NAME", "lists": ["queue"], "disabled": true}`, ""},
	} {
		path, named := " /api/v1/"+c.collection, func(name string) string { return strings.Replace(c.body, "NAME", name, 1) }
		admin.Header.Del("If-Match")
		first := admin.Want("POST"+path, named("one")).Header.Get("ETag")
		kit.Equal(t, "the ETag of a GET", admin.Want("GET"+path+"/one", nil).Header.Get("ETag"), first)
		admin.Header.Set("If-Match", `"other", W/`+first)
		second := admin.Want("PUT"+path+"/one", named("two")).Header.Get("ETag")
		kit.Equal(t, "a stale PUT to"+path, admin.Send("PUT"+path+"/two", named("three")).Status, http.StatusPreconditionFailed)
		kit.Equal(t, "a stale DELETE of"+path, admin.Send("DELETE"+path+"/two", nil).Status, http.StatusPreconditionFailed)
		if c.action != "" {
			kit.Equal(t, "a stale "+c.action, admin.Send("POST"+path+"/two"+c.action, nil).Status, http.StatusPreconditionFailed)
		}
		admin.Header.Set("If-Match", second)
		admin.Want("DELETE"+path+"/two", nil)
		admin.Want("POST"+path, named("two"))
		kit.Equal(t, "a PUT to a namesake in"+path, admin.Send("PUT"+path+"/two", named("two")).Status, http.StatusPreconditionFailed)
	}
}

func TestBackAndOtherButtonsLoseNothingTyped(t *testing.T) {
	t.Parallel()
	s := startShop(t, "Spring")
	b := openBrowser(t, s.site)
	b.signIn(s.user(access.Admin))

	previewed(s, b)
	b.follow("Dry run")
	b.see("deleted nothing")
	b.back()
	b.see("would be deleted", "Delete from shop")

	b.open("/lotteries/new")
	b.press("Add a prize")
	b.press("Add a prize")
	b.fill("#name", "Four prizes", "[name=prize]", "Car", ".prize:nth-of-type(4) [name=prize]", "Pen", ".prize:nth-of-type(4) [name=quantity]", "9")
	b.follow("History")
	b.back()
	b.see("Name and prizes")
	kit.Equal(t, "the prizes", b.value(".prize input"), "Car|1||1||1|Pen|9")

	on("lottery-open", "", "#entrants", "ida\nola")(s, b)
	b.follow("Take it down")
	b.follow("Rehearse")
	b.follow("Back to the lottery")
	kit.Equal(t, "the paste", b.value("#entrants"), "ida\nola")
	b.follow("Check them")
	b.open(s.pages["lottery-open"])
	kit.Equal(t, "the paste once it has been sent", b.value("#entrants"), "")

	on("jobs-new-draw", "", "#name", "x", "#set", "lottery:x", "[name=prize]", "Mug", "#repeat", "daily", "#zone", "Mars/Base", "#repeat", "never")(s, b)
	b.follow("Save the job")
	b.fill("#zone", "UTC") // which fails if the field is hidden
	b.follow("Save the job")
	b.see("is saved")
	b.back()
	b.see("Mars/Base", "Save the job")
}

func TestAnErrorAndAnEndedSessionLeadBack(t *testing.T) {
	t.Parallel()
	s := startShop(t, "Spring")
	admin := s.client(access.Admin)
	kit.Contains(t, admin.Send("GET "+s.pages["lottery-drawn"]+"/edit", nil), `href="`+s.pages["lottery-drawn"]+`"`)
	kit.Contains(t, admin.Send("POST "+s.pages["lottery-drawn"]+"/delete", url.Values{}), `id="fault"`, "Reveal on a big screen")
	kit.Contains(t, admin.Send("POST "+s.pages["run-capped"]+"/resume", url.Values{"max": {"99"}}), "must be above", `value="99"`)
	kit.Equal(t, "where a form's address leads", admin.Send("GET "+s.pages["run-capped"]+"/resume", nil).Header.Get("Location"), s.pages["run-capped"])

	s.endSessions()
	admin.Header.Set("Referer", s.url+s.pages["lottery-open"])
	tooLarge := admin.Send("POST "+s.pages["lottery-open"]+"/paste", url.Values{"once": {"x"}, "entrants": {strings.Repeat("a", 3<<20)}})
	kit.Equal(t, "where a form leads that is too large to carry", tooLarge.Header.Get("Location"), "/signin?next="+url.QueryEscape(s.pages["lottery-open"]))
	kit.Contains(t, admin.Want("GET /signin", nil), "Your session has ended. Sign in again")
}
