// Package jobs is the list of Steward's features. Each has a folder under it, with its kinds, rules and tests.
package jobs

import (
	"cmp"
	"context"
	"time"

	"steward/internal/inbox"
	"steward/internal/jobs/analyze"
	"steward/internal/jobs/call"
	"steward/internal/jobs/enqueue"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/jobs/trim"
	"steward/internal/jobs/workflow"
	"steward/internal/keyspace"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	"steward/internal/sweep"
)

// Parts are what features are built from.
type Parts struct {
	Store     *store.Store
	Runs      *runner.Client
	Schedule  *schedule.Service
	Inboxes   *inbox.Service
	Lotteries lottery.Parts
	Databases tagindex.Databases
	Endpoints []call.Endpoint
}

// Features are the services that pages, the API and commands call.
type Features struct {
	Analyze   analyze.Kind
	Purge     purge.Kind
	Expire    expire.Kind
	Trim      trim.Kind
	Call      call.Kind
	Lotteries *lottery.Service
	Indexes   *tagindex.Service

	parts Parts
}

// New builds the features.
func New(p Parts) *Features {
	lotteries := lottery.NewService(p.Store, p.Runs, p.Lotteries)
	indexes := tagindex.NewService(p.Store, p.Runs, p.Schedule, p.Databases, p.Lotteries.SetPrefix)
	keepers := []keyspace.Keeper{lotteries.KeptKeys, indexes.KeptKeys, p.Inboxes.KeptKeys}
	engine := sweep.Engine{Store: p.Store, Runs: p.Runs, Keepers: keepers}
	return &Features{
		Purge: purge.Kind{Engine: engine}, Expire: expire.Kind{Engine: engine}, Trim: trim.Kind{Engine: engine},
		Analyze: analyze.Kind{Store: p.Store, Runs: p.Runs}, Call: call.Kind{Store: p.Store, Endpoints: p.Endpoints},
		Lotteries: lotteries, Indexes: indexes, parts: p,
	}
}

// Kinds is the list of kinds. A new kind needs a line here, and no other edit outside its folder.
func (f *Features) Kinds() []runner.Definition {
	return []runner.Definition{
		runner.Define(f.Purge),
		runner.Define(purge.Undo(f.Purge)),
		runner.Define(f.Expire),
		runner.Define(expire.Undo(f.Expire)),
		runner.Define(f.Trim),
		runner.Define(f.Analyze),
		runner.Define(f.Call),
		runner.Define(enqueue.Kind{Runs: f.parts.Runs}),
		runner.Define(workflow.Kind{Store: f.parts.Store, Runs: f.parts.Runs}),
		runner.Define(lottery.Drawer{Lotteries: f.Lotteries}),
		runner.Define(lottery.Importer{Lotteries: f.Lotteries}),
		runner.Define(tagindex.Rebuilder{Indexes: f.Indexes}),
		runner.Define(tagindex.Refresher{Indexes: f.Indexes}),
		runner.Define(inbox.Letters{Inboxes: f.parts.Inboxes}),
	}
}

// Preview returns what a run of a kind would do, given parameters that name their target. It is nil for a kind that has no preview.
func (f *Features) Preview(ctx context.Context, kind string, params store.Doc) (*sweep.Preview, error) {
	switch kind {
	case purge.Name:
		return preview(ctx, f.Purge, params)
	case expire.Name:
		return preview(ctx, f.Expire, params)
	case trim.Name:
		return preview(ctx, f.Trim, params)
	}
	return nil, nil
}

func preview[P any](ctx context.Context, kind runner.Previewer[P, sweep.Preview], doc store.Doc) (*sweep.Preview, error) {
	var params P
	if err := doc.Decode(&params); err != nil {
		return nil, err
	}
	foreseen, err := kind.Preview(ctx, params)
	return &foreseen, err
}

// PreviewRun is Preview for a run that has been made.
func (f *Features) PreviewRun(ctx context.Context, run store.Run) (*sweep.Preview, error) {
	stored, err := f.parts.Store.Params(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	return f.PreviewStored(ctx, run.Kind, stored, run.Binding)
}

// PreviewStored is Preview for parameters as a run or a job stores them.
func (f *Features) PreviewStored(ctx context.Context, kind string, stored store.Doc, on store.Binding) (*sweep.Preview, error) {
	params, err := f.parts.Runs.Kinds.WithTarget(kind, stored, on.Target)
	if err := cmp.Or(err, f.parts.Runs.Targets.CheckBinding(on)); err != nil {
		return nil, err
	}
	return f.Preview(ctx, kind, params)
}

// Catalog returns the kinds before anything is open. It serves for their traits and types, and cannot run them.
func Catalog() []runner.Definition { return New(Parts{}).Kinds() }

// EventTypes are what inboxes accept.
func (f *Features) EventTypes() []inbox.EventType {
	return []inbox.EventType{f.parts.Inboxes.RunEvents(), f.Lotteries.JoinEvents(), f.Indexes.RefreshEvents()}
}

// Timers are what is done at set times, besides saved jobs.
func (f *Features) Timers() []schedule.Timer { return []schedule.Timer{f.Lotteries.Due} }

// Tidy does the features' housekeeping. It is called every few seconds.
func (f *Features) Tidy(ctx context.Context) error { return f.Lotteries.FinishErasures(ctx) }

// A Chore is something that a feature does again and again, outside any run.
type Chore struct {
	What  string // for the log, should it fail
	Pause time.Duration
	Do    func(context.Context) error
}

// Chores are those of a worker. Mail is also sent by any other server that can, since only that one may have the setting.
func (f *Features) Chores(worker bool) (chores []Chore) {
	if f.Lotteries.Outbox.On() {
		chores = append(chores, Chore{"send mail", 500 * time.Millisecond, f.Lotteries.SendMail})
	}
	if worker {
		chores = append(chores, Chore{"follow up draws", 500 * time.Millisecond, f.Lotteries.Attend})
	}
	return chores
}

// Uses returns what the features do on a target outside any run.
func (f *Features) Uses() []redisops.Use { return tagindex.Uses }
