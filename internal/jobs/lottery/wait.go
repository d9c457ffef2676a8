package lottery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/loop"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// A draw includes whatever was accepted or pushed before its time. Only a person may have it go ahead without.

func importsOf(l store.Lottery) store.RunFilter {
	return store.RunFilter{Subject: l.ID, Kinds: []string{ImportKind}}
}

// pendingImports returns the runs that may yet add a list to the lottery.
func (s *Service) pendingImports(ctx context.Context, l store.Lottery) ([]store.Run, error) {
	runs, err := s.Store.UnfinishedRuns(ctx, importsOf(l))
	return slices.DeleteFunc(runs, func(run store.Run) bool { return run.Committed || run.Request == store.Cancelled }), err
}

// AwaitImports returns once no file is being added to the lottery.
func (s *Service) AwaitImports(ctx context.Context, l store.Lottery, waitingFor func(string)) error {
	for {
		pending, err := s.pendingImports(ctx, l)
		if err != nil || len(pending) == 0 {
			return err
		}
		reason := "a file that is being added"
		if len(pending) > 1 {
			reason = fmt.Sprintf("%d files that are being added", len(pending))
		}
		if slices.ContainsFunc(pending, func(run store.Run) bool { return run.State == store.Paused }) {
			reason = "a file whose import is paused"
		}
		waitingFor(reason)
		if err := loop.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// StopWaiting has the lottery's draw go ahead without the entries that it is waiting for. Unfinished imports are cancelled.
func (s *Service) StopWaiting(ctx context.Context, by access.Actor, ref string) (run store.Run, err error) {
	_, err = s.edit(ctx, ref, func(ctx context.Context, l *store.Lottery) error {
		if run, err = s.LatestDraw(ctx, *l); err != nil || run.ID != "" && l.WaivedRun == run.ID {
			return err
		}
		if l.WaitingFor == "" || !runner.Active(run.State) {
			return problem.New(problem.Conflict, "The draw is not waiting for anything.")
		}
		if err := s.Runs.Withdraw(ctx, by, importsOf(*l), runner.Withdrawal{Reason: "The lottery was drawn without this file."}); err != nil {
			return err
		}
		l.WaivedRun = run.ID
		return s.save(ctx, by, *l, "Had lottery %q drawn without waiting for %s", l.Name, l.WaitingFor)
	})
	return run, err
}
