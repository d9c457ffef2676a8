package inbox

import (
	"context"

	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// An item is one element of a batch, and what became of it.
type item struct {
	raw       string
	eventType *EventType
	event     Event  // nil in a hook's inbox, or if the type is unknown
	mark      string // of its event_id, if it has one
	fault     error  // why it becomes a dead letter
	repeat    bool   // its event_id has had its effect
}

func (it *item) live() bool { return it.fault == nil && !it.repeat }

// newItem reads an element of an inbox's list.
func (s *Service) newItem(in store.Inbox, raw string) *item {
	it := &item{raw: raw}
	if len(raw) > MaxItemBytes {
		it.fault = problem.New(problem.TooLarge, "inbox.item_too_large")
		return it
	}
	if in.Hook != "" {
		return it
	}
	it.eventType, it.event, it.fault = s.parse(raw)
	if it.fault == nil && it.event.head().ID != "" {
		it.mark = it.event.head().mark()
	}
	return it
}

func batchMark(batch redisops.Batch) string { return "batch " + batch.ID }

// handled reports whether a batch has had its effect.
func (s *Service) handled(ctx context.Context, in store.Inbox, batch redisops.Batch) (bool, error) {
	seen, err := s.db.Seen(ctx, in.ID, []string{batchMark(batch)})
	return len(seen) > 0, err
}

// inTurn runs write in a transaction, after any other that gives the inbox's items their effect.
func (s *Service) inTurn(ctx context.Context, in store.Inbox, write func(store.Tx) error) error {
	return s.db.Tx(ctx, func(tx store.Tx) error {
		if err := s.db.Lock(tx, "batches of "+in.ID); err != nil {
			return err
		}
		return write(tx)
	})
}

// An outcome counts the items of a batch that had no effect.
type outcome struct {
	dead     int
	repeated int // their event_ids had had their effect
}

// handle gives a batch its effect, once. Posting and planning come first, are safe to repeat, and hold no lock.
// refusals counts the hook's failures that the items may be to blame for. also runs in the transaction, and is told the outcome.
func (s *Service) handle(ctx context.Context, in store.Inbox, batch redisops.Batch, refusals *int, also func(store.Tx, outcome) error) error {
	if done, err := s.handled(ctx, in, batch); err != nil || done {
		return err
	}
	items := make([]*item, len(batch.Items))
	for i, raw := range batch.Items {
		items[i] = s.newItem(in, raw)
	}
	if in.Hook != "" {
		if err := s.post(ctx, in, batch, items, refusals); err != nil {
			return err
		}
	}
	effects, err := s.plan(ctx, in, items)
	if err != nil {
		return err
	}
	return s.inTurn(ctx, in, func(tx store.Tx) error {
		if done, err := s.handled(tx, in, batch); err != nil || done {
			return err
		}
		if err := s.apply(tx, effects); err != nil {
			return err
		}
		dead, err := s.bury(tx, in, batch, items)
		if err != nil {
			return err
		}
		if err := s.db.MarkSeen(tx, in.ID, []string{batchMark(batch)}); err != nil {
			return err
		}
		tx.AfterCommit(func(context.Context) { s.Taken(len(items), dead) })
		o := outcome{dead: dead}
		for _, it := range items {
			if it.repeat {
				o.repeated++
			}
		}
		return also(tx, o)
	})
}

// bury stores the faulty items as dead letters, and returns how many. One whose owner has been erased is kept without its bytes.
func (s *Service) bury(ctx context.Context, in store.Inbox, batch redisops.Batch, items []*item) (int, error) {
	var letters []store.DeadLetter
	owners := ownerCache{}
	for _, it := range items {
		if it.fault == nil {
			continue
		}
		owner, err := owners.of(ctx, it)
		if err != nil {
			return 0, err
		}
		letter := store.DeadLetter{
			ID: store.NewID(), InboxID: in.ID, Subject: owner.ID, List: batch.List,
			Reason: message.Of(it.fault), CreatedAt: store.Now(), Item: append([]byte{}, it.raw...),
		}
		if owner.Erased {
			letter.Item = []byte{}
			letter.Reason = message.Sentences(letter.Reason, "inbox.item_erased")
		}
		letters = append(letters, letter)
	}
	return len(letters), s.db.AddDeadLetters(ctx, letters)
}

// ownerCache has the owners that have been looked up, by the type of event and what it is about.
type ownerCache map[[2]string]Owner

func (c ownerCache) of(ctx context.Context, it *item) (Owner, error) {
	if it.event == nil || it.eventType.Owner == nil {
		return Owner{}, nil
	}
	key := [2]string{it.eventType.name, it.event.About()}
	if owner, known := c[key]; known {
		return owner, nil
	}
	owner, err := it.eventType.Owner(ctx, it.event.About())
	c[key] = owner
	return owner, err
}
