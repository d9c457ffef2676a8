// Package schedule keeps saved jobs, and starts them and timed draws when they are due.
package schedule

import (
	"context"
	"sync"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// Service is all that can be done with saved jobs.
type Service struct {
	db    *store.Store
	runs  *runner.Client
	hooks *notify.Service

	// merging makes calls of Run take turns, so that each finds the run that the last one left.
	merging sync.Mutex
}

// NewService returns a service for the saved jobs in a database.
func NewService(db *store.Store, runs *runner.Client, hooks *notify.Service) *Service {
	return &Service{db: db, runs: runs, hooks: hooks}
}

// Running says what becomes of a job's run in progress when the job is disabled, deleted or given other work.
// Its waiting runs never go on.
type Running string

// The choices. The zero Running is StopRunning.
const (
	StopRunning Running = "stop"
	LetFinish   Running = "finish"
)

// RevisionOf returns a job's revision.
func RevisionOf(job store.Job) access.Revision {
	return access.NewRevision(job.ID, job.Revision, job.Binding)
}

// Save makes a job, or with a ref changes one. Its history stays.
func (s *Service) Save(ctx context.Context, by access.Actor, ref string, spec Spec) (store.Job, error) {
	job, err := s.Check(ctx, by, spec)
	if err != nil {
		return job, err
	}
	return s.Commit(ctx, by, ref, job, spec)
}

// Commit is the part of Save that follows Check. It joins the caller's transaction.
func (s *Service) Commit(ctx context.Context, by access.Actor, ref string, job store.Job, spec Spec) (_ store.Job, err error) {
	err = s.db.Tx(ctx, func(tx store.Tx) error {
		var old store.Job
		if ref != "" {
			if old, err = s.db.LockJob(tx, ref); err != nil {
				return err
			}
			if err := s.replace(tx, by, old, &job, spec); err != nil {
				return err
			}
		}
		if err := s.checkHooks(job, old); err != nil {
			return err
		}
		job.Approval = approvalOf(job, old, by)
		audit := message.New("job.audit_save", job.Name, s.runs.Kinds.Noun(job.Kind), job.Detail, calendar.Describe(job.Cron, job.Zone), job.Events)
		if err := s.save(tx, by, job, audit); err != nil {
			return err
		}
		if job.WorkID != old.WorkID && s.NeedsApproval(job) {
			text := message.New("approval.job_notice", by.Name, job.Name, job.Target)
			if err := s.hooks.AlertJob(tx, job.ID, "job.approval", text); err != nil {
				return err
			}
		}
		return s.checkSteps(tx, job)
	})
	return job, err
}

// replace makes a checked job the next revision of a stored one, in a transaction.
func (s *Service) replace(tx store.Tx, by access.Actor, old store.Job, job *store.Job, spec Spec) error {
	running := spec.Running
	if err := s.runs.Targets.CheckBinding(old.Binding); err != nil {
		return err
	}
	if err := by.CheckRevision(RevisionOf(old)); err != nil {
		return err
	}
	if job.Target != old.Target && job.Target != "" && old.Target != "" && job.Subject == "" && !spec.namesTarget() {
		return problem.Field("target", "job.name_target", old.Target)
	}
	job.ID, job.CreatedAt, job.Revision = old.ID, old.CreatedAt, old.Revision+1
	if job.Cron == old.Cron && job.Zone == old.Zone && job.Enabled == old.Enabled {
		job.NextAt = old.NextAt // a tick that is due stays due
	}
	if old.Enabled && !job.Enabled {
		return s.withdraw(tx, by, old, running, runner.Withdrawal{Reason: disabledReason})
	}
	if sameWork(*job, old) {
		return nil
	}
	if placeholders, err := s.runs.Kinds.Placeholders(tx, old); err == nil && len(placeholders) == 0 {
		return s.withdraw(tx, by, old, running, runner.Withdrawal{Reason: "job.was_changed"})
	}
	return s.withdraw(tx, by, old, running, runner.Withdrawal{
		Reason: "job.was_changed_held", Hold: true,
	})
}

const disabledReason message.Message = "job.was_disabled"

func (s *Service) withdraw(ctx context.Context, by access.Actor, job store.Job, running Running, w runner.Withdrawal) error {
	w.LetFinish = running == LetFinish
	return s.runs.Withdraw(ctx, by, store.RunFilter{JobID: job.ID}, w)
}

func (s *Service) save(ctx context.Context, by access.Actor, job store.Job, audit message.Message) error {
	return s.db.Audited(ctx, by, job.ID, audit, func(tx store.Tx) error { return s.db.SaveJob(tx, job) })
}

// reschedule counts a job's next time from now.
func reschedule(job *store.Job) error {
	job.NextAt = (store.Time{})
	if job.Cron == "" {
		_, err := calendar.Zone(job.Zone)
		return err
	}
	schedule, err := calendar.Parse(job.Cron, job.Zone)
	if err == nil && job.Enabled {
		job.NextAt = store.At(schedule.Next(time.Now()))
	}
	return err
}

// Enable turns a job's schedule and events on. Ticks that passed while it was off are not made up for.
func (s *Service) Enable(ctx context.Context, by access.Actor, ref string) (store.Job, error) {
	return s.edit(ctx, by, ref, func(tx store.Tx, job *store.Job) error {
		if job.Enabled {
			return nil
		}
		job.Enabled = true
		if err := reschedule(job); err != nil {
			return err
		}
		return s.save(tx, by, *job, message.New("job.audit_enable", job.Name))
	})
}

// Disable turns a job's schedule and events off, and cancels its waiting runs.
func (s *Service) Disable(ctx context.Context, by access.Actor, ref string, running Running) (store.Job, error) {
	return s.edit(ctx, by, ref, func(tx store.Tx, job *store.Job) error {
		if !job.Enabled {
			return nil
		}
		job.Enabled, job.NextAt = false, store.Time{}
		if err := s.withdraw(tx, by, *job, running, runner.Withdrawal{Reason: disabledReason}); err != nil {
			return err
		}
		return s.save(tx, by, *job, message.New("job.audit_disable", job.Name))
	})
}

// edit lets change work, in a transaction, on the next revision of a locked job.
func (s *Service) edit(ctx context.Context, by access.Actor, ref string, change func(store.Tx, *store.Job) error) (job store.Job, err error) {
	err = s.db.Tx(ctx, func(tx store.Tx) error {
		if job, err = s.db.LockJob(tx, ref); err != nil {
			return err
		}
		if err := by.CheckRevision(RevisionOf(job)); err != nil {
			return err
		}
		job.Revision++
		return change(tx, &job)
	})
	return job, err
}

// Unfinished returns a job's runs that may still run, oldest first.
func (s *Service) Unfinished(ctx context.Context, job store.Job) ([]store.Run, error) {
	if job.ID == "" {
		return nil, nil
	}
	return s.db.UnfinishedRuns(ctx, store.RunFilter{JobID: job.ID})
}

// Delete removes a job, and cancels its waiting runs.
func (s *Service) Delete(ctx context.Context, by access.Actor, ref string, running Running) error {
	_, err := s.edit(ctx, by, ref, func(tx store.Tx, job *store.Job) error {
		if err := s.checkUnused(tx, *job); err != nil {
			return err
		}
		if err := s.withdraw(tx, by, *job, running, runner.Withdrawal{Reason: "job.was_deleted"}); err != nil {
			return err
		}
		return s.db.Audited(tx, by, job.ID, message.New("job.audit_delete", job.Name), func(tx store.Tx) error { return s.db.DeleteJob(tx, job.ID) })
	})
	return err
}

// Run starts a job now, with values for its placeholders. Like an event, it joins a run of the job that has not started.
func (s *Service) Run(ctx context.Context, by access.Actor, ref string, args runner.Args) (store.Run, error) {
	job, err := s.Get(ctx, ref)
	if err != nil {
		return store.Run{}, err
	}
	if err := by.CheckRevision(RevisionOf(job)); err != nil { // Create refuses a job that changes after this
		return store.Run{}, err
	}
	s.merging.Lock()
	defer s.merging.Unlock()
	drafts, faults, err := s.runs.PrepareEach(ctx, by, job, []runner.Args{args})
	if err != nil {
		return store.Run{}, err
	}
	if faults[0] != nil {
		return store.Run{}, faults[0]
	}
	return s.runs.Create(ctx, drafts[0])
}
