package lottery

import (
	"context"
	"time"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/runner"
	"steward/internal/schedule"
	"steward/internal/store"
)

// DrawParams choose a lottery that exists, or describe one to make from a set. The second form can be scheduled.
type DrawParams struct {
	Lottery string `json:"lottery,omitempty" doc:"The id or name of a lottery."`
	// Revision keeps an old run, when it is tried again, from drawing a lottery that has been given a new time.
	Revision int `json:"revision,omitempty" readOnly:"true"`

	Set      keyname.Name  `json:"set,omitempty" doc:"Instead of a lottery: a Redis set of entrants."`
	Target   string        `json:"target,omitempty"`
	Winners  int           `json:"winners,omitempty" doc:"Short for one tier of this many prizes."`
	Prizes   []store.Prize `json:"prizes,omitempty"`
	Reserves int           `json:"reserves,omitempty"`
	Region   string        `json:"region,omitempty" doc:"The country of the set's phone numbers, such as CN."`
}

// TargetName implements runner.Targeted.
func (p *DrawParams) TargetName() *string { return &p.Target }

// StartDraw starts the lottery's draw, or returns the one that is under way. One that is paused goes on.
func (s *Service) StartDraw(ctx context.Context, by access.Actor, ref string, r runner.Request) (run store.Run, err error) {
	_, err = s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		if err := s.checkRevision(tx, by, *l); err != nil {
			return err
		}
		if run, err = s.LatestDraw(tx, *l); err != nil {
			return err
		}
		switch {
		case run.State == store.Paused && by.Origin != access.Schedule:
			run, err = s.runs.Resume(tx, by, run.ID, runner.Resumption{})
		case run.ID == "" || runner.Finished(run.State):
			r.Kind = DrawKind
			run, err = runner.Start(tx, s.runs, by, r, DrawParams{Lottery: l.ID})
		}
		return err
	})
	return run, err
}

// Due implements schedule.Timer: the next lotteries that have a draw time.
func (s *Service) Due(ctx context.Context, most int) ([]schedule.Due, error) {
	lotteries, err := s.Next(ctx, most)
	due := make([]schedule.Due, len(lotteries))
	for i, l := range lotteries {
		due[i] = schedule.Due{At: l.DrawAt.Time, Fire: func(ctx context.Context, now time.Time) error { return s.Fire(ctx, l, now) }}
	}
	return due, err
}

// Fire starts the draw of a lottery whose time has come, once however many processes call it.
func (s *Service) Fire(ctx context.Context, due store.Lottery, now time.Time) error {
	restore, err := s.runs.LatestRestore(ctx)
	if err != nil {
		return err
	}
	_, err = s.edit(ctx, due.ID, func(tx store.Tx, l *store.Lottery) error {
		if l.Fired || l.State == store.Drawn || l.DrawAt.IsZero() || time.Now().Before(l.DrawAt.Time) {
			return nil
		}
		l.Fired = true
		if err := s.db.SaveLottery(tx, *l); err != nil {
			return err
		}
		request := runner.Request{Late: now.Sub(l.DrawAt.Time) > runner.LateAfter}
		if l.DrawAt.Before(restore.At.Time) {
			request.Halt = &runner.Halt{By: store.ByRestore, Reason: "lottery.restored"}
		}
		_, err := s.StartDraw(tx, runner.System(access.Schedule), l.ID, request)
		return err
	})
	return err
}
