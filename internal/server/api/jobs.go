package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
)

// JobSpec is a saved job as it is given. It takes, and ignores, the other fields of a Job.
type JobSpec struct {
	schedule.Settings
	Work
	ID         string    `json:"id,omitempty" readOnly:"true"`
	NextAt     time.Time `json:"next_at,omitzero" required:"false" readOnly:"true"`
	Unapproved bool      `json:"needs_approval,omitempty" readOnly:"true"`
}

// Job is a saved job.
type Job struct {
	revised
	ID string `json:"id"`
	schedule.Settings
	Kind       string          `json:"kind"`
	Params     json.RawMessage `json:"params,omitempty" doc:"Left out of lists."`
	NextAt     time.Time       `json:"next_at,omitzero" required:"false"`
	Unapproved bool            `json:"needs_approval,omitempty" doc:"Its runs wait for a second admin."`
}

func (x api) jobView(ctx context.Context, j store.Job, failure error) (Job, error) {
	if failure != nil {
		return Job{}, failure
	}
	spec, err := x.Schedule.SpecOf(ctx, j)
	return Job{revised: revised{schedule.RevisionOf(j)}, ID: j.ID, Settings: spec.Settings, Kind: j.Kind, Params: json.RawMessage(spec.Params), NextAt: j.NextAt.Time, Unapproved: x.Schedule.NeedsApproval(j)}, err
}

func (x api) saveJob(ctx context.Context, by access.Actor, ref string, s JobSpec, running schedule.Running) (Job, error) {
	job, err := x.Schedule.Save(ctx, by, ref, schedule.Spec{Settings: s.Settings, Kind: s.Kind, Params: store.Doc(s.Params), Running: running})
	return x.jobView(ctx, job, err)
}

// ChangingJob is in the path and query of a call that may stop a job's runs.
type ChangingJob struct {
	Changing
	Running schedule.Running `query:"running" enum:"stop,finish" default:"stop" doc:"What becomes of a run in progress if the job is deleted, disabled or given other work."`
}

func (x api) jobs() {
	callRevised(x, operation{"POST /jobs", "Save a job", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *body[JobSpec]) (Job, error) {
			return x.saveJob(ctx, by, "", in.Body, schedule.StopRunning)
		})

	type puttingJob struct {
		ChangingJob
		Body JobSpec
	}
	callPut(x, operation{"PUT /jobs/{ref}", "Replace a job, keeping its history, or make one with this name", access.Manage, 0},
		x.Schedule.Get, func(in *puttingJob) string { return in.Body.Name },
		func(ctx context.Context, by access.Actor, ref string, in *puttingJob) (Job, error) {
			return x.saveJob(ctx, by, ref, in.Body, in.Running)
		})

	call(x, operation{"GET /jobs", "List jobs by name", access.Watch, 0},
		func(ctx context.Context, _ access.Actor, in *Paging) ([]Job, error) {
			saved, err := x.Schedule.List(ctx, in.page())
			list := make([]Job, len(saved))
			for i, job := range saved {
				list[i], err = x.jobView(ctx, job, err)
			}
			return list, err
		})

	callRevised(x, operation{"GET /jobs/{ref}", "Get a job", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (Job, error) {
			job, err := x.Schedule.Get(ctx, in.Ref)
			return x.jobView(ctx, job, err)
		})

	act(x, operation{"DELETE /jobs/{ref}", "Delete a job, and cancel its unfinished runs", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *ChangingJob) error {
			return x.Schedule.Delete(ctx, by, in.Ref, in.Running)
		})

	act(x, operation{"POST /jobs/{ref}/approve", "Approve, as a second admin, what a job does", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *Changing) error {
			return x.Schedule.Approve(ctx, by, in.Ref)
		})

	type arguments struct {
		Args map[string]json.RawMessage `json:"args,omitempty" doc:"Text or a whole number for each placeholder."`
	}
	call(x, operation{"POST /jobs/{ref}/run", "Run a job now. The call merges into a run that has not started.", access.Manage, http.StatusCreated},
		func(ctx context.Context, by access.Actor, in *struct {
			Changing
			Body *arguments
		},
		) (runner.View, error) {
			args := map[string]string{}
			for name, value := range cmp.Or(in.Body, &arguments{}).Args {
				var text inbox.Scalar
				if json.Unmarshal(value, &text) != nil {
					return runner.View{}, problem.Field("args", "runner.bad_argument", name)
				}
				args[name] = string(text)
			}
			return runView(x.Schedule.Run(ctx, by, in.Ref, args))
		})
}
