package lottery

import (
	"context"
	"slices"
	"time"

	"steward/internal/access"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/runner"
	"steward/internal/store"
)

// A draw includes whatever was accepted or pushed before its time. Only a person may have it go ahead without.

func importsOf(l store.Lottery) store.RunFilter {
	return store.RunFilter{Subject: l.AsSubject(), Kinds: []string{ImportKind}}
}

// pendingImports returns the runs that may yet add a list to the lottery.
func (s *Service) pendingImports(ctx context.Context, l store.Lottery) ([]store.Run, error) {
	runs, err := s.db.UnfinishedRuns(ctx, importsOf(l))
	return slices.DeleteFunc(runs, func(run store.Run) bool { return run.Committed || run.Request == store.Cancelled }), err
}

// unnoticed is how long before a timed draw an import may have failed without anyone having seen it.
const unnoticed = 5 * time.Minute

// MissingImports returns the runs whose files a draw lacks: those that are unfinished, and those that failed
// too late for anyone to have known. A failure no longer counts once another file has been sent after it.
func (s *Service) MissingImports(ctx context.Context, l store.Lottery, draw store.Run) ([]store.Run, error) {
	missing, err := s.pendingImports(ctx, l)
	if err != nil || draw.ID == "" {
		return missing, err
	}
	latest, err := s.db.Runs(ctx, importsOf(l), store.Page{Limit: 100})
	for _, run := range latest {
		notice := draw.CreatedAt.Sub(run.FinishedAt.Time)
		unseen := notice <= 0 || draw.Origin == access.Schedule && notice < unnoticed
		answered := latest[0].CreatedAt.After(run.FinishedAt.Time)
		if run.State == store.Failed && !run.Committed && unseen && !answered {
			missing = append(missing, run)
		}
	}
	return missing, err
}

// describeMissing names no file, since it also goes into notifications.
func describeMissing(imports []store.Run) message.Message {
	anyIs := func(state store.State) bool {
		return slices.ContainsFunc(imports, func(run store.Run) bool { return run.State == state })
	}
	switch {
	case anyIs(store.Failed):
		return "lottery.failed_import"
	case anyIs(store.Paused):
		return "lottery.paused_import"
	case len(imports) > 1:
		return message.New("lottery.imports", len(imports))
	}
	return "lottery.one_import"
}

// StopWaiting has the lottery's draw go ahead without the entries that it is waiting for. Unfinished imports are cancelled.
func (s *Service) StopWaiting(ctx context.Context, by access.Actor, ref string) (run store.Run, err error) {
	_, err = s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if run, err = s.LatestDraw(tx, *l); err != nil || run.ID != "" && l.WaivedRun == run.ID {
			return err
		}
		if AwaitsBeacon(*l) {
			return problem.New(problem.Conflict, "lottery.needs_beacon")
		}
		if l.WaitingFor == "" || !runner.Active(run.State) {
			return problem.New(problem.Conflict, "lottery.not_waiting")
		}
		if err := s.runs.Withdraw(tx, by, importsOf(*l), runner.Withdrawal{Reason: "lottery.drawn_without_file"}); err != nil {
			return err
		}
		l.WaivedRun = run.ID
		return s.save(tx, by, *l, "lottery.audit_stop_waiting", l.Name, l.WaitingFor)
	})
	return run, err
}

// CallOff cancels a draw that is waiting and has not closed the entries, which leaves the lottery as it was.
func (s *Service) CallOff(ctx context.Context, by access.Actor, ref string) error {
	_, err := s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		run, err := s.LatestDraw(tx, *l)
		if err != nil {
			return err
		}
		if err := CheckUndrawn(*l); err != nil {
			return err
		}
		if l.State != store.Open {
			return problem.New(problem.Conflict, "lottery.entries_closed", l.Name)
		}
		_, err = s.runs.Stop(tx, by, run.ID, runner.Cancel)
		return err
	})
	return err
}
