package schedule

import (
	"context"

	"steward/internal/access"
	"steward/internal/store"
)

func sameWork(job, other store.Job) bool {
	return job.Kind == other.Kind && job.Binding == other.Binding && job.Params.Equal(other.Params)
}

// approvalOf returns a job's approval once it has been saved over an old one, which is zero for a new job.
// A change to its work voids it, and then nobody may approve it who has changed it since it last was.
func approvalOf(job, old store.Job, by access.Actor) store.Approval {
	if sameWork(job, old) {
		return old.Approval
	}
	asked := by.Behind()
	if old.ApprovedOn == "" {
		asked = asked.With(old.AskedBy)
	}
	return store.Approval{AskedBy: asked, WorkID: store.NewID()}
}

// NeedsApproval reports whether a job's runs would wait for a second admin.
func (s *Service) NeedsApproval(job store.Job) bool {
	var params struct {
		DryRun bool `json:"dry_run"`
	}
	return s.runs.NeedsApproval(job.Kind, job.Binding, job.Approval) && (job.Params.Decode(&params) != nil || !params.DryRun)
}

// Approve lets a job run from now on without a second admin, until its work is changed.
func (s *Service) Approve(ctx context.Context, by access.Actor, ref string) error {
	return s.runs.ApproveJob(ctx, by, ref, RevisionOf)
}
