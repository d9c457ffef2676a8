package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/jobs/tagindex"
	"steward/internal/problem"
	"steward/internal/store"
)

// An index comes with a job that rebuilds it. A file may give that job's schedule with the index, or list the whole job.

// rebuilds returns the entries that rebuild an index for real.
func rebuilds(jobs []entry[Job], index string) []entry[Job] {
	return slices.DeleteFunc(slices.Clone(jobs), func(e entry[Job]) bool {
		var params tagindex.Params
		return e.spec.Kind != tagindex.Kind || json.Unmarshal(e.spec.Params, &params) != nil || params.Index != index || params.DryRun
	})
}

// ownJob returns the id of the job that came with an index.
func (p *plan) ownJob(ctx context.Context, index string) (string, error) {
	x, err := p.db.Index(ctx, index)
	if err != nil {
		return "", err
	}
	job, err := p.indexes.Job(ctx, x)
	return job.ID, err
}

// ownEntry returns the name of the entry that stands for an index's own job, if there is one.
func (p *plan) ownEntry(old store.Index, name string, jobs []entry[Job], own store.Job) string {
	if old.ID != "" {
		if slices.ContainsFunc(jobs, func(e entry[Job]) bool { return e.name == own.Name }) {
			return own.Name
		}
		return ""
	}
	var chosen string
	for _, e := range rebuilds(jobs, name) {
		if _, exists := p.now.jobs[e.name]; !exists && (chosen == "" || e.name == tagindex.JobName(name)) {
			chosen = e.name
		}
	}
	return chosen
}

func (p *plan) index(ctx context.Context, e entry[tagindex.Definition], jobs []entry[Job], adopted map[string]string) (err error) {
	old, after := p.now.indexes[e.name], e.spec
	var before *tagindex.Definition
	var own store.Job
	if old.ID != "" {
		definition, definitionErr := p.indexes.DefinitionOf(ctx, old)
		own, err = p.indexes.Job(ctx, old)
		if err := cmp.Or(definitionErr, err); err != nil {
			return err
		}
		before = &definition
	}
	listed := p.ownEntry(old, e.name, jobs, own)
	switch {
	case listed != "" && after.Cron != "":
		return problem.Field("cron", "manifest.two_schedules", listed)
	case listed != "" || after.Cron == "" && own.Cron == "":
		after.Cron, after.Zone = own.Cron, own.Zone
	default:
		after.Cron, after.Zone = strings.Join(strings.Fields(after.Cron), " "), cmp.Or(after.Zone, "UTC")
	}
	if listed != "" && old.ID == "" {
		adopted[listed] = e.name
	}
	_, _ = p.indexes.Check(ctx, old.ID, &after.Layout) // for its defaults: other indexes may yet change, so saving it decides
	if changed, err := p.differs("index", e.name, before, &after); !changed {
		return err
	}
	by := p.by
	if old.ID != "" {
		revision, err := p.indexes.RevisionOf(ctx, old)
		if err != nil {
			return err
		}
		by.Saw = []access.Revision{revision}
	}
	p.write(e, old.ID == "", func(tx store.Tx) (string, error) {
		saved, err := p.indexes.Save(tx, by, old.ID, after)
		return saved.ID, err
	})
	return nil
}

func (p *plan) pruneIndexes(f file) error {
	for _, name := range unlisted(p.now.indexes, p.now.applied, func(x store.Index) string { return x.ID }, f.indexes) {
		if users := rebuilds(f.jobs, name); len(users) > 0 {
			return users[0].locate(problem.Field("index", "manifest.index_pruned", name))
		}
		old := p.now.indexes[name]
		layout, err := tagindex.LayoutOf(old)
		if err != nil {
			return err
		}
		if _, err := p.differs("index", name, &tagindex.Definition{Name: name, Layout: layout}, nil); err != nil {
			return err
		}
		p.writes = append(p.writes, func(tx store.Tx) error { return cannotRemove(name, p.indexes.Delete(tx, p.by, old.ID)) })
	}
	return nil
}
