package notify

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"steward/internal/access"
	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
)

// A hook's outbox keeps the latest messages for about a day.
const (
	MaxWaiting  = 1000
	messageLife = 24 * time.Hour
	longestWait = 10 * time.Minute
)

// Deliver sends a hook's due notifications, oldest first. One process at a time holds the hook's lease. After a
// failure it leaves the lease to run on, so a hook that is down is tried once for each pause, not for each message.
func (s *Service) Deliver(ctx context.Context, hook string) error {
	if err := s.trim(ctx, hook); err != nil {
		return err
	}
	holder := store.NewID()
	hold := func(length time.Duration) (bool, error) {
		return s.db.Lease(context.WithoutCancel(ctx), "hook "+hook, holder, length)
	}
	if _, err := s.db.NextNotification(ctx, hook); err != nil {
		return ignoreMissing(err)
	}
	for {
		if held, err := hold(s.PostTimeout() + 5*time.Second); !held {
			return err
		}
		var pause time.Duration
		n, err := s.db.NextNotification(ctx, hook)
		if err == nil {
			pause, err = s.send(ctx, n)
		}
		if err != nil || pause > 0 {
			_, holdErr := hold(pause)
			return errors.Join(ignoreMissing(err), holdErr)
		}
	}
}

// send posts one message, and returns how long to leave the hook alone.
func (s *Service) send(ctx context.Context, n store.Notification) (pause time.Duration, err error) {
	choice, err := s.choice(ctx, n.Hook)
	if err != nil {
		return 0, err
	}
	gap := robots[choice.Format].gap
	failure := s.tell(ctx, choice, n.ID, []byte(n.Body))
	if failure != nil && ctx.Err() != nil {
		return 0, failure
	}
	ctx = context.WithoutCancel(ctx)
	if failure == nil {
		if err := s.db.DeleteNotification(ctx, n.ID); err != nil {
			return 0, err
		}
		return gap, s.reportDropped(ctx, n.Hook)
	}
	refusal, _ := errors.AsType[Refusal](failure)
	if refusal.Status == http.StatusGone {
		return 0, errors.Join(failure, s.turnOff(ctx, n.Hook))
	}
	n.Attempts++
	n.Error = message.Of(failure)
	pause = max(loop.Backoff(n.Attempts, longestWait), refusal.RetryAfter)
	if refusal.AboutTheBody() { // the others need not wait for this one
		n.NextAt, pause = store.At(time.Now().Add(pause)), refusal.RetryAfter
	}
	return max(pause, gap), errors.Join(failure, s.db.SaveNotification(ctx, n))
}

// turnOff stops notifying a hook that has answered 410 Gone, as Standard Webhooks asks.
func (s *Service) turnOff(ctx context.Context, hook string) error {
	choice, err := s.choice(ctx, hook)
	if err != nil {
		return err
	}
	choice.Notify = false
	by := access.Actor{Name: "Steward", Origin: access.Event}
	return s.db.Audited(ctx, by, "", message.New("notify.audit_gone", hook), func(tx store.Tx) error {
		if _, err := s.db.TrimNotifications(tx, hook, time.Time{}, 0); err != nil {
			return err
		}
		if err := s.db.SetMeta(tx, goneMeta(hook), "yes"); err != nil {
			return err
		}
		return s.db.SaveHookChoice(tx, choice)
	})
}

func droppedMeta(hook string) string { return "dropped notifications " + hook }

// trim drops the messages that are too old or too many, and counts them for reportDropped.
func (s *Service) trim(ctx context.Context, hook string) error {
	dropped, err := s.db.TrimNotifications(ctx, hook, time.Now().Add(-messageLife), MaxWaiting)
	if dropped == 0 {
		return err
	}
	slog.Error("giving up on notifications", "hook", hook, "count", dropped)
	before, err := s.dropped(ctx, hook)
	if err != nil {
		return err
	}
	return s.db.SetMeta(ctx, droppedMeta(hook), strconv.FormatInt(before+dropped, 10))
}

func (s *Service) dropped(ctx context.Context, hook string) (int64, error) {
	text, err := s.db.Meta(ctx, droppedMeta(hook))
	count, _ := strconv.ParseInt(text, 10, 64) // 0 if there is no count
	return count, err
}

// reportDropped tells a hook that is working again how many messages it has missed.
func (s *Service) reportDropped(ctx context.Context, hook string) error {
	count, err := s.dropped(ctx, hook)
	if count == 0 {
		return err
	}
	m := Message{Event: "notifications.dropped", Text: message.New("notify.dropped", message.New("count.notifications", count))}
	return s.db.Tx(ctx, func(tx store.Tx) error {
		if err := s.db.DeleteMeta(tx, droppedMeta(hook)); err != nil {
			return err
		}
		return s.queue(tx, m, "/runs", hook)
	})
}

func ignoreMissing(err error) error {
	if problem.Is(err, problem.NotFound) {
		return nil
	}
	return err
}
