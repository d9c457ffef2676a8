package schedule

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/keyspace"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// Settings are what a saved job has besides its work, as the API and a file spell them.
type Settings struct {
	Name          string   `json:"name"`
	Cron          string   `json:"cron,omitempty"`
	Zone          string   `json:"zone,omitempty"`
	Disabled      bool     `json:"disabled,omitempty"`
	Events        bool     `json:"events,omitempty" doc:"Events in inboxes may start it."`
	SkipMissed    bool     `json:"skip_missed,omitempty" doc:"No catch-up run after downtime."`
	NotifySuccess bool     `json:"notify_success,omitempty"`
	Timeout       string   `json:"timeout,omitempty" example:"30m" doc:"A run fails if it has not finished so long after it began."`
	Retries       *int     `json:"retries,omitempty" doc:"How often to try again after a failure that may pass. By default, for about five minutes."`
	ExpectEvery   string   `json:"expect_every,omitempty" example:"25h" doc:"People are told if it has not succeeded for so long."`
	Hooks         []string `json:"hooks,omitempty" doc:"Notified of this job, in place of the hooks that are notified of everything."`
}

// Spec is a saved job as people give it.
type Spec struct {
	Settings
	Kind    string
	Params  store.Doc
	Running Running
}

// MaxRetries is the most that a job may ask for.
const MaxRetries = 1000

// namesTarget reports whether the parameters choose a target, and do not merely fall back on the default one.
func (spec Spec) namesTarget() bool {
	var named struct{ Target string }
	return spec.Params.Decode(&named) == nil && named.Target != ""
}

// SpecOf returns what Save was given for a job.
func (s *Service) SpecOf(ctx context.Context, job store.Job) (spec Spec, err error) {
	spec = Spec{
		Name: job.Name, Kind: job.Kind, Cron: job.Cron, Zone: job.Zone,
		Disabled: !job.Enabled, Events: job.Events, SkipMissed: job.SkipMissed, NotifySuccess: job.NotifySuccess,
		Timeout: job.Timeout.String(), Retries: job.Retries, ExpectEvery: job.ExpectEvery.String(), Hooks: job.Hooks,
	}
	if spec.Params, err = s.runs.Kinds.WithTarget(job.Kind, job.Params, job.Target); err != nil {
		return spec, err
	}
	spec.Params, err = s.runs.Kinds.EachStep(job.Kind, spec.Params, func(ref *string) error {
		step, err := s.db.Job(ctx, *ref)
		*ref = step.Name
		return err
	})
	return spec, err
}

// Check returns the new job that Save would make of a spec.
func (s *Service) Check(ctx context.Context, by access.Actor, spec Spec) (store.Job, error) {
	if err := by.Need(access.Manage); err != nil {
		return store.Job{}, err
	}
	if err := words.Name(&spec.Name); err != nil {
		return store.Job{}, err
	}
	plan, params, err := s.runs.Check(ctx, by, spec.Kind, spec.Params)
	if err != nil {
		return store.Job{}, err
	}
	if plan.Once != "" {
		return store.Job{}, problem.Field("params", plan.Once)
	}
	job := store.Job{
		ID: store.NewID(), Name: spec.Name, Kind: spec.Kind, Params: params, Detail: plan.Detail, Subject: plan.Subject,
		Binding: plan.Binding, Protect: s.runs.Protect, CreatedAt: store.Now(),
		Cron: strings.Join(strings.Fields(spec.Cron), " "), Zone: cmp.Or(strings.TrimSpace(spec.Zone), "UTC"),
		Enabled: !spec.Disabled, Events: spec.Events, SkipMissed: spec.SkipMissed, NotifySuccess: spec.NotifySuccess,
	}
	if err := readAlerts(spec.Settings, &job); err != nil {
		return job, err
	}
	placeholders, err := s.runs.Kinds.Placeholders(ctx, job)
	if err != nil {
		return job, err
	}
	if job.Cron != "" && len(placeholders) > 0 {
		return job, problem.Field("cron", "job.placeholder_schedule", placeholders[0])
	}
	err = reschedule(&job)
	return job, err
}

// readAlerts gives a job the settings that decide when it has failed, and who is told.
func readAlerts(settings Settings, job *store.Job) (err error) {
	if job.Timeout.Duration, err = keyspace.Duration("timeout", settings.Timeout); err != nil {
		return err
	}
	if job.ExpectEvery.Duration, err = keyspace.Duration("expect_every", settings.ExpectEvery); err != nil {
		return err
	}
	if n := settings.Retries; n != nil && (*n < 0 || *n > MaxRetries) {
		return problem.Field("retries", "job.bad_retries", MaxRetries)
	}
	job.Retries = settings.Retries
	job.Hooks = slices.Compact(slices.Sorted(slices.Values(settings.Hooks)))
	return nil
}

// checkHooks refuses a hook that this process lacks, unless the job had it already: another process may have named it.
func (s *Service) checkHooks(job, old store.Job) error {
	for _, name := range job.Hooks {
		if _, err := s.hooks.Find(name); err != nil && !slices.Contains(old.Hooks, name) {
			return problem.Field("hooks", "notify.no_hook", name)
		}
	}
	return nil
}
