package lottery

import (
	"context"
	"fmt"
	"time"

	"steward/internal/access"
	"steward/internal/calendar"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
)

// Drawer draws a lottery.
type Drawer struct{ Lotteries *Service }

type (
	drawAttempt = runner.Attempt[drawCheckpoint, Result]
	drawStep    = runner.Step[drawCheckpoint, Result]
)

// Traits implements runner.Kind. A draw has places of its own, so it never waits behind other work.
func (Drawer) Traits() runner.Traits {
	return runner.Traits{Name: DrawKind, Noun: "lottery.draw_kind", Right: access.Lotteries, Lane: runner.Prompt, Uses: []redisops.Use{
		{For: "lottery.use_draws", Commands: []string{"SCARD", "SMEMBERS", "SSCAN", "SREM"}},
		{For: "lottery.use_restart", Commands: []string{"INFO"}},
	}}
}

// Plan implements runner.Kind.
func (k Drawer) Plan(ctx context.Context, by access.Actor, p *DrawParams) (runner.Plan, error) {
	if p.Lottery != "" {
		if p.Set != "" || p.Winners != 0 || p.Prizes != nil || p.Reserves != 0 || p.Region != "" {
			return runner.Plan{}, problem.Field("lottery", "lottery.lottery_or_set")
		}
		l, err := k.Lotteries.db.Lottery(ctx, p.Lottery)
		if err != nil {
			return runner.Plan{}, err
		}
		p.Lottery, p.Revision = l.ID, l.Revision
		return runner.Plan{
			Title: message.New("lottery.draw_title", l.Name), Binding: l.Binding, Subject: l.AsSubject(), Scope: "lottery " + l.ID,
			Once: "lottery.drawn_once", Goal: l.ID,
		}, CheckUndrawn(l)
	}
	if p.Set == "" {
		return runner.Plan{}, problem.Field("set", "lottery.nothing_to_draw")
	}
	if p.Winners != 0 && p.Prizes == nil {
		p.Winners, p.Prizes = 0, Prizes(p.Winners)
	} else if p.Winners != 0 {
		return runner.Plan{}, problem.Field("winners", "lottery.winners_or_prizes")
	}
	rules := rulesFor(*p, "Draw", "UTC")
	binding, err := k.Lotteries.Check(ctx, by, store.Lottery{}, &rules)
	p.Target, p.Revision = binding.Target, 0
	return runner.Plan{Title: "lottery.draw", Detail: message.New("lottery.from_set", p.Set), Binding: binding, Scope: fmt.Sprintf("set %q", p.Set)}, err
}

// Prizes is one tier for that many winners.
func Prizes(winners int) []store.Prize { return []store.Prize{{Name: "Winner", Quantity: winners}} }

// OneOffName names a lottery that nobody has named, with the time in a zone.
func OneOffName(title, zoneName string) string {
	zone, err := calendar.Zone(zoneName)
	if err != nil { // the lottery is refused for that
		zone = time.UTC
	}
	id := store.NewID()
	return fmt.Sprintf("%.150s, %s (%s)", title, time.Now().In(zone).Format("2006-01-02 15:04 MST"), id[len(id)-5:])
}

func rulesFor(p DrawParams, title, zone string) Rules {
	return Rules{Name: OneOffName(title, zone), Prizes: p.Prizes, Reserves: p.Reserves, Set: p.Set, Target: p.Target, Zone: zone, Region: p.Region, OneOff: true}
}

// Work implements runner.Kind. Each stage leaves its mark on the lottery, from which the next attempt goes on.
func (k Drawer) Work(ctx context.Context, a *drawAttempt, p DrawParams) (err error) {
	id := a.Run.Subject.ID()
	if id == "" {
		if id, err = k.create(ctx, a, p); err != nil {
			return err
		}
	}
	if !a.Run.Committed {
		if err := k.decide(ctx, a, id, p.Revision); err != nil {
			return err
		}
	}
	result, err := k.Lotteries.Settle(ctx, id, a.CheckLease)
	if err != nil {
		return err
	}
	a.Report(1, "lottery.drew", message.New("count.winners", len(result.Winners)), message.New("count.entrants", result.Entrants), result.Left)
	return a.SaveResult(ctx, result)
}

// decide closes the entries, waits for those that came in time, and commits the result.
func (k Drawer) decide(ctx context.Context, a *drawAttempt, id string, revision int) error {
	a.Report(0.1, "lottery.closing")
	l, err := k.Lotteries.Drawable(ctx, id, revision)
	if err != nil {
		return err
	}
	w := &waiter{lotteries: k.Lotteries, attempt: a, lottery: l, state: a.Checkpoint}
	if l.State == store.Open && !l.OneOff { // nobody knows a one-off's name, to send it entries
		if err := w.await(ctx, w.inboxes); err != nil {
			return err
		}
	}
	if l, err = k.Lotteries.Close(ctx, l, saving(a, false)); err != nil {
		return err
	}
	if l.Commitment == "" {
		if err := w.await(ctx, w.imports); err != nil {
			return err
		}
	}
	a.Report(0.6, "lottery.drawing")
	if l.Beacon {
		return w.decideByBeacon(ctx, l)
	}
	return k.Lotteries.Decide(ctx, l, saving(a, false), saving(a, true))
}

func saving(a *drawAttempt, final bool) Commit {
	return func(ctx context.Context, write func(store.Tx) error) error {
		return a.Save(ctx, drawStep{Write: write, Final: final})
	}
}

// create makes the lottery for a draw from a set. An empty set makes none, which would stand in the way of the next draw.
func (k Drawer) create(ctx context.Context, a *drawAttempt, p DrawParams) (id string, err error) {
	linked := store.Lottery{SetKey: p.Set, Binding: a.Run.Binding}
	if err := k.Lotteries.CheckSet(ctx, linked); err != nil {
		return "", err
	}
	size, err := k.Lotteries.SetSize(ctx, linked)
	if err != nil {
		return "", err
	}
	if size == 0 {
		return "", problem.New(problem.Conflict, "lottery.empty_set", p.Set)
	}
	job, err := k.Lotteries.db.Job(ctx, a.Run.JobID) // whose zone, and with it the region, is the lottery's
	if err != nil && !problem.Is(err, problem.NotFound) {
		return "", err
	}
	err = a.Save(ctx, drawStep{Write: func(tx store.Tx) error {
		l, err := k.Lotteries.Create(tx, a.Starter(), rulesFor(p, a.Run.Title.String(), job.Zone))
		id = l.ID
		if err != nil {
			return err
		}
		return k.Lotteries.db.SetSubject(tx, a.Run.ID, l.AsSubject())
	}})
	return id, err
}
