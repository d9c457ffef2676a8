package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// On a guarded target, a run that removes data waits until a second admin has approved it, or its job.

// NeedsApproval reports whether work of a kind must wait for a second admin. It goes by the address, which a target has under any name.
func (c *Client) NeedsApproval(kind string, on store.Binding, approval store.Approval) bool {
	return c.Kinds.Traits(kind).Guarded && slices.Contains(c.Guarded, on.Address) && approval.ApprovedOn != on.Address
}

// approvalHalt returns the halt of a run that lacks its approval, or nil.
func (c *Client) approvalHalt(run store.Run) *Halt {
	if run.DryRun || !c.NeedsApproval(run.Kind, run.Binding, run.Approval) {
		return nil
	}
	return &Halt{By: store.ByApproval, Reason: message.New("approval.waits", run.Target)}
}

// CheckApprover refuses someone who could be the very person who asked.
func CheckApprover(by access.Actor, approval store.Approval) error {
	if err := by.Need(access.Manage); err != nil {
		return err
	}
	switch person := approval.AskedBy.Shared(by.Behind()); person {
	case "":
		return nil
	case by.Name:
		return problem.New(problem.Forbidden, "approval.own")
	default:
		return problem.New(problem.Forbidden, "approval.same_maker", person)
	}
}

// ApprovalRevision stands for what approving a run would allow. Its parameters cannot change while it is paused.
func ApprovalRevision(run store.Run) access.Revision {
	return access.NewRevision(run.ID, run.Binding, run.Allowance)
}

// Approve lets a run that waits for a second admin go on. If that is for what its job does, the job is approved too.
func (c *Client) Approve(ctx context.Context, by access.Actor, id string) (run store.Run, err error) {
	err = c.store.Tx(ctx, func(tx store.Tx) error {
		if run, err = c.store.Run(tx, id); err != nil {
			return err
		}
		job, err := c.store.LockJob(tx, run.JobID) // a job is locked before its runs
		if err != nil && !problem.Is(err, problem.NotFound) {
			return err
		}
		if run, err = c.approve(tx, by, id); err != nil || job.ID == "" || job.WorkID != run.WorkID || job.Binding != run.Binding {
			return err
		}
		return c.approveJob(tx, by, job)
	})
	return run, err
}

func (c *Client) approve(tx store.Tx, by access.Actor, id string) (store.Run, error) {
	return c.change(tx, id, func(tx store.Tx, run *store.Run, now time.Time) error {
		if run.State != store.Paused || run.Halt != store.ByApproval {
			return problem.New(problem.Conflict, notWaiting)
		}
		if err := cmp.Or(CheckApprover(by, run.Approval), by.CheckRevision(ApprovalRevision(*run)), c.Targets.CheckBinding(run.Binding)); err != nil {
			return err
		}
		approved := allowing(message.New("approval.audit_run", c.Kinds.Noun(run.Kind), run.ID), *run, Resume)
		if err := c.store.Audit(tx, by, run.ID, "common.labelled", approved, run.Detail); err != nil {
			return err
		}
		return c.release(tx, by, run, now)
	})
}

const notWaiting message.Message = "approval.not_waiting"

func (c *Client) release(tx store.Tx, by access.Actor, run *store.Run, now time.Time) error {
	run.ApprovedOn = run.Address
	run.Foreground = false // its command has ended
	return c.goOn(tx, run, now, message.New("approval.given", by.Name))
}

// ApproveJob approves what a saved job does, given the revision that the actor must have seen.
func (c *Client) ApproveJob(ctx context.Context, by access.Actor, ref string, revision func(store.Job) access.Revision) error {
	return c.store.Tx(ctx, func(tx store.Tx) error {
		job, err := c.store.LockJob(tx, ref)
		if err != nil {
			return err
		}
		if !c.NeedsApproval(job.Kind, job.Binding, job.Approval) {
			return problem.New(problem.Conflict, notWaiting)
		}
		if err := cmp.Or(CheckApprover(by, job.Approval), by.CheckRevision(revision(job))); err != nil {
			return err
		}
		return c.approveJob(tx, by, job)
	})
}

// approveJob also lets the locked job's runs go on that waited for just that.
func (c *Client) approveJob(tx store.Tx, by access.Actor, job store.Job) error {
	runs, err := c.store.UnfinishedRuns(tx, store.RunFilter{JobID: job.ID})
	if err != nil {
		return err
	}
	for _, listed := range runs {
		_, err := c.change(tx, listed.ID, func(tx store.Tx, run *store.Run, now time.Time) error {
			if run.Halt != store.ByApproval || run.WorkID != job.WorkID || run.Binding != job.Binding {
				return nil
			}
			return c.release(tx, by, run, now)
		})
		if err != nil {
			return err
		}
	}
	job.ApprovedOn = job.Address
	audit := message.New("approval.audit_job", job.Name, job.Detail)
	return c.store.Audited(tx, by, job.ID, audit, func(tx store.Tx) error { return c.store.SaveJob(tx, job) })
}

// askAgain makes a raised cap on a locked run a request of its own.
func (c *Client) askAgain(by access.Actor, run *store.Run) {
	if run.ApprovedOn == run.Address {
		run.AskedBy = ""
	}
	run.Approval = store.Approval{AskedBy: run.AskedBy.With(by.Behind())}
}

// approvalNotice tells the approvers of a run, unless another run of its job waits for the same.
func (c *Client) approvalNotice(ctx context.Context, run store.Run) (Notice, error) {
	notice := Notice{"run.approval", message.Sentences(message.New("approval.notice", run.Title, run.Actor), run.Error)}
	if run.WorkID == "" {
		return notice, nil
	}
	others, err := c.store.Runs(ctx, store.RunFilter{JobID: run.JobID, State: store.Paused}, store.Page{After: run.ID, Limit: 1})
	if len(others) > 0 && others[0].Halt == store.ByApproval && others[0].WorkID == run.WorkID {
		return Notice{}, err
	}
	return notice, err
}
