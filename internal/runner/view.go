package runner

import (
	"context"
	"encoding/json"
	"time"

	"steward/internal/access"
	"steward/internal/store"
)

// View is a run as the API and the command line print it.
type View struct {
	ID    string      `json:"id"`
	Kind  string      `json:"kind"`
	State store.State `json:"state" enum:"queued,running,paused,succeeded,failed,cancelled"`
	Error string      `json:"error" doc:"Why it failed, is paused, or will be tried again."`
	Halt  store.Halt  `json:"stopped_by,omitempty" enum:"cap,guard,memory,job,restore,step,freeze,approval"`
	Needs *int64      `json:"needs,omitempty" doc:"A value of max with which a stopped run can be resumed."`

	Title   string        `json:"title"`
	Detail  string        `json:"detail,omitempty"`
	Target  string        `json:"target,omitempty"`
	Job     string        `json:"job,omitempty" doc:"The id of its saved job."`
	Parent  string        `json:"workflow,omitempty" doc:"The id of the run that it is a step of."`
	Origin  access.Origin `json:"origin"`
	Actor   string        `json:"started_by"`
	Late    bool          `json:"late,omitempty"`
	DryRun  bool          `json:"dry_run,omitempty"`
	Attempt int           `json:"attempts"`

	Progress float64 `json:"progress" doc:"From 0 to 1."`
	Status   string  `json:"status,omitempty"`

	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	Result json.RawMessage `json:"result,omitempty" doc:"Its fields depend on the kind: see KindResult."`
}

// NewView returns the public form of a run.
func NewView(run store.Run) View {
	return View{
		ID: run.ID, Kind: run.Kind, State: run.State, Error: run.Error.String(), Halt: run.Halt, Needs: run.Needs,
		Title: run.Title.String(), Detail: run.Detail.String(), Target: run.Target, Job: run.JobID, Parent: run.ParentID, Origin: run.Origin, Actor: run.Actor,
		Late: run.Late, DryRun: run.DryRun, Attempt: run.Attempt, Progress: run.Fraction, Status: run.Status.String(),
		CreatedAt: run.CreatedAt.Time, StartedAt: run.StartedAt.Time, FinishedAt: run.FinishedAt.Time,
		Result: json.RawMessage(run.Result),
	}
}

// Views lists runs, newest first, with their results.
func (c *Client) Views(ctx context.Context, by access.Actor, f store.RunFilter, page store.Page) ([]View, error) {
	runs, err := c.List(ctx, by, f, page)
	views := make([]View, len(runs))
	for i, listed := range runs {
		run, err := c.Get(ctx, by, listed.ID)
		if err != nil {
			return nil, err
		}
		views[i] = NewView(run)
	}
	return views, err
}
