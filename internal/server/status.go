package server

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"steward/internal/app"
	"steward/internal/redisops"
	"steward/internal/store"
)

type statusPage struct {
	Version, Engine string
	Workers         []store.Worker
	Queued          int
	QueueFault      error
	Targets         []targetStatus
	Strays          []store.Binding
}

type targetStatus struct {
	store.Binding
	redisops.Description
	Fault error
}

func (s *Server) status(r *request) error {
	page := statusPage{Version: app.Version(), Engine: "SQLite", Targets: make([]targetStatus, len(s.Runs.Targets))}
	if s.Settings.DB != "" {
		page.Engine = "PostgreSQL"
	}
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Second)
	defer cancel()
	var probes sync.WaitGroup
	probes.Go(func() { page.QueueFault = s.Queue.Check(ctx) })
	for i, binding := range s.Runs.Targets.Bindings() {
		probes.Go(func() {
			t := &page.Targets[i]
			client, err := s.Runs.Targets.Client(ctx, binding)
			if t.Binding, t.Fault = binding, err; err == nil {
				t.Description, t.Fault = client.Describe(ctx, s.Uses()...)
			}
		})
	}
	var workersErr, queuedErr, straysErr error
	page.Workers, workersErr = s.Store.Workers(r.ctx)
	page.Queued, queuedErr = s.Store.CountRuns(r.ctx, store.RunFilter{State: store.Queued}, math.MaxInt32)
	page.Strays, straysErr = s.Store.StrayBindings(r.ctx, s.Runs.Targets.Bindings())
	probes.Wait()
	return r.show("status", page, errors.Join(workersErr, queuedErr, straysErr))
}

func (s *Server) repoint(r *request) error {
	from := store.Binding{Target: r.form.Get("target"), Address: r.form.Get("address")}
	return r.done(s.Runs.Repoint(r.ctx, r.by, from, r.form.Get("to")), "/status", "The work now goes to "+r.form.Get("to")+".")
}

func (s *Server) reviewRestore(r *request) error {
	return r.done(s.Runs.ReviewRestore(r.ctx, r.by), "/", "")
}

type hookStatus struct {
	store.HookChoice
	store.Outbox
	Secret string
}

func (s *Server) hooks(r *request) error {
	choices, err := s.Hooks.Choices(r.ctx)
	if err != nil {
		return err
	}
	hooks := make([]hookStatus, len(choices))
	for i, choice := range choices {
		hooks[i].HookChoice = choice
		if hooks[i].Outbox, err = s.Store.Outbox(r.ctx, choice.Name); err != nil {
			return err
		}
		if hooks[i].Secret, err = s.Hooks.Secret(r.ctx, choice.Name); err != nil {
			return err
		}
	}
	return r.show("hooks", hooks, nil)
}

func (s *Server) chooseHook(r *request) error {
	choice := store.HookChoice{Name: r.ref(), Slack: r.form.Get("format") == "slack", Notify: r.form.on("notify")}
	return r.done(s.Hooks.Choose(r.ctx, r.by, choice), "/hooks", "Saved.")
}

func (s *Server) testHook(r *request) error {
	return r.submit(s.Hooks.Test(r.ctx, r.by, r.ref()), s.hooks, "/hooks", "The hook "+r.ref()+" accepted the test.")
}
