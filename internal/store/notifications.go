package store

import (
	"context"
	"slices"
	"time"

	"steward/internal/message"
)

// HookChoice is what an admin chose for a hook.
type HookChoice struct {
	Name   string
	Format string // empty for the one that suits its address
	Notify bool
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
	Error    message.Message
}

// SaveNotification stores a message, or when to try it again.
func (s *Store) SaveNotification(ctx context.Context, n Notification) error {
	return put(ctx, s, "notifications", "id", n)
}

// NextNotification returns the hook's oldest message that is due.
func (s *Store) NextNotification(ctx context.Context, hook string) (Notification, error) {
	return one[Notification](ctx, s, "store.row", "SELECT * FROM notifications WHERE hook = $1 AND next_at <= $2 ORDER BY id LIMIT 1", hook, Now())
}

// TrimNotifications removes a hook's messages that were made before a time or are not among the latest few, and returns how many.
func (s *Store) TrimNotifications(ctx context.Context, hook string, before time.Time, keep int) (int64, error) {
	excess, err := all[string](ctx, s, "SELECT id FROM notifications WHERE hook = $1 ORDER BY id DESC LIMIT 1 OFFSET $2", hook, keep)
	if err != nil {
		return 0, err
	}
	const rows = "notifications WHERE hook = $1 AND id <= $2"
	last := slices.Max(append(excess, firstID(before)))
	if n, err := s.countUpTo(ctx, 1, rows, hook, last); n == 0 {
		return 0, err
	}
	return s.affected(ctx, "DELETE FROM "+rows, hook, last)
}

// Outbox is a hook's messages that have not been delivered.
type Outbox struct {
	Waiting int
	Error   message.Message // of the oldest that has been tried
}

// Outbox returns how a hook's messages stand.
func (s *Store) Outbox(ctx context.Context, hook string) (Outbox, error) {
	return one[Outbox](ctx, s, "store.row", `SELECT count(*) AS waiting,
		coalesce((SELECT error FROM notifications WHERE hook = $1 AND attempts > 0 ORDER BY id LIMIT 1), '') AS error
		FROM notifications WHERE hook = $1`, hook)
}

// DeleteNotification removes a message that was sent or given up.
func (s *Store) DeleteNotification(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM notifications WHERE id = $1", id)
}
