package server_test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/jobs/analyze"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/jobs/trim"
	"steward/internal/jobs/workflow"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/server"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A shop is a site with one of everything. Each pattern, key, tag and entrant in it has "secret" in its name.
type shop struct {
	*site
	pages map[string]string // the path of each page, by a name for it
}

func startShop(t *testing.T, title string) *shop {
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(hook.Close)
	target := kit.StartRedis(t)
	settings := kit.Settings(t, "shop="+target.URL)
	settings.Hook = []string{"ops=" + hook.URL + "/hook-password"}
	settings.Endpoint = []string{"shop=" + hook.URL}
	kit.StartMail(t, &settings)
	s := &shop{site: serve(t, kit.Open(t, settings), target, server.Options{}), pages: map[string]string{}}
	for path := range strings.FieldsSeq("runs purge expire trim lotteries lotteries/new indexes indexes/new jobs jobs/new jobs/file freezes inboxes inboxes/new hooks people audit status account signin") {
		s.pages[strings.ReplaceAll(path, "/", "-")] = "/" + path
	}
	s.pages["home"], s.pages["jobs-new-draw"] = "/", "/jobs/new?kind=draw"
	s.addPurges(title)
	s.addMemory()
	s.addLotteries(title)
	s.addCampaign(title)
	s.addIndex(title)
	s.addInbox(title)
	s.addWorkflow(title)
	return s
}

func (s *shop) addWorkflow(title string) {
	t, ctx := s.t, s.t.Context()
	s.Apply(fmt.Sprintf(`jobs:
	- {name: %[1]s 1, kind: call, timeout: 2d, retries: 3, hooks: [ops], params: {path: /secret, body: secret}}
	- {name: %[1]s 2, kind: enqueue, params: {type: secret, queue: secret}}
	- {name: %[1]s 3, kind: trim, disabled: true, params: {patterns: ["secret:none"], keep: 5}}
	- name: %[1]s 4
	  kind: workflow
	  cron: 0 3 * * *
	  expect_every: 2d
	  params: {steps: [{job: %[1]s 1}, {job: %[1]s 3}, {job: %[1]s 1}, {job: %[1]s 2, always: true}]}`, title))
	run := s.Await(s.RunJob(title+" 4", nil).ID, store.Failed)
	steps := kit.Result[workflow.Result](t, run).Steps
	s.pages["run-workflow"], s.pages["run-call"], s.pages["run-enqueue"] = "/runs/"+run.ID, "/runs/"+steps[0].Run, "/runs/"+steps[3].Run
	s.pages["job-workflow"], s.pages["job-workflow-edit"] = "/jobs/"+run.JobID, "/jobs/"+run.JobID+"/edit"
	call := kit.Must(s.Schedule.Get(ctx, title+" 1"))(t)
	s.pages["job-call"], s.pages["job-call-edit"], s.pages["jobs-new-enqueue"] = "/jobs/"+call.ID, "/jobs/"+call.ID+"/edit", "/jobs/new?kind=enqueue"
	kit.Must(s.Runs.Freeze(ctx, kit.Admin, runner.FreezeSpec{From: time.Now().AddDate(0, 1, 0), Until: time.Now().AddDate(0, 1, 2), Reason: title}))(t)
}

// awaitApproval guards the shop's target from now on, and adds a run and a job that wait for a second admin.
func (s *shop) awaitApproval() {
	s.Runs.Guarded = []string{kit.Must(s.Runs.Targets.Bind("shop"))(s.t).Address}
	ctx, asker := s.t.Context(), access.Actor{Name: "ana", Role: access.Admin, Origin: access.Web}
	params := purge.Params{Patterns: []keyname.Name{"secret:none:*"}}
	s.pages["unapproved-run"] = "/runs/" + kit.Must(runner.Start(ctx, s.Runs, asker, runner.Request{Kind: purge.Name}, params))(s.t).ID
	s.pages["unapproved-job"] = "/jobs/" + kit.Must(s.Schedule.Save(ctx, asker, "", schedule.Spec{Name: "unapproved", Kind: purge.Name, Params: kit.Doc(params)}))(s.t).ID
}

// awaitFile adds the lottery "waiting", whose draw waits for a file.
func (s *shop) awaitFile() {
	t, ctx := s.t, s.t.Context()
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{Name: "waiting", Prizes: lottery.Prizes(1)}))(t)
	s.Enter(l, "ana")
	s.pages[l.Name] = "/lotteries/" + l.ID
	params := lottery.ImportParams{Lottery: l.ID, Upload: kit.Must(s.Lotteries.Paste(ctx, l.ID, "ben"))(t).ID}
	kit.Must(runner.Start(ctx, s.Runs, kit.Admin, runner.Request{Kind: lottery.ImportKind, Halt: &runner.Halt{By: store.ByRestore}}, params))(t)
	kit.Must(s.Lotteries.StartDraw(ctx, kit.Admin, l.ID, runner.Request{}))(t)
	kit.Eventually(t, "it waits", func() bool { return kit.Must(s.Lotteries.Get(ctx, l.ID))(t).WaitingFor != "" })
}

func (s *shop) addPurges(title string) {
	t, pattern := s.t, []keyname.Name{"secret:session:*"}
	s.redis.Populate("secret:session", 1500)
	purged := s.Do(purge.Name, purge.Params{Patterns: pattern, Backup: true})
	s.redis.Run("SET", "secret:session:7", "back")
	s.pages["run-purge"] = "/runs/" + purged.ID
	s.pages["run-undo"] = "/runs/" + s.Do(purge.UndoName, purge.UndoParams{Run: purged.ID}).ID
	s.pages["run-dry"] = "/runs/" + s.Do(purge.Name, purge.Params{Patterns: pattern, DryRun: true}).ID
	s.pages["run-failed"] = "/runs/" + s.Try(purge.Name, purge.Params{Patterns: pattern, MembersOf: "secret:session:7"}).ID
	s.pages["run-capped"] = "/runs/" + s.Try(purge.Name, purge.Params{Patterns: pattern, Max: new(int64(100))}).ID
	job := kit.Must(s.Schedule.Save(t.Context(), kit.Admin, "", schedule.Spec{
		Name: title + " clean-up", Kind: purge.Name, Cron: "30 2 * * *", Zone: "Asia/Taipei", Params: kit.Doc(purge.Params{Patterns: []keyname.Name{"secret:old:*"}, Max: new(int64(5000))}),
	}))(t)
	run := kit.Must(s.Runs.Submit(t.Context(), kit.Admin, runner.Request{Kind: job.Kind, Params: job.Params, Job: job, Foreground: true}))(t)
	kit.Must(s.Worker.Attend(t.Context(), run.ID))(t)
	s.pages["job"], s.pages["job-edit"] = "/jobs/"+job.ID, "/jobs/"+job.ID+"/edit"
	s.pages["job-template"] = "/jobs/" + kit.Must(s.Schedule.Save(t.Context(), kit.Admin, "", schedule.Spec{
		Name: "forget-user", Kind: purge.Name, Events: true, Params: kit.Doc(purge.Params{Patterns: []keyname.Name{"secret:user:${id}:*"}}),
	}))(t).ID
}

func (s *shop) addMemory() {
	t := s.t
	s.Do(analyze.Name, analyze.Params{})
	kit.Pipelined(t, s.redis, 600, func(pipe redis.Pipeliner, i int) {
		pipe.HSet(t.Context(), fmt.Sprint("secret:user:", i, ":cart"), "item", strings.Repeat("x", 200))
		pipe.Set(t.Context(), fmt.Sprint("secret:user:", i, ":seen"), "x", 0)
		pipe.RPush(t.Context(), fmt.Sprint("secret:feed:", i%3), i)
	})
	expired := s.Do(expire.Name, expire.Params{Patterns: []keyname.Name{"secret:user:1*:seen"}, TTL: "7d"})
	s.pages["run-expire"] = "/runs/" + expired.ID
	s.pages["run-persist"] = "/runs/" + s.Do(expire.UndoName, runner.UndoParams{Run: expired.ID}).ID
	s.pages["run-trim"] = "/runs/" + s.Do(trim.Name, trim.Params{Patterns: []keyname.Name{"secret:feed:*"}, Keep: new(int64(100)), Newest: "right"}).ID
	s.pages["run-analyze"] = "/runs/" + s.Do(analyze.Name, analyze.Params{}).ID
	s.pages["memory"], s.pages["jobs-new-analyze"], s.pages["jobs-new-trim"] = "/memory", "/jobs/new?kind=analyze", "/jobs/new?kind=trim"
}

func (s *shop) addLotteries(title string) {
	t, ctx := s.t, s.t.Context()
	rules := lottery.Rules{Name: title + " giveaway", Reserves: 2, Zone: "Europe/Berlin", MailLanguage: "zh-Hans", Prizes: []store.Prize{{Name: title + " weekend", Quantity: 1}, {Name: "Gift card", Quantity: 3}}}
	file := "email,name\nsecret0@example.com,Again\n,Nobody\n"
	for i := range 40 {
		file += fmt.Sprintf("secret%d@example.com,%s %d\n", i, title, i)
	}
	drawn := kit.Must(s.Lotteries.Create(ctx, kit.Admin, rules))(t)
	upload := kit.Must(s.Lotteries.Upload(ctx, drawn.ID, "secret.csv", strings.NewReader(file)))(t)
	imported := s.Do(lottery.ImportKind, lottery.ImportParams{Lottery: drawn.ID, Upload: upload.ID, ID: "email", Name: "name"})
	kit.Must(s.Lotteries.Publish(ctx, kit.Admin, drawn.ID, true))(t)
	s.pages["run-import"], s.pages["run-draw"] = "/runs/"+imported.ID, "/runs/"+s.Do(lottery.DrawKind, lottery.DrawParams{Lottery: drawn.ID}).ID
	kit.OK(t, s.Lotteries.Forfeit(ctx, kit.Admin, drawn.ID, lottery.Forfeiture{Position: 2, Reason: "Did not answer"}))
	path := "/lotteries/" + drawn.ID
	s.pages["lottery-drawn"], s.pages["reveal"], s.pages["certificate"], s.pages["public-drawn"] = path, path+"/reveal", path+"/certificate", lottery.PublicPath(drawn)
	winner := kit.Must(s.Lotteries.Places(ctx, drawn))(t)[0]
	s.pages["mailing"], s.pages["public-claim"] = path+"/mail", lottery.ClaimPath(drawn, winner)
	kit.OK(t, s.Lotteries.Accept(ctx, strings.TrimPrefix(s.pages["public-claim"], "/p/claim/"), store.Delivery{DeliverTo: title, DeliverAddress: title}, ""))
	s.pages["private-receipt"] = lottery.ReceiptPath(drawn, winner.Entrant)
	s.pages["receipt"] = path + "/lists/" + kit.Result[lottery.ImportResult](t, imported).List

	rules.Name = title + " second round"
	rules.Set = "lottery:secret"
	rules.DrawAt = time.Now().Add(50 * time.Hour).Truncate(time.Hour)
	rules.ExcludeWinnersOf = []string{drawn.ID}
	open := kit.Must(s.Lotteries.Create(ctx, kit.Admin, rules))(t)
	s.Enter(open, "secret-a\nsecret-b")
	kit.Must(s.Lotteries.Publish(ctx, kit.Admin, open.ID, true))(t)
	s.redis.Run("SADD", "lottery:secret", "secret-c")
	path = "/lotteries/" + open.ID
	s.pages["lottery-open"], s.pages["lottery-edit"], s.pages["public-open"] = path, path+"/edit", lottery.PublicPath(open)
	kit.OK(t, s.Lotteries.Remove(ctx, kit.Admin, open.ID, "secret-b", "Did not answer"))
	s.pages["entrants"] = path + "/entrants"
	s.pages["upload-question"] = path + "/uploads/" + kit.Must(s.Lotteries.Paste(ctx, open.ID, "email,工号\nsecret@example.com,007"))(t).ID
	s.pages["upload"] = path + "/uploads/" + kit.Must(s.Lotteries.Upload(ctx, open.ID, "entries.csv", strings.NewReader(file)))(t).ID
}

func picture(t *testing.T) []byte {
	pixels := image.NewRGBA(image.Rect(0, 0, 240, 120))
	for i := range 240 * 120 {
		pixels.Set(i%240, i/240, color.RGBA{R: 250, G: uint8(i % 240), B: uint8(i / 240), A: 255})
	}
	var file bytes.Buffer
	kit.OK(t, png.Encode(&file, pixels))
	return file.Bytes()
}

func (s *shop) addCampaign(title string) {
	t, ctx := s.t, s.t.Context()
	l := kit.Must(s.Lotteries.Create(ctx, kit.Admin, lottery.Rules{
		Name: title + " 5", Prizes: []store.Prize{{Name: title + " weekend", Quantity: 1}}, Region: "CN", Beacon: true, ClaimWithin: "7d",
		SignUp: true, Description: title, Terms: title, Colour: "#b0305c", Repeat: "weekly", DrawAt: time.Now().Add(50 * time.Hour),
	}))(t)
	kit.OK(t, s.Lotteries.SetPicture(ctx, kit.Admin, l.ID, bytes.NewReader(picture(t))))
	l = kit.Must(s.Lotteries.Publish(ctx, kit.Admin, l.ID, true))(t)
	for i := range 3 {
		s.pages["public-entered"] = kit.Must(s.Lotteries.SignUp(ctx, l, lottery.SignUpForm{Phone: fmt.Sprint("1380000000", i), Name: title, Consent: true}))(t)
	}
	path := "/lotteries/" + l.ID
	s.pages["lottery-campaign"], s.pages["sign-ups"], s.pages["lottery-copy"] = path, path+"/sign-ups", "/lotteries/new?copy="+l.ID
	s.pages["public-sign-up"], s.pages["public-sent"] = lottery.PublicPath(l), lottery.PublicPath(l)+"/sent"
}

func (s *shop) addIndex(title string) {
	t, ctx := s.t, s.t.Context()
	index := kit.Must(s.Indexes.Save(ctx, kit.Admin, "", tagindex.Definition{
		Name: title + " products", Cron: "0 3 * * *", Hashes: "secret:product:*", Field: "tags",
	}))(t)
	for night := range 5 {
		kit.Pipelined(t, s.redis, 300+night*night*20, func(pipe redis.Pipeliner, i int) {
			pipe.HSet(ctx, fmt.Sprint("secret:product:p", i), "tags", []string{"secret-sale", "secret-SALE", "secret-" + title}[i%3])
			if i < 20*night {
				pipe.SAdd(ctx, "tag:secret-winter", i)
			}
		})
		s.pages["run-reindex"] = "/runs/" + s.Do(tagindex.Kind, tagindex.Params{Index: index.ID}).ID
	}
	kit.Pipelined(t, s.redis, 900, func(pipe redis.Pipeliner, i int) { pipe.SAdd(ctx, "tag:secret-stale", i) })
	s.pages["run-guarded"] = "/runs/" + s.Try(tagindex.Kind, tagindex.Params{Index: index.ID}).ID
	path := "/indexes/" + index.ID
	s.pages["index"], s.pages["index-edit"], s.pages["search"] = path, path+"/edit", path+"/search?all=secret-sale"
	s.pages["tags"] = path + "/tags"
}

func (s *shop) addInbox(title string) {
	t := s.t
	in := kit.Must(s.Inboxes.Save(t.Context(), kit.Admin, "", inbox.Spec{Name: title + " events", Lists: []string{"secret:urgent", "secret:normal"}}))(t)
	s.redis.Run("LPUSH", "secret:normal", `{"type": "run", "job": "secret"}`, "secret \xff")
	s.Work()
	kit.Eventually(t, "there are dead letters", func() bool { return kit.Must(s.Store.CountDeadLetters(t.Context(), in.ID, 10))(t) == 2 })
	s.pages["inbox"], s.pages["inbox-edit"] = "/inboxes/"+in.ID, "/inboxes/"+in.ID+"/edit"
}
