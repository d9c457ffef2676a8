package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// LateAfter is how long after its time a run may start without being late.
const LateAfter = 5 * time.Second

// Request asks for a run.
type Request struct {
	Kind   string
	Params store.Doc
	// Key, if set, makes a repeated request return the first one's run.
	Key string
	// Job is the saved job that the run belongs to, if any. The run works on its target.
	Job store.Job
	// Foreground keeps the run for a call of Attend, away from the workers.
	Foreground bool
	Late       bool
	// Halt, if set, has the run begin paused.
	Halt *Halt
}

// A Draft is a run that has been planned and not stored. Planning can be slow, so it is kept out of the transaction.
type Draft struct {
	planned
	by      access.Actor
	request Request
	traits  Traits
	joining *joining
	// A step's draft has the id that its run will have, and that of the run that it is a step of.
	id, parentID string
}

// ID returns the id that a step's run will have.
func (d Draft) ID() string { return d.id }

// Start is Submit for parameters in their own type.
func Start[P any](ctx context.Context, c *Client, by access.Actor, r Request, params P) (run store.Run, err error) {
	if r.Params, err = store.NewDoc(params); err != nil {
		return run, err
	}
	return c.Submit(ctx, by, r)
}

// Check returns the plan of a run and its parameters as they are stored, or why there can be no such run.
func (c *Client) Check(ctx context.Context, by access.Actor, kindName string, params store.Doc) (Plan, store.Doc, error) {
	draft, err := c.Prepare(ctx, by, Request{Kind: kindName, Params: params})
	return draft.Plan, draft.params, err
}

// Submit records a run and has it delivered. Once it returns, the run cannot be lost.
func (c *Client) Submit(ctx context.Context, by access.Actor, r Request) (store.Run, error) {
	if _, err := c.Kinds.find(by, r.Kind); err != nil {
		return store.Run{}, err
	}
	if r.Key != "" {
		if first, err := c.firstWithKey(ctx, r); !problem.Is(err, problem.NotFound) {
			return first, err
		}
	}
	draft, err := c.Prepare(ctx, by, r)
	if err != nil {
		return store.Run{}, err
	}
	return c.Create(ctx, draft)
}

// Prepare plans a run, and writes nothing.
func (c *Client) Prepare(ctx context.Context, by access.Actor, r Request) (Draft, error) {
	kind, err := c.Kinds.find(by, r.Kind)
	if err != nil {
		return Draft{}, err
	}
	if err := c.Targets.CheckBinding(r.Job.Binding); err != nil {
		return Draft{}, err
	}
	plan, err := kind.plan(ctx, by, r.Params, r.Job.Target)
	return Draft{planned: plan, by: by, request: r, traits: kind.Traits()}, err
}

// Create stores a draft's run, if what it was planned from still holds. It joins the caller's transaction.
func (c *Client) Create(ctx context.Context, d Draft) (run store.Run, err error) {
	err = c.store.Tx(ctx, func(tx store.Tx) (err error) {
		if err := c.recheck(tx, d); err != nil {
			return err
		}
		var joined bool
		if run, joined, err = c.join(tx, d); err != nil || joined {
			return err
		}
		run, err = c.insert(tx, d)
		return err
	})
	return run, err
}

// recheck refuses a draft whose job has been edited, disabled, re-pointed or deleted since it was read.
func (c *Client) recheck(tx store.Tx, d Draft) error {
	if read := d.request.Job; read.ID != "" {
		job, err := c.store.LockJob(tx, read.ID)
		if err != nil {
			return err
		}
		if job.Revision != read.Revision || job.Binding != d.Binding {
			return problem.New(problem.Unavailable, "runner.job_just_changed", job.Name)
		}
	}
	if d.Guard == nil {
		return nil
	}
	return d.Guard(tx)
}

func (c *Client) insert(tx store.Tx, d Draft) (store.Run, error) {
	r := d.request
	run := store.Run{
		ID: cmp.Or(d.id, store.NewID()), Kind: r.Kind, State: store.Queued, Title: cmp.Or(message.Text(r.Job.Name), d.Title), Detail: d.Detail,
		Binding: d.Binding, Protect: c.protecting(r.Job.Protect), Subject: d.Subject, Scope: d.Scope, Goal: d.Goal, DryRun: d.DryRun,
		Origin: d.by.Origin, Actor: d.by.Name, IdempotencyKey: r.Key, RequestHash: r.hash(), JobID: r.Job.ID,
		Heavy: d.traits.Heavy, Foreground: r.Foreground, Late: r.Late, CreatedAt: store.Now(),
		ParentID: d.parentID, Writes: d.traits.Writes && !d.DryRun, Timeout: r.Job.Timeout, Retries: r.Job.Retries,
		TokenID: d.by.TokenID, Approval: r.Job.Approval,
	}
	run.AskedBy = run.AskedBy.With(d.by.Behind())
	now, err := c.store.Now(tx)
	if err != nil {
		return run, err
	}
	if err := c.requeue(tx, &run, now, 0); err != nil {
		return run, err
	}
	created, err := c.store.CreateRun(tx, run, d.params)
	if err != nil {
		return run, err
	}
	if !created { // a request with the same key came first
		return c.firstWithKey(tx, r)
	}
	if r.Halt = cmp.Or(r.Halt, c.approvalHalt(run)); r.Halt == nil {
		if r.Halt, err = c.holdIfRestored(tx, d); err != nil {
			return run, err
		}
	}
	if r.Halt != nil {
		if err := c.halt(tx, &run, r.Halt); err != nil {
			return run, err
		}
	}
	noun := c.Kinds.Noun(run.Kind)
	action := message.New("runner.audit_start", noun, run.ID)
	switch {
	case run.DryRun:
		action = message.New("runner.audit_dry_run", noun, run.ID)
	case run.Halt == store.ByApproval:
		action = message.New("approval.audit_asked", noun, run.ID)
	}
	return run, c.audit(tx, d, run, action)
}

// audit records what a person or a token asked for. Schedules and events were audited when they were set up.
func (c *Client) audit(tx store.Tx, d Draft, run store.Run, action message.Message) error {
	if d.by.Origin == access.Schedule || d.by.Origin == access.Event {
		return nil
	}
	if job := d.request.Job; job.ID != "" {
		action = message.New("runner.audit_of_job", action, job.Name)
	}
	return c.store.Audit(tx, d.by, cmp.Or(run.Subject.ID(), run.ID), "common.labelled", action, cmp.Or(d.Detail, run.Title))
}

// protecting adds this process's --protect globs to others.
func (c *Client) protecting(others ...[]keyname.Name) []keyname.Name {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(append(others, c.Protect)...))))
}

// hash sums up a request that has a key, whatever its spacing.
func (r Request) hash() string {
	if r.Key == "" {
		return ""
	}
	text := bytes.NewBufferString(r.Kind)
	_ = json.Compact(text, []byte(r.Params)) // what is not JSON is refused elsewhere
	return fmt.Sprintf("%x", sha256.Sum256(text.Bytes()))
}

// firstWithKey refuses a key that comes again with other work, which would otherwise seem to have been accepted.
func (c *Client) firstWithKey(ctx context.Context, r Request) (store.Run, error) {
	first, err := c.store.RunByKey(ctx, r.Key)
	if err == nil && first.RequestHash != r.hash() {
		return first, problem.New(problem.Conflict, "runner.key_reused", first.ID)
	}
	return first, err
}

// LiveParams returns the parameters of a kind's saved jobs, and of its runs that have not finished.
func LiveParams[P any](ctx context.Context, c *Client, kind string) ([]P, error) {
	docs, err := c.store.LiveParams(ctx, kind)
	if err != nil {
		return nil, err
	}
	params := make([]P, len(docs))
	for i, doc := range docs {
		if err := doc.Decode(&params[i]); err != nil {
			return nil, err
		}
	}
	return params, nil
}

// ParamsOf returns a run's parameters, with the name of its target.
func ParamsOf[P any](ctx context.Context, c *Client, run store.Run) (params P, err error) {
	doc, err := c.store.Params(ctx, run.ID)
	if err != nil {
		return params, err
	}
	err = doc.Decode(&params)
	setTarget(&params, run.Target)
	return params, err
}

// UndoParams name the run to undo.
type UndoParams struct {
	Run string `json:"run"`
}

// UndoKind returns the kind that undoes a run.
func (c *Client) UndoKind(ctx context.Context, id string) (string, error) {
	run, err := c.store.Run(ctx, id)
	if err != nil {
		return "", err
	}
	if kind := c.Kinds.Traits(run.Kind).Undo; kind != "" {
		return kind, nil
	}
	return "", problem.New(problem.Conflict, "runner.no_undo", c.Kinds.Noun(run.Kind))
}

// Undo starts the run that undoes another. The key, if any, is that of a Request.
func (c *Client) Undo(ctx context.Context, by access.Actor, id, key string) (store.Run, error) {
	kind, err := c.UndoKind(ctx, id)
	if err != nil {
		return store.Run{}, err
	}
	return Start(ctx, c, by, Request{Kind: kind, Key: key}, UndoParams{Run: id})
}
