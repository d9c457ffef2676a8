package server

import (
	"cmp"
	"net/http"
	"net/url"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/jobs"
	"steward/internal/message"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/server/api"
	"steward/internal/store"
	"steward/internal/summary"
	"steward/internal/sweep"
	"steward/internal/words"
)

type approvalPages struct {
	Runs     *runner.Client
	Schedule *schedule.Service
	Features *jobs.Features
	runs     runPages
	jobs     jobPages
}

// approvalPage is what a second admin sees of a run or a job before approving it.
type approvalPage struct {
	Title, Noun message.Message
	store.Binding
	AskedBy   []string
	Path      string
	Facts     []summary.Fact
	Allowance *int64
	// Job is set if its later runs are approved too.
	Job      bool
	Preview  *sweep.Preview
	Revision access.Revision
	// Refusal is why this admin may not approve it, or why it cannot be previewed.
	Refusal error
}

func (p approvalPages) showRun(r *request) error {
	run, err := p.Runs.Get(r.ctx, r.by, r.ref())
	if err != nil {
		return err
	}
	if run.Halt != store.ByApproval {
		return r.Redirect(http.StatusSeeOther, "/runs/"+run.ID)
	}
	described, err := p.Runs.Summarize(r.ctx, r.by, run)
	if err != nil {
		return err
	}
	page := approvalPage{Title: run.Title, Path: "/runs/" + run.ID, Facts: described.Facts, Allowance: run.Allowance, Job: run.WorkID != "", Revision: runner.ApprovalRevision(run)}
	page.Preview, page.Refusal = p.Features.PreviewRun(r.ctx, run)
	return p.show(r, page, run.Kind, run.Binding, run.Approval)
}

func (p approvalPages) showJob(r *request) error {
	job, err := p.Schedule.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	if !p.Schedule.NeedsApproval(job) {
		return r.Redirect(http.StatusSeeOther, "/jobs/"+job.ID)
	}
	page := approvalPage{Title: message.Text(job.Name), Path: "/jobs/" + job.ID, Job: true, Revision: schedule.RevisionOf(job)}
	if page.Facts, err = p.Runs.Kinds.Facts(job); err != nil {
		return err
	}
	page.Facts = append(page.Facts, summary.Fact{Label: "calendar.schedule", Text: calendar.Describe(job.Cron, job.Zone)})
	placeholders, err := p.Runs.Kinds.Placeholders(r.ctx, job)
	if err != nil {
		return err
	}
	if len(placeholders) == 0 { // otherwise what it matches depends on the values
		page.Preview, page.Refusal = p.Features.PreviewStored(r.ctx, job.Kind, job.Params, job.Binding)
	}
	return p.show(r, page, job.Kind, job.Binding, job.Approval)
}

func (p approvalPages) show(r *request, page approvalPage, kind string, on store.Binding, approval store.Approval) error {
	page.Noun, page.Binding, page.AskedBy = p.Runs.Kinds.Noun(kind), on, words.Lines(string(approval.AskedBy))
	if page.Refusal != nil {
		page.Preview, page.Refusal = nil, api.Problem(page.Refusal)
	}
	page.Refusal = cmp.Or(runner.CheckApprover(r.by, approval), page.Refusal)
	return r.show("approval", page, nil)
}

func (p approvalPages) approveRun(r *request) error {
	run, err := p.Runs.Approve(r.ctx, r.by, r.ref())
	return p.runs.toRun(r, run, err)
}

func (p approvalPages) approveJob(r *request) error {
	return r.submit(p.Schedule.Approve(r.ctx, r.by, r.ref()), p.jobs.job, "/jobs/"+url.PathEscape(r.ref()), "approval.job_approved")
}
