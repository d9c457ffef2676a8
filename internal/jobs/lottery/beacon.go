package lottery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"steward/internal/beacon"
	"steward/internal/fair"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// A lottery with a beacon commits to its list and to a round that is still to come, and is dealt when that round appears. From the
// commitment on it can be neither edited nor deleted, or the host could throw away a result that they did not like.

// RoundOf returns the round that a lottery has committed to, or nil.
func RoundOf(l store.Lottery) (round *fair.Beacon, err error) {
	err = l.Round.Decode(&round)
	return round, err
}

// checkUncommitted refuses a lottery whose list and rules are final.
func checkUncommitted(l store.Lottery) error {
	if l.State != store.Drawn && l.Commitment != "" {
		return problem.New(problem.Conflict, "lottery.committed")
	}
	return CheckUndrawn(l)
}

// AwaitsBeacon reports whether a lottery's draw is waiting for its beacon, which it never goes ahead without.
func AwaitsBeacon(l store.Lottery) bool { return isBeaconWait(l.WaitingFor) }

// isBeaconWait knows such a reason by the message that it is wrapped in, which adds no words.
func isBeaconWait(reason message.Message) bool { return reason.ID() == "lottery.beacon_wait" }

// decideByBeacon goes on from the commitment if there is one.
func (w *waiter) decideByBeacon(ctx context.Context, l store.Lottery) (err error) {
	s := w.lotteries
	if l.Commitment == "" {
		if l, err = w.promise(ctx, l); err != nil {
			return err
		}
	}
	round, err := RoundOf(l)
	if err != nil {
		return err
	}
	var signature string
	err = w.await(ctx, func(ctx context.Context) error {
		w.waitingFor(message.New("lottery.beacon_wait", message.New("beacon.round", strconv.FormatInt(round.Round, 10))))
		if err := loop.Sleep(ctx, time.Until(round.RoundTime())); err != nil {
			return err
		}
		return w.askBeacon(ctx, func() (err error) {
			signature, err = s.Beacon.Signature(ctx, round.Chain, round.Round)
			return err
		})
	})
	if err != nil {
		return err
	}
	return s.fulfil(ctx, l, signature, saving(w.attempt, true))
}

// askBeacon tries until it has an answer. It says nothing of the first few failures, since a relay has each round a little late.
func (w *waiter) askBeacon(ctx context.Context, ask func() error) error {
	const quietly = 3
	for failures := 1; ; failures++ {
		err := ask()
		if err == nil {
			return nil
		}
		if failures > quietly && ctx.Err() == nil {
			w.waitingFor(message.New("lottery.beacon_wait", err))
		}
		if failures == quietly+1 {
			slog.Warn("a draw waits for its beacon", "error", err, "cause", errors.Unwrap(err))
		}
		if err := loop.Sleep(ctx, loop.Backoff(failures, 3*time.Second)); err != nil {
			return err
		}
	}
}

// promise freezes the list, and stores and announces the commitment before its round.
func (w *waiter) promise(ctx context.Context, l store.Lottery) (store.Lottery, error) {
	s, save := w.lotteries, saving(w.attempt, false)
	var chain beacon.Chain
	err := w.await(ctx, func(ctx context.Context) error {
		return w.askBeacon(ctx, func() (err error) {
			chain, err = s.Beacon.Chain(ctx)
			return err
		})
	})
	if err != nil {
		return l, err
	}
	lead := s.Beacon.Lead(ctx, chain)
	now := func() time.Time { return time.Now().Add(lead) }
	drawAt := w.attempt.Run.CreatedAt.Time
	if !l.DrawAt.IsZero() && !l.DrawAt.After(drawAt) {
		drawAt = l.DrawAt.Time
	}
	release, err := s.reserve(ctx, drawRoom, l, 0)
	if err != nil {
		return l, err
	}
	defer release()
	d, err := s.freeze(ctx, l, save)
	if err != nil {
		return l, err
	}
	if err := d.keep(ctx); err != nil {
		return l, err
	}
	if err := s.putJSON(ctx, notesOf(d.lottery), d.notes); err != nil {
		return l, err
	}
	for d.record.Beacon == nil || !now().Before(d.record.Beacon.RoundTime()) { // again only if storing it took until its round
		err := s.commitEdit(ctx, save, l.ID, func(tx store.Tx, locked *store.Lottery) error {
			d.record.Commit(fair.NewBeacon(chain, drawAt, now()))
			return w.publish(tx, d, locked)
		})
		if err != nil {
			return l, err
		}
	}
	return s.db.Lottery(ctx, l.ID)
}

// publish puts a commitment on a locked lottery's page, and sends the hooks a copy.
func (w *waiter) publish(tx store.Tx, d frozenDraw, l *store.Lottery) (err error) {
	if err := d.adopt(tx, l); err != nil {
		return err
	}
	round := d.record.Beacon
	if l.Round, err = store.NewDoc(round); err != nil {
		return err
	}
	if err := w.lotteries.writeHead(tx, *l, d.record); err != nil {
		return err
	}
	return w.attempt.Alert(tx, "draw.committed", message.New("lottery.notice_committed",
		l.Name, l.Commitment, l.ListHash, strconv.FormatInt(round.Round, 10), round.Chain.Hash, message.Time(round.RoundTime())))
}

// fulfil deals the list that a lottery has committed to.
func (s *Service) fulfil(ctx context.Context, l store.Lottery, signature string, commit Commit) error {
	release, err := s.reserve(ctx, drawRoom, l, 0)
	if err != nil {
		return err
	}
	defer release()
	d := frozenDraw{
		lottery: l,
		keep:    func(context.Context) error { return nil }, // that was done for the commitment
		check:   func(_ store.Tx, locked store.Lottery) error { return CheckUndrawn(locked) },
	}
	if err := s.getJSON(ctx, headOf(l), &d.record); err != nil {
		return fmt.Errorf("read the commitment: %w", err)
	}
	if err := s.getJSON(ctx, notesOf(l), &d.notes); err != nil {
		return fmt.Errorf("read who was excluded: %w", err)
	}
	if d.record.Entrants, err = gather(s.frozenEntrants(ctx, l)); err != nil {
		return fmt.Errorf("read the frozen list: %w", err)
	}
	d.record.Beacon.Signature = signature
	return s.deal(ctx, d, commit)
}
