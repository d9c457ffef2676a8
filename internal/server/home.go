package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/runner"
	"steward/internal/store"
)

type homePage struct {
	NoWorker  bool
	NoTarget  bool
	Restore   runner.Restore
	Waiting   []store.Lottery // whose draws are waiting for entries
	Attention []store.Run
	Stuck     []inboxState
	Active    []store.Run
	Next      []upcoming
	Recent    []store.Run
}

type inboxState struct {
	store.Inbox
	Dead int
}

type upcoming struct {
	Name, Path, When string
	At               store.Time
}

func (s *Server) noWorker(ctx context.Context) (bool, error) {
	workers, err := s.Store.Workers(ctx)
	return len(workers) == 0, err
}

func (s *Server) home(r *request) error {
	const few = 5
	page := homePage{NoTarget: len(s.Runs.Targets) == 0}
	var failures []error
	list := func(state store.State) []store.Run {
		runs, err := s.Runs.List(r.ctx, r.by, store.RunFilter{State: state}, store.Page{Limit: few})
		failures = append(failures, err)
		return runs
	}
	failedLately := slices.DeleteFunc(list(store.Failed), func(run store.Run) bool { return time.Since(run.FinishedAt.Time) > 48*time.Hour })
	page.Attention = append(list(store.Paused), failedLately...)
	page.Active, page.Recent = append(list(store.Running), list(store.Queued)...), list(store.Succeeded)

	var waitingErr, restoreErr, workerErr, nextErr, stuckErr error
	page.Restore, restoreErr = s.Runs.LatestRestore(r.ctx)
	if r.by.Can(access.Lotteries) {
		page.Waiting, waitingErr = s.Store.WaitingLotteries(r.ctx)
	}
	page.NoWorker, workerErr = s.noWorker(r.ctx)
	page.Next, nextErr = s.upcoming(r, few)
	if r.by.Can(access.Manage) {
		page.Stuck, stuckErr = s.inboxStates(r.ctx)
		page.Stuck = slices.DeleteFunc(page.Stuck, func(in inboxState) bool { return in.Dead == 0 && (in.Trouble == "" || !in.Enabled) })
	}
	return r.show("home", page, errors.Join(append(failures, waitingErr, restoreErr, workerErr, nextErr, stuckErr)...))
}

func (s *Server) upcoming(r *request, most int) ([]upcoming, error) {
	var next []upcoming
	add := func(u upcoming, right access.Right) {
		if !r.by.Can(right) {
			u.Path = ""
		}
		next = append(next, u)
	}
	lotteries, err := s.Store.NextLotteries(r.ctx, s.Runs.Targets.Bindings(), most)
	for _, l := range lotteries {
		add(upcoming{l.Name, "/lotteries/" + l.ID, "Prize draw", l.DrawAt}, access.Lotteries)
	}
	if err == nil && r.by.Can(access.Watch) {
		var saved []store.Job
		saved, err = s.Store.NextJobs(r.ctx, s.Runs.Targets.Bindings(), most)
		for _, job := range saved {
			add(upcoming{job.Name, "/jobs/" + job.ID, calendar.Describe(job.Cron, job.Zone), job.NextAt}, access.Manage)
		}
	}
	slices.SortFunc(next, func(a, b upcoming) int { return a.At.Compare(b.At.Time) })
	return next[:min(most, len(next))], err
}
