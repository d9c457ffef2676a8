package manifest

import (
	"context"
	"slices"

	"steward/internal/access"
	"steward/internal/jobs/tagindex"
	"steward/internal/problem"
	"steward/internal/schedule"
	"steward/internal/store"
)

// stepsOf returns the names of the jobs that an entry has as steps. Parameters that cannot be read are refused later.
func (p *plan) stepsOf(job Job) (names []string) {
	_, _ = p.kinds.EachStep(job.Kind, store.Doc(job.Params), func(name *string) error {
		names = append(names, *name)
		return nil
	})
	return names
}

// stepsFirst orders entries so that each comes after its steps, unless they make a cycle.
func stepsFirst(entries []entry[Job], stepsOf func(Job) []string) (ordered []entry[Job]) {
	waiting := byName(entries, func(e entry[Job]) string { return e.name })
	var place func(name string)
	place = func(name string) {
		e, waits := waiting[name]
		if !waits {
			return
		}
		delete(waiting, name)
		for _, step := range stepsOf(e.spec) {
			place(step)
		}
		ordered = append(ordered, e)
	}
	for _, e := range entries {
		place(e.name)
	}
	return ordered
}

// job plans an entry. With the name of a new index, it takes the place of the job that comes with that.
func (p *plan) job(ctx context.Context, e entry[Job], newIndex string) error {
	spec := schedule.Spec{Settings: e.spec.Settings, Kind: e.spec.Kind, Params: store.Doc(e.spec.Params)}
	// A rebuild and a workflow name other things, which this file may yet make or change.
	dependent := spec.Kind == tagindex.Kind || p.kinds.HasSteps(spec.Kind)
	after := e.spec
	checked, err := p.jobs.Check(ctx, p.by, spec)
	if err == nil {
		after, err = p.portable(ctx, checked)
	}
	if mayPass := dependent && problem.Lasting(err); err != nil && !mayPass {
		return err
	}
	old := p.now.jobs[e.name]
	if changed, err := p.jobDiffers(ctx, e.name, old, &after); !changed {
		return err
	}
	p.write(e, old.ID == "" && newIndex == "", func(tx store.Tx) (_ string, err error) {
		ref := old.ID
		if newIndex != "" {
			if ref, err = p.ownJob(tx, newIndex); err != nil {
				return "", err
			}
		}
		var saved store.Job
		if dependent {
			saved, err = p.jobs.Save(tx, p.by, ref, spec)
		} else {
			saved, err = p.jobs.Commit(tx, p.by, ref, checked, spec)
		}
		return saved.ID, err
	})
	return nil
}

// jobDiffers is differs for a stored job, which is zero if there is none.
func (p *plan) jobDiffers(ctx context.Context, name string, old store.Job, after *Job) (bool, error) {
	if old.ID == "" {
		return p.differs("job", name, nil, after)
	}
	before, err := p.portable(ctx, old)
	if err != nil {
		return false, err
	}
	changed, err := p.differs("job", name, &before, after)
	if changed {
		p.guards = append(p.guards, func(tx store.Tx) error {
			current, err := p.db.LockJob(tx, old.ID)
			if err == nil && current.Revision != old.Revision {
				return access.ErrStale
			}
			return err
		})
	}
	return changed, err
}

// pruneJobs removes each workflow before its steps.
func (p *plan) pruneJobs(ctx context.Context, f file) error {
	var doomed []entry[Job]
	for _, name := range unlisted(p.now.jobs, p.now.applied, func(job store.Job) string { return job.ID }, f.jobs) {
		job, err := p.portable(ctx, p.now.jobs[name])
		if err != nil {
			return err
		}
		doomed = append(doomed, entry[Job]{name: name, spec: job})
	}
	for _, e := range slices.Backward(stepsFirst(doomed, p.stepsOf)) {
		old := p.now.jobs[e.name]
		if _, err := p.jobDiffers(ctx, e.name, old, nil); err != nil {
			return err
		}
		p.writes = append(p.writes, func(tx store.Tx) error {
			return cannotRemove(old.Name, p.jobs.Delete(tx, p.by, old.ID, schedule.StopRunning))
		})
	}
	return nil
}
