package inbox

import (
	"context"
	"errors"

	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// An item is one element of a batch, and what became of it.
type item struct {
	raw    string
	event  event
	fault  error // why it becomes a dead letter
	repeat bool  // its event_id has had its effect
}

func (it *item) live() bool { return it.fault == nil && !it.repeat }

// handle gives a batch its effect, once: what cannot join the transaction comes first and is safe to repeat.
// refusals counts the batch's failures that its items may be to blame for. also runs in the transaction.
func (s *Service) handle(ctx context.Context, in store.Inbox, batch redisops.Batch, refusals *int, also func(context.Context) error) error {
	mark := "batch " + batch.ID
	if seen, err := s.Store.Seen(ctx, in.ID, []string{mark}); err != nil || seen[mark] {
		return err
	}
	items := make([]*item, len(batch.Items))
	for i, raw := range batch.Items {
		if items[i] = (&item{raw: raw}); len(raw) > MaxItemBytes {
			items[i].fault = problem.New(problem.TooLarge, "The item is larger than 64 KB.")
		} else if in.Hook == "" {
			items[i].event, items[i].fault = parseEvent(raw)
		}
	}
	var err error
	if in.Hook != "" {
		err = s.post(ctx, in, batch, items, refusals)
	} else {
		err = s.refresh(ctx, items, refusals)
	}
	if err != nil {
		return err
	}
	return s.Store.Tx(ctx, func(ctx context.Context) error {
		if err := s.Store.Lock(ctx, "batches of "+in.ID); err != nil {
			return err
		}
		if seen, err := s.Store.Seen(ctx, in.ID, []string{mark}); err != nil || seen[mark] {
			return err
		}
		marks, err := s.act(ctx, in, items)
		if err != nil {
			return err
		}
		letters, err := s.deadLetters(ctx, in, batch, items)
		if err != nil {
			return err
		}
		if s.Taken != nil {
			store.AfterCommit(ctx, func(context.Context) { s.Taken(len(items), len(letters)) })
		}
		return errors.Join(s.Store.AddDeadLetters(ctx, letters), s.Store.MarkSeen(ctx, in.ID, append(marks, mark)), also(ctx))
	})
}

// deadLetters notes in each the lottery that it names, so that erasing the lottery's entrants finds it.
func (s *Service) deadLetters(ctx context.Context, in store.Inbox, batch redisops.Batch, items []*item) ([]store.DeadLetter, error) {
	var letters []store.DeadLetter
	for _, it := range items {
		if it.fault == nil {
			continue
		}
		named, err := s.Store.Lottery(ctx, it.event.Lottery)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return nil, err
		}
		letters = append(letters, store.DeadLetter{
			ID: store.NewID(), InboxID: in.ID, Subject: named.ID, List: batch.List,
			Reason: store.Text(it.fault.Error()), CreatedAt: store.Now(), Item: append([]byte{}, it.raw...),
		})
	}
	return letters, nil
}
