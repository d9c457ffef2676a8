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

// JobOptions are what a saved job has besides its work.
type JobOptions struct {
	Name          string `json:"name"`
	Cron          string `json:"cron,omitempty"`
	Zone          string `json:"zone,omitempty"`
	Disabled      bool   `json:"disabled,omitempty"`
	Events        bool   `json:"events,omitempty" doc:"Events in inboxes may start it."`
	SkipMissed    bool   `json:"skip_missed,omitempty" doc:"No catch-up run after downtime."`
	NotifySuccess bool   `json:"notify_success,omitempty"`
}

// JobSpec is a saved job as it is given.
type JobSpec struct {
	JobOptions
	Work
}

// Job is a saved job.
type Job struct {
	revised
	ID string `json:"id"`
	JobOptions
	Kind   string          `json:"kind"`
	Params json.RawMessage `json:"params,omitempty" doc:"Left out of lists."`
	NextAt time.Time       `json:"next_at,omitzero" required:"false"`
}

func (x api) jobView(j store.Job, failure error) (Job, error) {
	if failure != nil {
		return Job{}, failure
	}
	spec, err := x.Schedule.SpecOf(j)
	return Job{
		revised: revised{schedule.RevisionOf(j)},
		ID:      j.ID, Kind: j.Kind, Params: json.RawMessage(spec.Params), NextAt: j.NextAt.Time,
		Name: j.Name, Cron: j.Cron, Zone: j.Zone, Disabled: !j.Enabled, Events: j.Events, SkipMissed: j.SkipMissed, NotifySuccess: j.NotifySuccess,
	}, err
}

func (x api) saveJob(ctx context.Context, by access.Actor, ref string, s JobSpec, running schedule.Running) (Job, error) {
	return x.jobView(x.Schedule.Save(ctx, by, ref, schedule.Spec{
		Name: s.Name, Kind: s.Kind, Params: store.Doc(s.Params), Cron: s.Cron, Zone: s.Zone,
		Disabled: s.Disabled, Events: s.Events, SkipMissed: s.SkipMissed, NotifySuccess: s.NotifySuccess, Running: running,
	}))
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

	callRevised(x, operation{"PUT /jobs/{ref}", "Replace a job, keeping its history", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *struct {
			ChangingJob
			Body JobSpec
		},
		) (Job, error) {
			return x.saveJob(ctx, by, in.Ref, in.Body, in.Running)
		})

	call(x, operation{"GET /jobs", "List jobs by name", access.Watch, 0},
		func(ctx context.Context, _ access.Actor, in *Paging) ([]Job, error) {
			saved, err := x.Schedule.List(ctx, in.page())
			list := make([]Job, len(saved))
			for i, job := range saved {
				list[i], err = x.jobView(job, err)
			}
			return list, err
		})

	callRevised(x, operation{"GET /jobs/{ref}", "Get a job", access.Manage, 0},
		func(ctx context.Context, _ access.Actor, in *Named) (Job, error) {
			return x.jobView(x.Schedule.Get(ctx, in.Ref))
		})

	act(x, operation{"DELETE /jobs/{ref}", "Delete a job, and cancel its unfinished runs", access.Manage, 0},
		func(ctx context.Context, by access.Actor, in *ChangingJob) error {
			return x.Schedule.Delete(ctx, by, in.Ref, in.Running)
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
