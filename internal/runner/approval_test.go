package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"steward/internal/access"
	"steward/internal/account"
	"steward/internal/app"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A vault is a Steward at work whose one Redis, under two names, needs a second admin.
type vault struct {
	*kit.Steward
	t        *testing.T
	redis    *kit.Redis
	hook     *kit.Application
	ana, ben access.Actor
}

func startVault(t *testing.T, settings app.Settings) vault {
	v := vault{t: t, redis: kit.StartRedis(t), hook: kit.StartApplication(t, nil)}
	settings.Target, settings.Approve, settings.Hook = []string{v.redis.URL, "production=" + v.redis.URL}, []string{"production"}, []string{"ops=" + v.hook.URL}
	v.Steward = kit.Open(t, settings)
	operator := access.Actor{Name: "root", Role: access.Admin, Origin: access.Terminal}
	v.ana, v.ben = v.account(operator, "ana"), v.account(operator, "ben")
	v.redis.Populate("tmp", 100)
	v.Work()
	return v
}

func (v vault) account(by access.Actor, name string) access.Actor {
	kit.Must(v.Accounts.AddUser(v.t.Context(), by, name, access.Admin, "password"))(v.t)
	return v.signIn(name)
}

func (v vault) signIn(name string) access.Actor {
	return kit.Must(v.Accounts.Session(v.t.Context(), kit.Must(v.Accounts.SignIn(v.t.Context(), name, "password", "here"))(v.t)))(v.t)
}

func (v vault) token(by access.Actor, name string) access.Actor {
	return kit.Must(v.Accounts.Token(v.t.Context(), kit.Must(v.Accounts.AddToken(v.t.Context(), by, name, account.Grant{Role: access.Admin}))(v.t)))(v.t)
}

func (v vault) ask(by access.Actor, kind, params string) store.Run {
	return kit.Must(v.Runs.Submit(v.t.Context(), by, runner.Request{Kind: kind, Params: store.Doc(params)}))(v.t)
}

func (v vault) approves(by access.Actor, id string) bool {
	_, err := v.Runs.Approve(v.t.Context(), by, id)
	if !problem.Is(err, problem.Forbidden) {
		kit.OK(v.t, err)
	}
	return err == nil
}

func TestAPurgeItsRaisedCapAndItsUndoEachWaitForASecondAdmin(t *testing.T) {
	kit.OnEachEngine(t, func(t *testing.T, settings app.Settings) {
		v := startVault(t, settings)
		v.Await(v.ask(v.ana, "purge", `{"patterns": ["tmp:*"], "dry_run": true}`).ID, store.Succeeded)
		v.Await(v.ask(v.ana, "analyze", `{}`).ID, store.Succeeded)
		run := v.ask(v.ana, "purge", `{"patterns": ["tmp:*"], "max": 10, "backup": true}`)
		_, err := v.Runs.Resume(t.Context(), v.ana, run.ID, runner.Resumption{})
		kit.Says(t, err, "approval.waits")
		kit.Eventually(t, "approvers are told", func() bool { return strings.Contains(fmt.Sprint(v.hook.Requests()), "run.approval") })
		kit.Equal(t, "keys, and who approves", fmt.Sprint(v.redis.Run("DBSIZE"), " ", v.approves(v.ana, run.ID), v.approves(v.ben, run.ID)), "100 false true")
		kit.Equal(t, "what stops it next", v.Await(run.ID, store.Paused).Halt, store.ByCap)

		raised := kit.Must(v.Runs.Resume(t.Context(), v.ben, run.ID, runner.Resumption{Allow: new(int64(100))}))(t)
		kit.Equal(t, "a raised cap", fmt.Sprint(string(raised.Halt), " ", v.approves(v.ben, run.ID), v.approves(v.ana, run.ID)), "approval false true")
		v.Await(run.ID, store.Succeeded)
		for _, asked := range []store.Run{
			kit.Must(v.Runs.Undo(t.Context(), v.ana, run.ID, ""))(t),
			v.ask(v.ana, "expire", `{"patterns": ["tmp:*"], "ttl": "1d"}`), v.ask(v.ana, "trim", `{"patterns": ["tmp:*"], "keep": 1}`),
		} {
			kit.Equal(t, "what holds the "+asked.Kind, asked.Halt, store.ByApproval)
		}
	})
}

func TestNobodyApprovesThroughWhatTheyMade(t *testing.T) {
	t.Parallel()
	v := startVault(t, kit.Settings(t))
	token, puppet := v.token(v.ana, "hers"), v.account(v.ana, "puppet")
	v.account(v.ben, "taken")
	kit.OK(t, v.Accounts.SetPassword(t.Context(), token, "taken", "password"))
	hers := []access.Actor{v.ana, token, puppet, v.token(puppet, "its"), v.signIn("taken")}
	for i, asker := range hers {
		run := v.ask(asker, "purge", `{"patterns": ["none:*"]}`)
		for _, approver := range hers {
			kit.Equal(t, approver.Name+" approves for "+asker.Name, v.approves(approver, run.ID), false)
		}
		kit.Equal(t, "another admin approves for "+asker.Name, v.approves(v.ben, run.ID), i < 4) // he made the last one
	}
}

func TestAJobIsApprovedOnceAndAgainAfterAChange(t *testing.T) {
	t.Parallel()
	v, ctx := startVault(t, kit.Settings(t)), t.Context()
	save := func(by access.Actor, ref, name, pattern string) {
		kit.Must(v.Schedule.Save(ctx, by, ref, schedule.Spec{Name: name, Kind: "purge", Params: store.Doc(`{"patterns": ["` + pattern + `"]}`)}))(t)
	}
	run := func(job, id string) store.Run {
		return kit.Must(v.Schedule.Run(ctx, v.ana, job, runner.Args{"id": id}))(t)
	}
	save(v.ana, "", "forget", "tmp:${id}")
	first, second := run("forget", "1"), run("forget", "2")
	kit.Equal(t, "the first is approved", v.approves(v.ben, first.ID), true)
	v.Await(second.ID, store.Succeeded)
	save(v.ana, "forget", "renamed", "tmp:${id}")
	v.Await(run("renamed", "3").ID, store.Succeeded)

	save(v.ana, "renamed", "renamed", "tmp:1${id}")
	old := run("renamed", "4")
	save(v.ana, "renamed", "renamed", "tmp:2${id}")
	kit.Equal(t, "a run of its earlier work is approved", v.approves(v.ben, old.ID), true)
	v.Await(old.ID, store.Succeeded)

	kit.Must(v.Schedule.Save(ctx, v.ben, "", schedule.Spec{Name: "flow", Kind: "workflow", Params: `{"steps": [{"job": "renamed"}]}`}))(t)
	flow := v.Await(run("flow", "5").ID, store.Paused)
	_, err := v.Runs.Resume(ctx, v.ana, flow.ID, runner.Resumption{})
	kit.Says(t, err, "approval.waits")
	kit.Says(t, v.Schedule.Approve(ctx, v.ana, "renamed"), "approval.own")
	kit.OK(t, v.Schedule.Approve(ctx, v.ben, "renamed"))
	v.Await(flow.ID, store.Succeeded)
	kit.Equal(t, "keys", v.redis.Run("DBSIZE"), "95")
}

func TestAWorkerHoldsWhatAProcessWithoutTheSettingHasStarted(t *testing.T) {
	t.Parallel()
	v := startVault(t, kit.Settings(t))
	careless := v.Settings
	careless.Approve = nil
	run := kit.Open(t, careless).Submit("purge", purge.Params{Patterns: []keyname.Name{"tmp:*"}})
	kit.Equal(t, "what holds it", v.Await(run.ID, store.Paused).Halt, store.ByApproval)
}

func TestATerminalThatLacksTheSettingKeepsTheRuleAndCannotApproveByItsOwnToken(t *testing.T) {
	t.Parallel()
	settings := kit.Settings(t, kit.StartRedis(t).URL)
	web := settings
	web.Approve = []string{"default"}
	kit.OK(t, kit.Open(t, web).ShareGuarded(t.Context()))

	terminal := vault{Steward: kit.Open(t, settings), t: t}
	operator := access.Actor{Name: "root", Role: access.Admin, Origin: access.Terminal}
	run := kit.Must(runner.Start(t.Context(), terminal.Runs, operator, runner.Request{Kind: purge.Name}, purge.Params{Patterns: []keyname.Name{"tmp:*"}}))(t)
	kit.Equal(t, "what holds it", run.Halt, store.ByApproval)
	kit.Contains(t, kit.Must(terminal.Store.AuditLog(t.Context(), store.AuditFilter{}, store.Page{Limit: 1}))(t)[0].Text, "waits for approval")
	_, err := terminal.Runs.Approve(t.Context(), terminal.token(operator, "mine"), run.ID)
	kit.Says(t, err, "approval.same_maker")
}
