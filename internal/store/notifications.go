package store

import (
	"context"
	"time"
)

// HookChoice is what an admin chose for a hook.
type HookChoice struct {
	Name          string
	Slack, Notify bool
}

// SaveHookChoice stores a choice.
func (s *Store) SaveHookChoice(ctx context.Context, h HookChoice) error {
	return put(ctx, s, "hooks", "name", h)
}

// HookChoices returns the stored choices.
func (s *Store) HookChoices(ctx context.Context) ([]HookChoice, error) {
	return all[HookChoice](ctx, s, "SELECT * FROM hooks")
}

// Notification is a message that waits to be sent.
type Notification struct {
	ID, Hook string
	Body     Doc
	Attempts int
	NextAt   Time
	Error    string
}

// SaveNotification stores a message, or when to try it again.
func (s *Store) SaveNotification(ctx context.Context, n Notification) error {
	return put(ctx, s, "notifications", "id", n)
}

// TakeNotification returns the hook's next due message, which nobody else gets for a while.
func (s *Store) TakeNotification(ctx context.Context, hook string, hold time.Duration) (Notification, error) {
	for {
		n, err := one[Notification](ctx, s, "notification", "SELECT * FROM notifications WHERE hook = $1 AND next_at <= $2 ORDER BY next_at, id LIMIT 1", hook, Now())
		if err != nil {
			return n, err
		}
		taken, err := s.changed(ctx, "UPDATE notifications SET next_at = $3 WHERE id = $1 AND next_at = $2", n.ID, n.NextAt, At(time.Now().Add(hold)))
		if taken || err != nil {
			return n, err
		}
	}
}

// DeleteNotification removes a message that was sent or given up.
func (s *Store) DeleteNotification(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM notifications WHERE id = $1", id)
}

// FailingNotifications returns some of a hook's messages that have been tried in vain, oldest first.
func (s *Store) FailingNotifications(ctx context.Context, hook string) ([]Notification, error) {
	return all[Notification](ctx, s, "SELECT * FROM notifications WHERE hook = $1 AND attempts > 0 ORDER BY id LIMIT 100", hook)
}
