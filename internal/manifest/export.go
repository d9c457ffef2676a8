package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/goccy/go-yaml"

	"steward/internal/access"
	"steward/internal/inbox"
	"steward/internal/jobs/tagindex"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
)

// Service exports and applies files.
type Service struct {
	db      *store.Store
	kinds   *runner.Registry
	jobs    *schedule.Service
	indexes *tagindex.Service
	inboxes *inbox.Service
}

// NewService returns a service that works through those of the things in a file.
func NewService(db *store.Store, kinds *runner.Registry, jobs *schedule.Service, indexes *tagindex.Service, inboxes *inbox.Service) *Service {
	return &Service{db: db, kinds: kinds, jobs: jobs, indexes: indexes, inboxes: inboxes}
}

// Export returns every job, index and inbox as YAML, by name, with no id or secret.
func (s *Service) Export(ctx context.Context, by access.Actor) (string, error) {
	if err := by.Need(access.Manage); err != nil {
		return "", err
	}
	now, err := s.read(ctx)
	if err != nil {
		return "", err
	}
	all := struct {
		Indexes []tagindex.Definition `json:"indexes,omitempty"`
		Jobs    []Job                 `json:"jobs"`
		Inboxes []inbox.Spec          `json:"inboxes,omitempty"`
	}{Jobs: []Job{}}
	for _, name := range slices.Sorted(maps.Keys(now.indexes)) {
		layout, err := tagindex.LayoutOf(now.indexes[name])
		if err != nil {
			return "", err
		}
		all.Indexes = append(all.Indexes, tagindex.Definition{Name: name, Layout: layout}) // its schedule is its job's
	}
	for _, name := range slices.Sorted(maps.Keys(now.jobs)) {
		job, err := s.portable(ctx, now.jobs[name])
		if err != nil {
			return "", err
		}
		all.Jobs = append(all.Jobs, job)
	}
	for _, name := range slices.Sorted(maps.Keys(now.inboxes)) {
		all.Inboxes = append(all.Inboxes, inbox.SpecOf(now.inboxes[name]))
	}
	return toYAML(all)
}

// portable returns a job with names in place of ids.
func (s *Service) portable(ctx context.Context, job store.Job) (Job, error) {
	spec, err := s.jobs.SpecOf(ctx, job)
	if spec.Cron == "" && spec.Zone == "UTC" {
		spec.Zone = ""
	}
	if err != nil || job.Kind != tagindex.Kind || job.Subject == "" {
		return Job{Settings: spec.Settings, Kind: spec.Kind, Params: json.RawMessage(spec.Params)}, err
	}
	var params tagindex.Params
	if err := job.Params.Decode(&params); err != nil {
		return Job{}, err
	}
	index, err := s.db.Index(ctx, params.Index)
	if err != nil {
		return Job{}, err
	}
	named, err := json.Marshal(tagindex.Params{Index: index.Name, DryRun: params.DryRun})
	return Job{Settings: spec.Settings, Kind: spec.Kind, Params: named}, err
}

// toYAML writes a value with the fields that it has in JSON, in their order.
func toYAML(value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	var ordered yaml.MapSlice
	if err := yaml.UnmarshalWithOptions(text, &ordered, yaml.UseOrderedMap()); err != nil {
		return "", err
	}
	text, err = yaml.MarshalWithOptions(ordered, yaml.IndentSequence(true), yaml.CustomMarshaler(quoteUnlessPlain))
	return string(text), err
}

var plain = regexp.MustCompile(`^\pL[\pL\pN_-]*( [\pL\pN_-]+)*$`)

// quoteUnlessPlain leaves only words bare. Anything else is written as in JSON, which is YAML too, and comes back byte for byte.
func quoteUnlessPlain(text string) ([]byte, error) {
	if plain.MatchString(text) {
		return yaml.Marshal(text)
	}
	return []byte(strconv.Quote(text)), nil
}

// state is what an installation has, by name.
type state struct {
	indexes map[string]store.Index
	jobs    map[string]store.Job
	inboxes map[string]store.Inbox
	applied map[string]bool // the ids of those that a file made
}

func (s *Service) read(ctx context.Context) (now state, err error) {
	indexes, indexErr := s.db.Indexes(ctx)
	jobs, jobErr := s.db.AllJobs(ctx)
	inboxes, inboxErr := s.db.Inboxes(ctx)
	now = state{
		indexes: byName(indexes, func(x store.Index) string { return x.Name }),
		jobs:    byName(jobs, func(job store.Job) string { return job.Name }),
		inboxes: byName(inboxes, func(in store.Inbox) string { return in.Name }),
	}
	now.applied, err = s.db.Applied(ctx)
	return now, cmp.Or(indexErr, jobErr, inboxErr, err)
}

func byName[T any](list []T, name func(T) string) map[string]T {
	named := make(map[string]T, len(list))
	for _, item := range list {
		named[name(item)] = item
	}
	return named
}
