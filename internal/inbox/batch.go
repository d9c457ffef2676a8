package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"steward/internal/keyname"
	"steward/internal/notify"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/store"
)

// An item is one element of a batch, and what became of it.
type item struct {
	raw     string
	event   event
	subject string // the lottery that it names
	fault   error  // why it becomes a dead letter
	repeat  bool   // its event_id has had its effect
}

func (it *item) live() bool { return it.fault == nil && !it.repeat }

// handle gives a batch its effect, once: what cannot join the transaction comes first and is safe to repeat.
// failures is how often the batch has failed as a whole. also runs in the transaction.
func (s *Service) handle(ctx context.Context, in store.Inbox, batch redisops.Batch, failures int, also func(context.Context) error) error {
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
		err = s.post(ctx, in, batch, items, failures)
	} else {
		err = s.refresh(ctx, items, failures)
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
		var letters []store.DeadLetter
		for _, it := range items {
			if it.fault != nil {
				letters = append(letters, store.DeadLetter{
					ID: store.NewID(), InboxID: in.ID, Subject: it.subject, List: batch.List,
					Reason: store.Text(it.fault.Error()), CreatedAt: store.Now(), Item: append([]byte{}, it.raw...),
				})
			}
		}
		if s.Taken != nil {
			store.AfterCommit(ctx, func(context.Context) { s.Taken(len(items), len(letters)) })
		}
		return errors.Join(s.Store.AddDeadLetters(ctx, letters), s.Store.MarkSeen(ctx, in.ID, append(marks, mark)), also(ctx))
	})
}

// hookTries is how often a batch is tried whole, over about half a minute, before its items are blamed.
const hookTries = 7

// Delivery is what an inbox posts to its hook.
type Delivery struct {
	Inbox string         `json:"inbox"`
	List  string         `json:"list"`
	Items []keyname.Name `json:"items"`
}

// post sends a batch to the inbox's hook. While the hook is down or turns everything away, the batch waits.
// If it keeps refusing this batch, the batch is halved until the items that it refuses stand alone.
func (s *Service) post(ctx context.Context, in store.Inbox, batch redisops.Batch, items []*item, failures int) error {
	delivery := Delivery{Inbox: in.Name, List: batch.List}
	var sent []*item
	for _, it := range items {
		if it.live() {
			delivery.Items, sent = append(delivery.Items, keyname.Name(it.raw)), append(sent, it)
		}
	}
	if len(sent) == 0 {
		return nil
	}
	body, err := json.Marshal(delivery)
	if err != nil {
		return err
	}
	err = s.Hooks.Post(ctx, in.Hook, batch.ID, body)
	refusal, refused := errors.AsType[notify.Refusal](err)
	switch status := refusal.Status; {
	case !refused:
		return err
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
	case status != http.StatusInternalServerError || failures < hookTries:
		return err
	}
	if len(sent) == 1 {
		sent[0].fault = refusal
		return nil
	}
	for i, half := range [][]*item{sent[:len(sent)/2], sent[len(sent)/2:]} {
		if err := s.post(ctx, in, redisops.Batch{ID: batch.ID + "-" + strconv.Itoa(i), List: batch.List}, half, failures); err != nil {
			return err
		}
	}
	return nil
}
