package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A formCase is one form of the admin. The cases run in order on one shop, and later ones rely on earlier ones.
type formCase struct {
	route string
	// reach opens the form and fills it in, all but pressing its button.
	reach  func(s *shop, b *browser)
	button string
	shows  string
	// entries is how many entries one sending adds to the audit log, if not 1. none stands for 0.
	entries int
	// stale is what shows if another tab has just sent the same form. Empty means that it may act again.
	stale string
	// again is what shows after a new sign-in if the form has a file or a password, which have to be given again.
	again string
}

const none = -1

// on opens one of the shop's pages, presses some controls, and fills in others.
func on(page string, presses string, fills ...string) func(*shop, *browser) {
	return func(s *shop, b *browser) {
		b.open(s.pages[page])
		for text := range strings.SplitSeq(presses, "|") {
			if text != "" {
				b.press(text)
			}
		}
		b.fill(fills...)
	}
}

// after first does something in the shop.
func after(prepare func(*shop), reach func(*shop, *browser)) func(*shop, *browser) {
	return func(s *shop, b *browser) {
		prepare(s)
		reach(s, b)
	}
}

func withFile(page, content string) func(*shop, *browser) {
	return func(s *shop, b *browser) {
		file := filepath.Join(s.t.TempDir(), "sent.csv")
		kit.OK(s.t, os.WriteFile(file, []byte(content), 0o600))
		b.open(s.pages[page])
		b.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{file}))
	}
}

func withPicture(s *shop, b *browser) {
	file := filepath.Join(s.t.TempDir(), "sent.png")
	kit.OK(s.t, os.WriteFile(file, picture(s.t), 0o600))
	b.open(s.pages["lottery-campaign"])
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#picture"), []string{file}))
}

func inRow(page, name, presses string, fills ...string) func(*shop, *browser) {
	return func(s *shop, b *browser) {
		b.open(s.pages[page])
		b.eval(`for (const row of document.querySelectorAll(".lines > li")) row.hidden = !row.innerText.startsWith(%q); ""`, name)
		b.press(presses)
		b.fill(fills...)
	}
}

func previewed(s *shop, b *browser) {
	on("purge", "", "#patterns", "secret:session:*")(s, b)
	b.follow("Preview")
}

const changed, missing = "has been changed since", "There is no such"

func runForms() []formCase {
	slow := func(s *shop) {
		s.redis.Populate("slow", 50_000)
		s.pages["slow"] = "/runs/" + s.Await(s.Submit(purge.Name, purge.Params{Patterns: []keyname.Name{"slow:*"}, Rate: 20}).ID, store.Running).ID
	}
	dryRebuild := func(s *shop) {
		s.redis.Run("DEL", "tag:secret-stale")
		s.pages["dry-rebuild"] = "/runs/" + s.Do(tagindex.Kind, tagindex.Params{Index: "Spring products", DryRun: true}).ID
	}
	return []formCase{
		{route: "/runs/:ref/pause", reach: after(slow, on("slow", "")), button: "Pause", shows: "Resume", stale: "this run|This run"},
		{route: "/runs/:ref/resume", reach: func(s *shop, b *browser) { b.open(s.pages["slow"]); b.see("Resume") }, button: "Resume", shows: "Pause", stale: "Cannot resume"},
		{route: "/runs/:ref/cancel", reach: on("slow", "Cancel the run…"), button: "Cancel the run", shows: "Cancelled", stale: "this run|This run"},
		{route: "/runs/:ref/resume", reach: on("run-capped", "", "#max", "5000"), button: "Raise the cap and go on", shows: "Deleted 1,500 keys", stale: "Cannot resume"},
		{route: "/runs/:ref/undo", reach: on("run-purge", "Undo again…"), button: "Undo again", shows: "Restored 1,500 keys", stale: "Restored 1,500 keys"},
		{route: "/runs/:ref/backup/drop", reach: on("run-purge", "Drop the backup…"), button: "Drop the backup", shows: "Expired or dropped", stale: "has no backup"},
		{route: "/runs/:ref/purge", reach: on("run-dry", ""), button: "Purge these…", shows: "would be deleted", entries: none},
		{route: "/purge", reach: on("purge", "", "#patterns", "secret:session:*"), button: "Preview", shows: "would be deleted", entries: none},
		{route: "/purge/change", reach: previewed, button: "Change it", shows: "Filters and pace", entries: none},
		{route: "/jobs/draft", reach: previewed, button: "Save as a job…", shows: "Save the job", entries: none},
		{route: "/purge/start", reach: previewed, button: "Delete from shop", shows: "Succeeded"},
		{route: "/runs/:ref/rebuild", reach: after(dryRebuild, on("dry-rebuild", "")), button: "Apply these changes", shows: "Succeeded", stale: "Succeeded"},
	}
}

func memoryForms() []formCase {
	previewing := func(fill func(*shop, *browser)) func(*shop, *browser) {
		return func(s *shop, b *browser) {
			fill(s, b)
			b.follow("Preview")
		}
	}
	expiry := on("expire", "", "#patterns", "secret:user:*:seen", "#ttl", "7d")
	trimming := on("trim", "", "#patterns", "secret:feed:*", "#keep", "10", "#newest", "right")
	return []formCase{
		{route: "/memory", reach: on("memory", ""), button: "Analyze", shows: "secret:user:*:cart"},
		{route: "/expire", reach: expiry, button: "Preview", shows: "keys would get an expiry", entries: none},
		{route: "/expire/change", reach: previewing(expiry), button: "Change it", shows: "Filters and pace", entries: none},
		{route: "/expire/start", reach: previewing(expiry), button: "Set the expiries on shop", shows: "Succeeded"},
		{route: "/trim", reach: trimming, button: "Preview", shows: "entries would be", entries: none},
		{route: "/trim/change", reach: previewing(trimming), button: "Change it", shows: "Filters and pace", entries: none},
		{route: "/trim/start", reach: previewing(trimming), button: "Trim on shop", shows: "Succeeded"},
	}
}

func lotteryForms() []formCase {
	create := func(s *shop, rules lottery.Rules) store.Lottery {
		rules.Prizes = lottery.Prizes(1)
		l := kit.Must(s.Lotteries.Create(s.t.Context(), kit.Admin, rules))(s.t)
		s.Enter(l, "ana")
		s.pages[l.Name] = "/lotteries/" + l.ID
		return l
	}
	waiting := (*shop).awaitFile
	second := func(s *shop) {
		l := create(s, lottery.Rules{Name: "second", ExcludeWinnersOf: []string{"Spring second round"}})
		s.pages["second-edit"] = "/lotteries/" + l.ID + "/edit"
	}
	asked := func(s *shop, b *browser) {
		on("second", "Draw now…")(s, b)
		b.see("Draw that one first")
		b.follow("Draw now")
		b.see("Call off the draw")
	}
	return []formCase{
		{route: "/lotteries/new", reach: on("lotteries-new", "", "#name", "New", "[name=prize]", "Mug"), button: "Save the lottery", shows: "is saved", stale: "already|taken"},
		{route: "/lotteries/:ref/edit", reach: after(second, on("second-edit", "", "#reserves", "4")), button: "Save the lottery", shows: "is saved", stale: changed},
		{route: "/lotteries/:ref/call-off", reach: asked, button: "Call off the draw", shows: "Upload a spreadsheet", stale: "this run|This run"},
		{route: "/lotteries/:ref/delete", reach: on("second", "Delete the lottery…"), button: "Delete the lottery", shows: "is deleted", stale: missing},
		{route: "/lotteries/:ref/publish", reach: on("lottery-open", ""), button: "Take it down", shows: "Publish"},
		{route: "/lotteries/:ref/language", reach: on("lottery-open", "", "#language", "en"), button: "Set the language", shows: "is saved"},
		{route: "/lotteries/:ref/paste", reach: on("lottery-open", "", "#entrants", "ida\nola"), button: "Check them", shows: "ola", entries: none},
		{route: "/lotteries/:ref/uploads", reach: withFile("lottery-open", "ida\nola"), button: "Upload", shows: "ola", entries: none, again: "Choose a file"},
		{route: "/lotteries/:ref/entrants/put-back", reach: on("entrants", ""), button: "Put back", shows: "taken back", stale: "Put back|taken back|not"},
		{route: "/lotteries/:ref/entrants/remove", reach: on("entrants", "Remove…", "[name=reason]", "Staff"), button: "Remove the entrant", shows: "is removed", stale: "Staff"},
		{route: "/lotteries/:ref/lists/:list/delete", reach: on("lottery-open", "Remove…"), button: "Remove", shows: "list is removed", stale: missing},
		{route: "/lotteries/:ref/uploads/:upload", reach: on("upload", ""), button: "Add the entrants", shows: "40 added", entries: 2, stale: "40 added"},
		{route: "/lotteries/:ref/draw", reach: on("lottery-open", "Draw now…"), button: "Draw now", shows: "Reveal on a big screen", stale: "Reveal on a big screen"},
		{route: "/lotteries/:ref/stop-waiting", reach: after(waiting, on("waiting", "Draw without them…")), button: "Draw without them", shows: "from 1 entrant", stale: "from 1 entrant"},
		{route: "/lotteries/:ref/picture", reach: withPicture, button: "Use this picture", shows: "picture is saved", again: "Choose a file"},
		{route: "/lotteries/:ref/picture/delete", reach: on("lottery-campaign", ""), button: "Remove the picture", shows: "picture is removed"},
		{route: "/lotteries/:ref/sign-ups/remove", reach: on("sign-ups", "Remove them all…", "[name=reason]", "Bots"), button: "Remove 3 entrants", shows: "are removed", stale: "are removed"},
		{route: "/lotteries/new", reach: on("lottery-copy", ""), button: "Save the lottery", shows: "is saved", stale: "already|taken"},
		{route: "/lotteries/:ref/follow-up", reach: on("mailing", "", "#claim_within", "3d", "#mail_language", "en"), button: "Save and preview", shows: "within 3 days", stale: changed},
		{route: "/lotteries/:ref/mail", reach: on("mailing", "Send it to 3 winners…"), button: "Send it to 3 winners", shows: "on its way to 3", stale: "Nothing was sent"},
		{route: "/lotteries/:ref/told", reach: on("lottery-open", "I have told them all…"), button: "I have told them all", shows: "marked as told", stale: "marked as told"},
		{route: "/lotteries/:ref/forfeit", reach: on("lottery-drawn", "Forfeit…", "[name=reason]", "Moved away"), button: "Record the forfeit", shows: "Moved away", stale: "Moved away"},
		{route: "/lotteries/:ref/erase", reach: on("lottery-drawn", "Erase the entrant data…"), button: "Erase the entrant data", shows: "was erased on"},
	}
}

func jobAndIndexForms() []formCase {
	fromFile := func(s *shop) {
		layout := tagindex.Layout{Prefix: new("file:"), Type: tagindex.File}
		s.pages["file-index"] = "/indexes/" + kit.Must(s.Indexes.Save(s.t.Context(), kit.Admin, "", tagindex.Definition{Name: "from a file", Layout: layout}))(s.t).ID
	}
	untagged := func(s *shop) { s.redis.Run("SREM", "tag:secret-sale", "p0") }
	return []formCase{
		{route: "/jobs/new", reach: on("jobs-new-draw", "", "#name", "Weekly", "#set", "lottery:w", "[name=prize]", "Mug"), button: "Save the job", shows: "is saved", stale: "already|taken"},
		{route: "/jobs/:ref/edit", reach: on("job-edit", "", "#max", "77"), button: "Save the job", shows: "is saved", stale: changed},
		{route: "/jobs/:ref/run", reach: on("job", "Run now…"), button: "Run now", shows: "Succeeded"},
		{route: "/jobs/:ref/run", reach: on("job-template", "", "#arg_id", "7"), button: "Run with these values", shows: "secret:user:7"},
		{route: "/jobs/:ref/enable", reach: on("job", ""), button: "Disable", shows: "is disabled", stale: "is disabled"},
		{route: "/jobs/:ref/enable", reach: on("job", ""), button: "Enable", shows: "Disable", stale: changed},
		{route: "/jobs/:ref/delete", reach: on("job", "Delete…"), button: "Delete", shows: "is deleted", stale: missing},
		{route: "/indexes/new", reach: on("indexes-new", "", "#name", "b", "#prefix", "b:", "#hashes", "item:*", "#field", "f"), button: "Save the index", shows: "is saved", entries: 2, stale: "prefix"},
		{route: "/indexes/:ref/edit", reach: on("index-edit", "", "#at", "04:00"), button: "Save the index", shows: "is saved", entries: 2, stale: changed},
		{route: "/indexes/:ref/rebuild", reach: on("index", ""), button: "Rebuild now", shows: "Succeeded"},
		{route: "/indexes/:ref/rebuild", reach: after(fromFile, withFile("file-index", "id,tags\n1,red")), button: "Upload and run", shows: "Succeeded", again: "Choose a file"},
		{route: "/indexes/:ref/refresh", reach: after(untagged, on("index", "", "#item", "p0")), button: "Refresh this item", shows: "added to 1 set|Nothing needed"},
		{route: "/indexes/:ref/delete", reach: on("index", "Delete the index…"), button: "Delete the index", shows: "is deleted", entries: 2, stale: missing},
	}
}

func workflowForms() []formCase {
	held := func(s *shop) {
		f := kit.Must(s.Runs.Freeze(s.t.Context(), kit.Admin, runner.FreezeSpec{Until: time.Now().Add(time.Hour), Reason: "Sale"}))(s.t)
		s.pages["held"] = "/runs/" + s.Submit(purge.Name, purge.Params{Patterns: []keyname.Name{"none:" + keyname.Name(f.ID)}}).ID
	}
	missed := func(s *shop) {
		health := kit.Must(s.Schedule.Health(s.t.Context(), kit.Must(s.Schedule.Get(s.t.Context(), "Spring 4"))(s.t)))(s.t)
		health.Trouble, health.TroubleAt = "job.catching_up", store.Now()
		kit.OK(s.t, s.Store.Tx(s.t.Context(), func(tx store.Tx) error { return s.Store.SaveTrouble(tx, health) }))
	}
	file := on("jobs-file", "", "#file", "jobs: [{name: From a file, kind: call, params: {path: /filed}}]")
	compared := func(s *shop, b *browser) {
		file(s, b)
		b.follow("Show the difference")
	}
	return []formCase{
		{route: "/jobs/:ref/edit", reach: on("job-workflow-edit", "Add a step", ".step:nth-of-type(6) input", "Spring 2"), button: "Save the job", shows: "5 steps", stale: changed},
		{route: "/jobs/:ref/edit", reach: on("job-call-edit", "", "#param_method", "PUT", "#timeout", "90m"), button: "Save the job", shows: "PUT /secret", stale: changed},
		{route: "/jobs/:ref/dismiss", reach: after(missed, on("home", "")), button: "Dismiss", shows: "Needs attention"},
		{route: "/jobs/file", reach: file, button: "Show the difference", shows: "/filed", entries: none},
		{route: "/jobs/file/change", reach: compared, button: "Change it", shows: "Edit the file", entries: none},
		{route: "/jobs/apply", reach: compared, button: "Apply the file", shows: "Made 1 change", stale: "Nothing differs"},
		{route: "/freezes", reach: on("freezes", "", "#reason", "Launch", "#from", "2047-01-02T03:00", "#until", "2047-01-03T03:00"), button: "Save the freeze", shows: "Launch"},
		{route: "/runs/:ref/let-through", reach: after(held, on("held", "", "#reason", "Full")), button: "Let it through", shows: "Succeeded", stale: "No freeze holds"},
		{route: "/freezes/:ref/lift", reach: on("freezes", "Lift…"), button: "Lift", shows: "is lifted", stale: missing},
	}
}

func adminForms() []formCase {
	stray := func(s *shop) {
		job := kit.Must(s.Schedule.Check(s.t.Context(), kit.Admin, schedule.Spec{Name: "stray", Kind: purge.Name, Params: kit.Doc(purge.Params{Patterns: []keyname.Name{"a:*"}})}))(s.t)
		job.Address = "127.0.0.1:1/0"
		kit.OK(s.t, s.Store.SaveJob(s.t.Context(), job))
	}
	restored := func(s *shop) {
		kit.OK(s.t, s.Store.SetMeta(s.t.Context(), "restored at", time.Now().Format(time.RFC3339Nano)))
	}
	helper := func(s *shop) {
		_, _ = s.Accounts.AddUser(s.t.Context(), kit.Admin, "helper", "viewer", password) // it is there unless its password had to be given again
	}
	letters := func(s *shop) {
		s.redis.Run("LPUSH", "secret:normal", "one", "two")
		in := kit.Must(s.Inboxes.Get(s.t.Context(), "Spring events"))(s.t)
		kit.Eventually(s.t, "they are dead letters", func() bool { return kit.Must(s.Inboxes.CountLetters(s.t.Context(), in, 9))(s.t) == 4 })
	}
	review := func(page string) func(*shop, *browser) {
		return func(s *shop, b *browser) {
			b.open(s.pages[page])
			b.follow("Review and approve…")
		}
	}
	idle := func(s *shop) {
		s.pages["idle"] = "/inboxes/" + kit.Must(s.Inboxes.Save(s.t.Context(), kit.Admin, "", inbox.Spec{Name: "idle", Lists: []string{"idle"}, Disabled: true}))(s.t).ID
	}
	return []formCase{
		{route: "/inboxes/new", reach: on("inboxes-new", "", "#name", "b", "#lists", "b"), button: "Save the inbox", shows: "is saved", stale: "list"},
		{route: "/inboxes/:ref/edit", reach: on("inbox-edit", "", "#batch", "7"), button: "Save the inbox", shows: "is saved", stale: changed},
		{route: "/inboxes/:ref/letters/:letter/replay", reach: after(letters, on("inbox", "")), button: "Replay", shows: "failed again", stale: missing},
		{route: "/inboxes/:ref/letters/:letter/drop", reach: on("inbox", "Drop…"), button: "Drop", shows: "Dropped.", stale: missing},
		{route: "/inboxes/:ref/letters", reach: on("inbox", ""), button: "Replay all", shows: "Replayed 0 items"},
		{route: "/inboxes/:ref/enable", reach: on("inbox", ""), button: "Disable", shows: "Enable"},
		{route: "/inboxes/:ref/delete", reach: after(idle, on("idle", "Delete…")), button: "Delete", shows: "is deleted", stale: missing},
		{route: "/hooks/:ref/test", reach: on("hooks", "", "[name=format]", "slack"), button: "Send a test", shows: "have not been saved"},
		{route: "/hooks/:ref", reach: on("hooks", "", "[name=format]", "slack"), button: "Save", shows: "Saved", stale: changed},
		{route: "/people/users", reach: on("people", "", "#name", "helper", "#password", password), button: "Add the user", shows: "Added helper", stale: "already|taken", again: "at least 8"},
		{route: "/people/users/role", reach: after(helper, inRow("people", "helper", "Change…")), button: "Change the role", shows: "role is changed"},
		{route: "/people/users/password", reach: inRow("people", "helper", "Change…", "[open] [name=password]", password), button: "Set the password", shows: "is changed", again: "at least 8"},
		{route: "/people/users/delete", reach: inRow("people", "helper", "Delete…"), button: "Delete", shows: "is deleted", stale: missing},
		{route: "/people/tokens", reach: on("people", "", "#token", "ci"), button: "Make a token", shows: "stw_", stale: "already"},
		{route: "/people/tokens/delete", reach: on("people", "Revoke…"), button: "Revoke", shows: "is revoked", stale: missing},
		{route: "/status/repoint", reach: after(stray, on("status", "Re-point to shop…")), button: "Re-point to shop", shows: "now goes to shop"},
		{route: "/status/restore", reach: after(restored, on("home", "")), button: "I have checked", shows: "Needs attention"},
		{route: "/account", reach: on("account", "", "#current", password, "#password", password), button: "Change it", shows: "password is changed", again: "current password"},
		{route: "/runs/:ref/approve", reach: after((*shop).awaitApproval, review("unapproved-run")), button: "Approve it on shop", shows: "Succeeded", stale: "does not wait"},
		{route: "/jobs/:ref/approve", reach: review("unapproved-job"), button: "Approve it on shop", shows: "is approved", stale: "does not wait"},
	}
}
