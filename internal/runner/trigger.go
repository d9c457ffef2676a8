package runner

import (
	"context"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/store"
)

// PrepareEach plans a job once for each set of arguments, in as few runs as its kind allows, of which the
// first joins a run of the job that has not started. A set that is refused has its reason in faults.
func (c *Client) PrepareEach(ctx context.Context, by access.Actor, job store.Job, each []Args) (drafts []Draft, faults []error, err error) {
	drafts, faults, err = c.planEach(ctx, by, job, each)
	if err != nil || len(drafts) == 0 {
		return nil, faults, err
	}
	return drafts, faults, c.MergeWaiting(ctx, &drafts[0])
}

func (c *Client) planEach(ctx context.Context, by access.Actor, job store.Job, each []Args) (drafts []Draft, faults []error, err error) {
	kind, err := c.Kinds.find(by, job.Kind)
	if err != nil {
		return nil, nil, err
	}
	if err := c.Targets.CheckBinding(job.Binding); err != nil {
		return nil, nil, err
	}
	plans, faults, err := kind.planEach(ctx, job, each)
	for _, plan := range plans {
		drafts = append(drafts, Draft{planned: plan, by: by, request: Request{Kind: job.Kind, Job: job}, traits: kind.Traits()})
	}
	return drafts, faults, err
}

// joining is how a draft is to become part of a run that has not started.
type joining struct {
	runID  string
	was    store.Doc // that run's parameters, when merged was planned
	merged planned
}

// MergeWaiting has a draft join the latest run of its job or subject, if that has not started and can do the work of both.
func (c *Client) MergeWaiting(ctx context.Context, d *Draft) error {
	filter := store.RunFilter{State: store.Queued, JobID: d.request.Job.ID}
	if filter.JobID == "" {
		filter.Subject, filter.Kinds = d.Subject, []string{d.request.Kind}
	}
	waiting, err := c.store.Runs(ctx, filter, store.Page{Limit: 1})
	if err != nil || len(waiting) == 0 || !joinable(waiting[0], *d) {
		return err
	}
	was, err := c.store.Params(ctx, waiting[0].ID)
	if err != nil {
		return err
	}
	kind, err := c.Kinds.Named(d.request.Kind)
	if err != nil {
		return err
	}
	merged, ok, err := kind.merge(ctx, was, d.params, d.Target)
	if ok {
		d.joining = &joining{runID: waiting[0].ID, was: was, merged: merged}
	}
	return err
}

func joinable(run store.Run, d Draft) bool {
	return run.State == store.Queued && (run.Attempt == 0 || d.traits.StartsOver) &&
		!run.Foreground && run.ParentID == "" && run.TokenID == d.by.TokenID && run.WorkID == d.request.Job.WorkID &&
		run.LetThroughAt.IsZero() && run.Kind == d.request.Kind && run.Binding == d.Binding
}

// join adds a draft to the run that it was merged with, unless that has started or changed since.
func (c *Client) join(tx store.Tx, d Draft) (run store.Run, joined bool, err error) {
	if d.joining == nil {
		return run, false, nil
	}
	run, err = c.store.LockRun(tx, d.joining.runID)
	if err != nil || !joinable(run, d) {
		return run, false, err
	}
	params, err := c.store.Params(tx, run.ID)
	if err != nil || params != d.joining.was {
		return run, false, err
	}
	run.Detail = d.joining.merged.Detail
	run.Goal = d.joining.merged.Goal
	run.AskedBy = run.AskedBy.With(d.by.Behind())
	run.Protect = c.protecting(run.Protect, d.request.Job.Protect)
	if err := c.store.SaveRun(tx, run); err != nil {
		return run, false, err
	}
	if err := c.store.SetParams(tx, run.ID, d.joining.merged.params); err != nil {
		return run, false, err
	}
	if d.by.Origin != access.Event {
		if err := c.store.Log(tx, run.ID, message.New("runner.joined_by", d.by.Name, d.Detail)); err != nil {
			return run, false, err
		}
	}
	return run, true, c.audit(tx, d, run, message.New("runner.audit_merge", c.Kinds.Noun(run.Kind), run.ID))
}

// Refuse records, as a failed run, that a job was due and could not be started, so that people hear of it.
func (c *Client) Refuse(ctx context.Context, by access.Actor, job store.Job, reason error) error {
	run := store.Run{
		ID: store.NewID(), Kind: job.Kind, State: store.Running, Title: message.Text(job.Name), Detail: job.Detail, Binding: job.Binding, Protect: job.Protect,
		Origin: by.Origin, Actor: by.Name, JobID: job.ID, Subject: job.Subject, Error: message.Of(reason), CreatedAt: store.Now(),
	}
	return c.store.Tx(ctx, func(tx store.Tx) error {
		if _, err := c.store.CreateRun(tx, run, job.Params); err != nil {
			return err
		}
		return c.move(tx, &run, fail, message.Sentences("runner.could_not_start", run.Error))
	})
}
