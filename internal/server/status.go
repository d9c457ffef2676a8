package server

import (
	"context"
	"math"
	"sync"
	"time"

	"steward/internal/app"
	"steward/internal/message"
	"steward/internal/queue"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

type statusPages struct {
	Runs     *runner.Client
	Queue    *queue.Queue
	Uses     func() []redisops.Use
	Postgres bool
}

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

func (p statusPages) status(r *request) error {
	page := statusPage{Version: app.Version(), Engine: "SQLite", Targets: make([]targetStatus, len(p.Runs.Targets))}
	if p.Postgres {
		page.Engine = "PostgreSQL"
	}
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Second)
	defer cancel()
	var probes sync.WaitGroup
	probes.Go(func() { page.QueueFault = p.Queue.Check(ctx) })
	for i, binding := range p.Runs.Targets.Bindings() {
		probes.Go(func() { page.Targets[i] = p.probe(ctx, binding) })
	}
	probes.Wait()
	var err error
	if page.Workers, err = p.Runs.Workers(r.ctx); err != nil {
		return err
	}
	if page.Queued, err = p.Runs.Count(r.ctx, r.by, store.RunFilter{State: store.Queued}, math.MaxInt32); err != nil {
		return err
	}
	page.Strays, err = p.Runs.StrayBindings(r.ctx)
	return r.show("status", page, err)
}

func (p statusPages) probe(ctx context.Context, binding store.Binding) targetStatus {
	client, err := p.Runs.Targets.Client(ctx, binding)
	if err != nil {
		return targetStatus{Binding: binding, Fault: err}
	}
	description, err := client.Describe(ctx, p.Uses()...)
	return targetStatus{binding, description, err}
}

func (p statusPages) repoint(r *request) error {
	from := store.Binding{Target: r.form.Get("target"), Address: r.form.Get("address")}
	return r.submit(p.Runs.Repoint(r.ctx, r.by, from, r.form.Get("to")), p.status, "/status", message.New("status.repointed", r.form.Get("to")))
}

func (p statusPages) reviewRestore(r *request) error {
	return r.submit(p.Runs.ReviewRestore(r.ctx, r.by), p.status, "/", "")
}
