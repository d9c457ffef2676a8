package server

import (
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/inbox"
	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
)

type homePages struct {
	Runs      *runner.Client
	Schedule  *schedule.Service
	Lotteries *lottery.Service
	Inboxes   *inbox.Service
	Hooks     *notify.Service
}

type homePage struct {
	NoWorker  bool
	NoTarget  bool
	Restore   runner.Restore
	Waiting   []store.Lottery // whose draws are waiting for entries
	Attention []store.Run
	Stuck     []inbox.State
	GoneHooks []string
	Strays    []store.Binding
	Active    []store.Run
	Next      []upcoming
	Recent    []store.Run
}

// few is the length of Home's lists.
const few = 5

func (p homePages) home(r *request) (err error) {
	page := homePage{NoTarget: len(p.Runs.Targets) == 0}
	if page.Restore, err = p.Runs.LatestRestore(r.ctx); err != nil {
		return err
	}
	if err := p.addRuns(r, &page); err != nil {
		return err
	}
	if page.NoWorker, err = p.Runs.NoWorker(r.ctx); err != nil {
		return err
	}
	if page.Next, err = p.upcoming(r, few); err != nil {
		return err
	}
	if r.by.Can(access.Lotteries) {
		if page.Waiting, err = p.Lotteries.Waiting(r.ctx); err != nil {
			return err
		}
	}
	if r.by.Can(access.Manage) {
		err = p.addTroubles(r, &page)
	}
	return r.show("home", page, err)
}

func (p homePages) addRuns(r *request, page *homePage) error {
	latest := map[store.State][]store.Run{}
	for _, state := range []store.State{store.Failed, store.Paused, store.Running, store.Queued, store.Succeeded} {
		runs, err := p.Runs.List(r.ctx, r.by, store.RunFilter{State: state}, store.Page{Limit: few})
		if err != nil {
			return err
		}
		latest[state] = runs
	}
	failedRecently := slices.DeleteFunc(latest[store.Failed], func(run store.Run) bool { return time.Since(run.FinishedAt.Time) > 48*time.Hour })
	page.Attention = slices.Concat(latest[store.Paused], failedRecently)
	page.Active = slices.Concat(latest[store.Running], latest[store.Queued])
	page.Recent = latest[store.Succeeded]
	return nil
}

// addTroubles adds what only an admin can put right.
func (p homePages) addTroubles(r *request, page *homePage) error {
	inboxes, err := p.Inboxes.States(r.ctx, mostCounted)
	if err != nil {
		return err
	}
	page.Stuck = slices.DeleteFunc(inboxes, func(in inbox.State) bool { return in.Dead == 0 && (in.Trouble == "" || !in.Enabled) })
	if page.GoneHooks, err = p.Hooks.Gone(r.ctx); err != nil {
		return err
	}
	page.Strays, err = p.Runs.StrayBindings(r.ctx)
	return err
}

type upcoming struct {
	Name, Path string
	When       message.Message
	At         store.Time
}

func (p homePages) upcoming(r *request, most int) ([]upcoming, error) {
	var next []upcoming
	add := func(u upcoming, right access.Right) {
		if !r.by.Can(right) {
			u.Path = ""
		}
		next = append(next, u)
	}
	lotteries, err := p.Lotteries.Next(r.ctx, most)
	for _, l := range lotteries {
		add(upcoming{l.Name, "/lotteries/" + l.ID, "lottery.prize_draw", l.DrawAt}, access.Lotteries)
	}
	if err == nil && r.by.Can(access.Watch) {
		var saved []store.Job
		saved, err = p.Schedule.Next(r.ctx, most)
		for _, job := range saved {
			add(upcoming{job.Name, "/jobs/" + job.ID, calendar.Describe(job.Cron, job.Zone), job.NextAt}, access.Manage)
		}
	}
	slices.SortFunc(next, func(a, b upcoming) int { return a.At.Compare(b.At.Time) })
	return next[:min(most, len(next))], err
}
