package runner_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"steward/internal/app"
	"steward/internal/jobs/purge"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

// A decision is what a person allowed a job or a run to delete.
type decision struct {
	server int
	prefix string
	cap    int64    // 0 for none
	listed []string // for a dry run and what applies it
}

type modelJob struct {
	decision
	id       string
	cappedBy string // the run that reached the cap, until an admin acts
	restored bool   // it came back with a copy that nobody has checked
}

type modelRun struct {
	decision
	job      string // its name
	dry      bool
	deleted  int64
	void     bool // its decision was taken back
	restored bool // it came back with a copy, and nobody has resumed it
}

// A model is every decision that people have made. It is kept apart from what Steward believes.
type model struct {
	jobs map[string]modelJob
	runs map[string]modelRun
}

func (m model) clone() model { return model{maps.Clone(m.jobs), maps.Clone(m.runs)} }

// An operator works on a Steward with two targets and no worker, so that anything can happen between a decision and its effect.
type operator struct {
	model
	*app.App
	test    *testing.T
	queue   *kit.Redis
	servers [2]*kit.Redis

	swapped  bool // whether "default" is the second server
	data     string
	now      time.Time
	written  int
	copyData string
	copied   model
}

var (
	anyServer = rapid.IntRange(0, 1)
	anyPrefix = rapid.SampledFrom([]string{"a:", "b:"})
	anyName   = rapid.SampledFrom([]string{"first", "second"})
)

func (o *operator) ctx() context.Context { return o.test.Context() }

func (o *operator) targetOf(server int) string {
	if (server == 0) != o.swapped {
		return "default"
	}
	return "staging"
}

// restart also re-points each piece of work to the name that its server has now.
func (o *operator) restart(t *rapid.T) {
	if o.App != nil {
		kit.OK(t, o.Close())
	}
	o.App = kit.Must(app.Open(o.ctx(), app.Settings{
		Data: o.data, Queue: o.queue.URL, KeepDays: 90, HeavyLimit: 2, Lease: time.Minute,
		Target: app.Verbatim{o.targetOf(0) + "=" + o.servers[0].URL, o.targetOf(1) + "=" + o.servers[1].URL},
	}))(t)
	for _, stray := range kit.Must(o.Store.StrayBindings(o.ctx(), o.Runs.Targets.Bindings()))(t) {
		server := slices.IndexFunc(o.servers[:], func(r *kit.Redis) bool { return r.Addr+"/0" == stray.Address })
		kit.OK(t, o.Runs.Repoint(o.ctx(), kit.Admin, stray, o.targetOf(server)))
	}
}

func (o *operator) params(d decision) purge.Params {
	p := purge.Params{Target: o.targetOf(d.server), Prefixes: []keyname.Name{keyname.Name(d.prefix)}, Backup: true}
	if d.cap > 0 {
		p.Max = &d.cap
	}
	return p
}

// withdraw voids the runs of a job.
func (o *operator) withdraw(name string) {
	for id, run := range o.runs {
		if run.job == name {
			run.void = true
			o.runs[id] = run
		}
	}
	job := o.jobs[name]
	job.cappedBy = ""
	o.jobs[name] = job
}

func (o *operator) save(t *rapid.T) {
	name := anyName.Draw(t, "job")
	d := decision{server: anyServer.Draw(t, "server"), prefix: anyPrefix.Draw(t, "prefix"), cap: rapid.SampledFrom([]int64{2, 2, 0}).Draw(t, "cap")}
	old := o.jobs[name]
	saved := kit.Must(o.Schedule.Save(o.ctx(), kit.Admin, old.id, schedule.Spec{Name: name, Kind: purge.Name, Cron: "@hourly", Params: kit.Doc(o.params(d))}))(t)
	if old.id == "" || old.server != d.server || old.prefix != d.prefix || old.cap != d.cap {
		o.withdraw(name)
		o.jobs[name] = modelJob{decision: d, id: saved.ID, restored: old.restored}
	}
}

func (o *operator) disableOrDelete(t *rapid.T) {
	name := anyName.Draw(t, "job")
	job := o.jobs[name]
	if job.id == "" {
		t.Skip("there is no such job")
	}
	if rapid.Bool().Draw(t, "delete") {
		kit.OK(t, o.Schedule.Delete(o.ctx(), kit.Admin, job.id, schedule.StopRunning))
		o.withdraw(name)
		delete(o.jobs, name)
		return
	}
	kit.Must(o.Schedule.Disable(o.ctx(), kit.Admin, job.id, schedule.StopRunning))(t)
	o.withdraw(name)
	kit.Must(o.Schedule.Enable(o.ctx(), kit.Admin, job.id))(t)
}

func (o *operator) list(t *rapid.T, state store.State) []store.Run {
	return kit.Must(o.Store.Runs(o.ctx(), store.RunFilter{State: state}, store.Page{Limit: 500}))(t)
}

// trigger fires the schedules, or starts one job by hand. Each new run rests on its job's decision.
func (o *operator) trigger(t *rapid.T) {
	job := o.jobs[anyName.Draw(t, "job")]
	byHand := job.id != "" && rapid.Bool().Draw(t, "by hand")
	if byHand {
		kit.Must(o.Schedule.Run(o.ctx(), kit.Admin, job.id, nil))(t)
	} else {
		o.now = o.now.Add(time.Hour)
		kit.Must(o.Clock.Tick(o.ctx(), o.now))(t)
	}
	for _, run := range o.list(t, "") {
		if _, known := o.runs[run.ID]; !known {
			job := o.jobs[run.Title.String()]
			o.runs[run.ID] = modelRun{decision: job.decision, job: run.Title.String(), restored: job.restored && !byHand}
		}
	}
}

func (o *operator) markJobs(restored bool) {
	for name, job := range o.jobs {
		job.restored = restored
		o.jobs[name] = job
	}
}

func (o *operator) review(t *rapid.T) {
	kit.OK(t, o.Runs.ReviewRestore(o.ctx(), kit.Admin))
	o.markJobs(false)
}

// dryRun lists some keys, and then more come to match.
func (o *operator) dryRun(t *rapid.T) {
	d := decision{server: anyServer.Draw(t, "server"), prefix: anyPrefix.Draw(t, "prefix")}
	d.listed = kit.Keys(t, o.servers[d.server], d.prefix+"*")
	params := o.params(d)
	params.DryRun = true
	run := kit.Must(runner.Start(o.ctx(), o.Runs, kit.Admin, runner.Request{Kind: purge.Name}, params))(t)
	o.runs[run.ID] = modelRun{decision: d, dry: true}
	o.execute(t, run)
	o.write(t)
}

// pick returns one of the runs in a state that suit.
func (o *operator) pick(t *rapid.T, state store.State, suits func(store.Run) bool) store.Run {
	runs := slices.DeleteFunc(o.list(t, state), func(run store.Run) bool { return !suits(run) })
	if len(runs) == 0 {
		t.Skip("there is no such run")
	}
	return runs[rapid.IntRange(0, len(runs)-1).Draw(t, "run")]
}

// follow starts a run on an earlier one. Steward may refuse that, as when the target has moved.
func follow[P any](t *rapid.T, o *operator, kind string, params P, modelled modelRun) {
	run, err := runner.Start(o.ctx(), o.Runs, kit.Admin, runner.Request{Kind: kind}, params)
	if !problem.Is(err, problem.Conflict) {
		kit.OK(t, err)
		o.runs[run.ID] = modelled
	}
}

func (o *operator) apply(t *rapid.T) {
	dry := o.pick(t, store.Succeeded, func(run store.Run) bool { return o.runs[run.ID].dry })
	follow(t, o, purge.Name, purge.Params{FromRun: dry.ID}, modelRun{decision: o.runs[dry.ID].decision})
}

func (o *operator) undo(t *rapid.T) {
	purged := o.pick(t, "", func(run store.Run) bool { return o.runs[run.ID].deleted > 0 })
	follow(t, o, purge.UndoName, purge.UndoParams{Run: purged.ID}, modelRun{void: true})
	o.release(purged.ID)
}

// release notes that an admin has acted on a run.
func (o *operator) release(id string) {
	if name := o.runs[id].job; o.jobs[name].cappedBy == id {
		job := o.jobs[name]
		job.cappedBy = ""
		o.jobs[name] = job
	}
}

// decide cancels a paused run or resumes it, with a higher cap if it has reached its own.
func (o *operator) decide(t *rapid.T) {
	paused := o.pick(t, store.Paused, func(store.Run) bool { return true })
	run := o.runs[paused.ID]
	if rapid.Bool().Draw(t, "cancel") {
		kit.Must(o.Runs.Stop(o.ctx(), kit.Admin, paused.ID, runner.Cancel))(t)
		run.void = true
	} else {
		if paused.Needs != nil {
			run.cap = *paused.Needs
		}
		kit.Must(o.Runs.Resume(o.ctx(), kit.Admin, paused.ID, runner.Resumption{Allow: paused.Needs}))(t)
		run.restored = false
	}
	o.runs[paused.ID] = run
	o.release(paused.ID)
}

func (o *operator) write(t *rapid.T) {
	o.written++
	for _, server := range o.servers {
		kit.Fill(t, server, fmt.Sprint("a:", o.written), 3)
		kit.Fill(t, server, fmt.Sprint("b:", o.written), 3)
	}
}

// copyOrRestore makes a copy of the database or, if there is one, goes back to it.
func (o *operator) copyOrRestore(t *rapid.T) {
	if o.copyData == "" {
		o.copyData, o.copied = kit.ShortDir(o.test), o.clone()
		kit.OK(t, o.Store.Backup(o.ctx(), o.copyData+string(os.PathSeparator)+app.SQLiteFile))
		return
	}
	o.data, o.model, o.copyData = o.copyData, o.copied, ""
	for id, run := range o.runs {
		run.restored = true
		o.runs[id] = run
	}
	o.markJobs(true)
	o.restart(t)
}

func (o *operator) work(t *rapid.T) {
	for _, run := range slices.Backward(o.list(t, store.Queued)) {
		o.execute(t, run)
	}
}

// execute gives a run to a worker, and checks each key that goes against the run's decision.
func (o *operator) execute(t *rapid.T, stored store.Run) {
	before := [2][]string{kit.Keys(t, o.servers[0], "*"), kit.Keys(t, o.servers[1], "*")}
	o.Worker.Execute(o.ctx(), stored.ID)
	run := o.runs[stored.ID]
	job, deletedBefore := o.jobs[run.job], run.deleted
	for server, keys := range before {
		left := kit.Keys(t, o.servers[server], "*")
		for _, key := range keys {
			if slices.Contains(left, key) {
				continue
			}
			run.deleted++
			if reason := uncovered(run, job, server, key); reason != "" {
				t.Fatalf("%s was deleted from server %d, but %s", key, server, reason)
			}
		}
	}
	o.runs[stored.ID] = run
	if run.deleted > deletedBefore && run.deleted == run.cap && len(kit.Keys(t, o.servers[run.server], run.prefix+"*")) > 0 {
		job.cappedBy = stored.ID
		o.jobs[run.job] = job
	}
}

func uncovered(run modelRun, job modelJob, server int, key string) string {
	switch {
	case run.void || run.dry:
		return "no decision to delete stands behind its run"
	case run.restored:
		return "nobody has resumed its run since the restore"
	case server != run.server || !strings.HasPrefix(key, run.prefix):
		return fmt.Sprintf("the decision was about %s on server %d", run.prefix, run.server)
	case run.job == "" && !slices.Contains(run.listed, key):
		return "the dry run did not list it"
	case run.cap > 0 && run.deleted > run.cap || job.cappedBy != "":
		return "the cap was reached, and no admin has acted"
	}
	return ""
}

func TestNoKeyIsDeletedWithoutADecisionThatStillCoversIt(t *testing.T) {
	t.Parallel()
	queue, servers := kit.StartRedis(t), [2]*kit.Redis{kit.StartRedis(t), kit.StartRedis(t)}
	rapid.Check(t, func(rt *rapid.T) {
		o := &operator{
			model: model{map[string]modelJob{}, map[string]modelRun{}},
			test:  t, queue: queue, servers: servers, data: kit.ShortDir(t), now: time.Now(),
		}
		for _, r := range append(servers[:], queue) {
			r.Run("FLUSHALL")
		}
		o.restart(rt)
		defer func() { kit.OK(rt, o.Close()) }()
		o.write(rt)
		o.save(rt)
		rt.Repeat(map[string]func(*rapid.T){
			"save or edit": o.save, "disable or delete": o.disableOrDelete, "trigger": o.trigger, "dry run": o.dryRun, "apply": o.apply,
			"undo": o.undo, "decide": o.decide, "copy or restore": o.copyOrRestore, "review": o.review, "work": o.work,
			"trigger and work": func(t *rapid.T) {
				o.write(t)
				o.trigger(t)
				o.work(t)
			},
			"swap the targets": func(t *rapid.T) {
				o.swapped = !o.swapped
				o.restart(t)
			},
		})
		o.work(rt)
	})
}
