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
	Untold    []store.Lottery // whose prizes wait until someone tells a winner
	Stopped   []runGroup
	Stuck     []inbox.State
	Unhealthy []store.Health
	Freezes   []store.Freeze
	GoneHooks []string
	Strays    []store.Binding
	Active    []runGroup
	Next      []upcoming
	Recent    []store.Run
}

// few is the length of Home's lists.
const few = 5

// A runGroup is the first of the runs in one state, and how many more there are.
type runGroup struct {
	State store.State
	Runs  []store.Run
	More  message.Message
}

// addGroup adds the first of some runs, of which at most mostCounted were read.
func addGroup(groups []runGroup, state store.State, runs []store.Run, shown int) []runGroup {
	if len(runs) == 0 {
		return groups
	}
	group := runGroup{State: state, Runs: runs[:min(len(runs), shown)]}
	switch more := len(runs) - shown; {
	case len(runs) >= mostCounted:
		group.More = message.New("home.many_more", more, state)
	case more > 0:
		group.More = message.New("home.more", more, state)
	}
	return append(groups, group)
}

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
		if page.Untold, err = p.Lotteries.WithUntold(r.ctx); err != nil {
			return err
		}
		if page.Waiting, err = p.Lotteries.Waiting(r.ctx); err != nil {
			return err
		}
	}
	if r.by.Can(access.Watch) {
		if page.Unhealthy, err = p.Schedule.Unhealthy(r.ctx, 2*few); err != nil {
			return err
		}
		if page.Freezes, err = p.Runs.Freezes(r.ctx); err != nil {
			return err
		}
	}
	if r.by.Can(access.Manage) {
		err = p.addTroubles(r, &page)
	}
	return r.show("home", page, err)
}

func (p homePages) addRuns(r *request, page *homePage) error {
	if err := p.addStopped(r, page); err != nil {
		return err
	}
	for _, state := range []store.State{store.Running, store.Queued} {
		runs, err := p.Runs.List(r.ctx, r.by, store.RunFilter{State: state}, store.Page{Limit: mostCounted})
		if err != nil {
			return err
		}
		page.Active = addGroup(page.Active, state, runs, few)
		retrying := slices.DeleteFunc(slices.Clone(runs), func(run store.Run) bool { return run.Failures == 0 })
		page.Stopped = addGroup(page.Stopped, state, retrying, 2*few)
	}
	for _, state := range []store.State{store.Succeeded, store.Cancelled} {
		runs, err := p.Runs.List(r.ctx, r.by, store.RunFilter{State: state}, store.Page{Limit: few})
		if err != nil {
			return err
		}
		page.Recent = append(page.Recent, runs...)
	}
	slices.SortFunc(page.Recent, func(a, b store.Run) int { return b.FinishedAt.Compare(a.FinishedAt.Time) })
	page.Recent = page.Recent[:min(len(page.Recent), few)]
	return nil
}

// addStopped adds the runs that are paused or have failed lately, unless a later run has done their work.
func (p homePages) addStopped(r *request, page *homePage) error {
	const lately = 48 * time.Hour
	for _, filter := range []store.RunFilter{{State: store.Paused}, {State: store.Failed, EndedSince: time.Now().Add(-lately)}} {
		runs, err := p.Runs.Unresolved(r.ctx, r.by, filter, mostCounted)
		if err != nil {
			return err
		}
		page.Stopped = addGroup(page.Stopped, filter.State, runs, 2*few)
	}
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
