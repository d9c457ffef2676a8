package tagindex

import (
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/singleflight"

	"steward/internal/access"
	"steward/internal/glob"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
	"steward/internal/table"
	"steward/internal/words"
)

// The names of the kinds that rebuild an index, and that repair some of its items.
const (
	Kind        = "reindex"
	RefreshKind = "refresh"
)

// RefreshParams name the items to repair.
type RefreshParams struct {
	Index string   `json:"index" doc:"The id or name of a saved index."`
	Items []string `json:"items,omitempty" doc:"With none, it only brings the list of tags up to date."`
}

// DefaultPrefix begins the sets' keys unless another is given.
const DefaultPrefix = "tag:"

// Service keeps the saved indexes.
type Service struct {
	db        *store.Store
	runs      *runner.Client
	Schedule  *schedule.Service
	Databases Databases
	// LotteryPrefix begins sets that no index may take for its own.
	LotteryPrefix string

	firstScans singleflight.Group
}

// NewService returns a service whose indexes may read these databases, and keep their schedules as saved jobs.
func NewService(db *store.Store, runs *runner.Client, jobs *schedule.Service, databases Databases, lotteryPrefix string) *Service {
	return &Service{db: db, runs: runs, Schedule: jobs, Databases: databases, LotteryPrefix: lotteryPrefix}
}

// Layout is where an index's sets are and what they should agree with.
type Layout struct {
	Target string  `json:"target,omitempty"`
	Prefix *string `json:"prefix,omitempty" doc:"tag: by default."`
	Source
}

// TargetName implements runner.Targeted.
func (l *Layout) TargetName() *string { return &l.Target }

// Equal reports whether two checked layouts have the same sets and the same source.
func (l Layout) Equal(other Layout) bool {
	return l.Target == other.Target && *l.Prefix == *other.Prefix && l.Source == other.Source
}

// Params are those of a rebuild: a saved index, or a layout for this once.
type Params struct {
	Index string `json:"index,omitempty" doc:"The id or name of a saved index, whose layout is then used."`
	Layout
	Upload string `json:"upload,omitempty" doc:"For a file source."`
	table.Options
	DryRun  bool   `json:"dry_run,omitempty"`
	FromRun string `json:"from_run,omitempty" doc:"A dry run to apply, in place of all the other parameters."`
}

// Definition is a saved index as people give it.
type Definition struct {
	Name string `json:"name"`
	Layout
	Cron string `json:"cron,omitempty"`
	Zone string `json:"zone,omitempty"`
}

// Check fills in a layout's defaults and returns its binding. A saved index, named by id, may share
// its prefix with no other; a one-off rebuild, with no id, may have a saved index's very prefix and source.
func (s *Service) Check(ctx context.Context, id string, l *Layout) (store.Binding, error) {
	binding, err := s.runs.Targets.Bind(l.Target)
	l.Target = binding.Target
	if l.Prefix == nil {
		l.Prefix = new(DefaultPrefix)
	}
	if err != nil {
		return binding, err
	}
	if err := l.check(s.Databases); err != nil {
		return binding, err
	}
	prefix := *l.Prefix
	if prefix == "" || strings.TrimSpace(prefix) != prefix || !words.Plain(prefix) || strings.Contains(prefix, "*") {
		return binding, problem.Field("prefix", "tagindex.bad_prefix")
	}
	overlaps := func(other string) bool { return strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) }
	for _, reserved := range []string{redisops.OwnPrefix, "asynq:", s.LotteryPrefix} {
		if reserved != "" && overlaps(reserved) {
			return binding, problem.Field("prefix", "tagindex.reserved_prefix", prefix, reserved)
		}
	}
	others, err := s.db.Indexes(ctx)
	for _, other := range others {
		if other.ID == id || other.Address != binding.Address || !overlaps(other.Prefix) {
			continue
		}
		theirs, err := LayoutOf(other)
		if err != nil {
			return binding, err
		}
		if id != "" || other.Prefix != prefix || theirs.Source != l.Source {
			return binding, problem.Field("prefix", "tagindex.overlapping_prefix", prefix, other.Prefix, other.Name, theirs.Describe())
		}
	}
	return binding, err
}

// Save makes an index, or with a ref changes one, along with the saved job that rebuilds it.
func (s *Service) Save(ctx context.Context, by access.Actor, ref string, d Definition) (x store.Index, err error) {
	x = store.Index{ID: store.NewID(), CreatedAt: store.Now()}
	err = s.db.Tx(ctx, func(tx store.Tx) (err error) {
		if err := words.Name(&d.Name); err != nil {
			return err
		}
		if err := s.db.Lock(tx, "tag_indexes"); err != nil {
			return err
		}
		if ref != "" {
			if x, err = s.getAsSeen(tx, by, ref); err != nil {
				return err
			}
			if err := s.runs.Targets.CheckBinding(x.Binding); err != nil {
				return err
			}
		}
		if x.Binding, err = s.Check(tx, x.ID, &d.Layout); err != nil {
			return err
		}
		if x.Source, err = store.NewDoc(d.Source); err != nil {
			return err
		}
		x.Name, x.Prefix = d.Name, *d.Prefix
		return s.db.Audited(tx, by, x.ID, message.New("tagindex.audit_save", x.Name, x.Prefix, d.Describe()), func(tx store.Tx) error {
			if err := s.db.SaveIndex(tx, x); err != nil {
				return err
			}
			return s.saveJob(tx, by.Unconditional(), x, d)
		})
	})
	return x, err
}

// JobName is the name that an index's own job has at first.
func JobName(index string) string { return fmt.Sprintf("Rebuild %.190s", index) }

// saveJob keeps the index's schedule in its first job, and has all of its jobs follow its layout.
func (s *Service) saveJob(ctx context.Context, by access.Actor, x store.Index, d Definition) error {
	if d.Type == File && d.Cron != "" {
		return problem.Field("repeat", FileRunsOnce)
	}
	if d.Type == File {
		return s.deleteJobs(ctx, by, x)
	}
	saved, err := s.db.JobsFor(ctx, x.AsSubject())
	if err != nil {
		return err
	}
	if len(saved) == 0 {
		saved = []store.Job{{Name: JobName(x.Name), Kind: Kind, Enabled: true}}
	}
	for i, job := range saved {
		spec, err := s.Schedule.SpecOf(ctx, job)
		if err != nil {
			return err
		}
		if i == 0 {
			spec.Cron, spec.Zone = d.Cron, d.Zone
		}
		var old Params
		if err := job.Params.Decode(&old); err != nil {
			return err
		}
		if spec.Params, err = store.NewDoc(Params{Index: x.ID, DryRun: old.DryRun}); err != nil {
			return err
		}
		if _, err := s.Schedule.Save(ctx, by, job.ID, spec); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) deleteJobs(ctx context.Context, by access.Actor, x store.Index) error {
	saved, err := s.db.JobsFor(ctx, x.AsSubject())
	if err != nil {
		return err
	}
	for _, job := range saved {
		if err := s.Schedule.Delete(ctx, by, job.ID, schedule.StopRunning); err != nil {
			return err
		}
	}
	return nil
}

// KeptKeys implements keyspace.Keeper: the sets that no source could fill again, since they are only pruned or came from a file.
func (s *Service) KeptKeys(ctx context.Context) ([]string, error) {
	rebuilds, err := runner.LiveParams[Params](ctx, s.runs, Kind)
	if err != nil {
		return nil, err
	}
	saved, err := s.db.Indexes(ctx)
	if err != nil {
		return nil, err
	}
	var layouts []Layout
	for _, rebuild := range rebuilds {
		layouts = append(layouts, rebuild.Layout)
	}
	for _, x := range saved {
		layout, err := LayoutOf(x)
		if err != nil {
			return nil, err
		}
		layouts = append(layouts, layout)
	}
	var globs []string
	for _, layout := range layouts {
		if layout.Type == Prune || layout.Type == File {
			globs = append(globs, glob.Escape(*layout.Prefix)+"*")
		}
	}
	return globs, nil
}

// Uses are the commands of searches, and of the calls that work on one item.
var Uses = []redisops.Use{
	{For: "tagindex.use_search", Commands: []string{"SCARD", "SSCAN", "SMISMEMBER", "SINTER", "SUNION", "SDIFF"}},
	{For: "tagindex.use_tagging", Commands: []string{"TYPE", "HLEN", "HGET", "HSET", "EVAL", "SCARD", "SADD", "SREM"}},
}

// FileRunsOnce is why a file source has no schedule.
const FileRunsOnce message.Message = "tagindex.file_runs_once"

// Job returns the saved job that rebuilds an index; its ID is empty if there is none.
func (s *Service) Job(ctx context.Context, x store.Index) (store.Job, error) {
	saved, err := s.db.JobsFor(ctx, x.AsSubject())
	if len(saved) == 0 {
		return store.Job{Enabled: true}, err
	}
	return saved[0], err
}

// LayoutOf returns a saved index's layout.
func LayoutOf(x store.Index) (Layout, error) {
	l := Layout{Target: x.Target, Prefix: &x.Prefix}
	err := x.Source.Decode(&l.Source)
	return l, err
}

// DefinitionOf returns what Save was given.
func (s *Service) DefinitionOf(ctx context.Context, x store.Index) (Definition, error) {
	layout, err := LayoutOf(x)
	if err != nil {
		return Definition{}, err
	}
	job, err := s.Job(ctx, x)
	return Definition{Name: x.Name, Layout: layout, Cron: job.Cron, Zone: job.Zone}, err
}

// Rebuild starts a run for a saved index. The file is read only if the source is one.
func (s *Service) Rebuild(ctx context.Context, by access.Actor, ref string, p Params, filename string, file io.Reader) (store.Run, error) {
	x, err := s.getAsSeen(ctx, by, ref)
	if err != nil {
		return store.Run{}, err
	}
	layout, err := LayoutOf(x)
	if err == nil && layout.Type == File {
		var upload store.Upload
		upload, err = s.db.SaveUpload(ctx, x.ID, filename, file)
		p.Upload = upload.ID
	}
	r := runner.Request{Kind: Kind}
	p.Index = x.ID
	if err == nil && !p.DryRun {
		r.Job, err = s.Job(ctx, x)
	}
	if err != nil {
		return store.Run{}, err
	}
	return runner.Start(ctx, s.runs, by, r, p)
}

// Delete forgets an index and its schedule. Its sets stay.
func (s *Service) Delete(ctx context.Context, by access.Actor, ref string) error {
	x, err := s.db.Index(ctx, ref)
	if err != nil {
		return err
	}
	return s.db.Audited(ctx, by, x.ID, message.New("tagindex.audit_delete", x.Name), func(tx store.Tx) error {
		if err := s.db.Lock(tx, "tag_indexes"); err != nil {
			return err
		}
		if _, err := s.getAsSeen(tx, by, x.ID); err != nil {
			return err
		}
		if err := s.deleteJobs(tx, by.Unconditional(), x); err != nil {
			return err
		}
		if err := s.runs.Withdraw(tx, by, store.RunFilter{Subject: x.AsSubject()}, runner.Withdrawal{Reason: "tagindex.was_deleted"}); err != nil {
			return err
		}
		return s.db.DeleteIndex(tx, x.ID)
	})
}

// Connect opens a saved index, to search it or to work on single items.
func (s *Service) Connect(ctx context.Context, ref string) (*Index, error) {
	x, err := s.db.Index(ctx, ref)
	if err != nil {
		return nil, err
	}
	layout, err := LayoutOf(x)
	if err != nil {
		return nil, err
	}
	client, err := s.runs.Targets.Client(ctx, x.Binding)
	if err != nil {
		return nil, err
	}
	index, err := s.Open(client, x.Prefix, layout.Source, nil, table.Options{})
	if err != nil {
		return nil, err
	}
	index.saved = x
	return index, nil
}
