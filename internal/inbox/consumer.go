package inbox

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"steward/internal/loop"
	"steward/internal/message"
	"steward/internal/notify"
	"steward/internal/redisops"
	"steward/internal/store"
)

// The lease keeps one consumer to an inbox, for order and to save work. Nothing is lost or doubled without it.
func leaseName(in store.Inbox) string { return "inbox " + in.ID }

const (
	lookAgain = 500 * time.Millisecond // for inboxes that were made or changed
	idleWait  = 5 * time.Second
	fullPoll  = 200 * time.Millisecond // where Redis refuses to wait, as when it is full
)

// Consume takes from every enabled inbox that this process can serve, until ctx ends.
func (s *Service) Consume(ctx context.Context, worker string) {
	type running struct {
		inbox   store.Inbox
		stop    context.CancelFunc
		stopped chan struct{}
	}
	consumers := map[string]running{}
	var all sync.WaitGroup
	defer all.Wait()
	loop.Every(ctx, lookAgain, "list the inboxes", func(ctx context.Context) error {
		inboxes, err := s.db.Inboxes(ctx)
		if err != nil {
			return err
		}
		wanted := map[string]store.Inbox{}
		for _, in := range inboxes {
			_, missingHook := s.Hooks.Find(in.Hook)
			in.Trouble = ""
			if in.Enabled && s.runs.Targets.CheckBinding(in.Binding) == nil && (in.Hook == "" || missingHook == nil) {
				wanted[in.ID] = in
			}
		}
		for id, c := range consumers {
			if !reflect.DeepEqual(c.inbox, wanted[id]) {
				c.stop()
				<-c.stopped
				delete(consumers, id)
			}
		}
		for id, in := range wanted {
			if _, has := consumers[id]; !has {
				ctx, stop := context.WithCancel(ctx)
				c := running{in, stop, make(chan struct{})}
				consumers[id] = c
				all.Go(func() {
					defer close(c.stopped)
					s.lead(ctx, in, worker)
				})
			}
		}
		return nil
	})
}

// lead consumes an inbox whenever this worker holds its lease.
func (s *Service) lead(ctx context.Context, in store.Inbox, worker string) {
	hold := func(ctx context.Context, length time.Duration) bool {
		held, err := s.db.Lease(ctx, leaseName(in), worker, length)
		return held && err == nil
	}
	defer hold(context.WithoutCancel(ctx), 0)
	for ; ctx.Err() == nil; _ = loop.Sleep(ctx, s.runs.Lease/10) {
		if !hold(ctx, s.runs.Lease) {
			continue
		}
		term, resign := context.WithCancel(ctx)
		var renewing sync.WaitGroup
		renewing.Go(func() {
			defer resign()
			for loop.Sleep(term, s.runs.Lease/4) == nil && hold(term, s.runs.Lease) {
				continue
			}
		})
		(&consumer{Service: s, inbox: in, size: newBatchSize(in), served: map[string]time.Time{}}).run(term)
		renewing.Wait()
	}
}

// A consumer claims a batch, commits its effect, and releases it with the next claim.
type consumer struct {
	*Service
	inbox    store.Inbox
	done     string           // the id of the batch to release
	failures int              // in a row, of any kind
	refusals int              // of the batch in hand, for which its items may be to blame
	reported *message.Message // the trouble that its page shows; nil until this consumer has set it
	size     batchSize
	served   map[string]time.Time // when each list last gave a batch, or was found empty

	wake    chan struct{}
	watches []chan struct{} // one for each list: asks its watcher to wait for an item
}

func (c *consumer) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := redisops.Explain(c.step(ctx))
		if ctx.Err() != nil {
			break
		}
		c.report(ctx, err)
		if err != nil {
			c.failures++
			_ = loop.Sleep(ctx, max(loop.Backoff(c.failures, 10*time.Second), notify.RetryAfter(err)))
		} else {
			c.failures = 0
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if client, err := c.runs.Targets.Client(ctx, c.inbox.Binding); err == nil && c.done != "" {
		_, _ = client.Claim(ctx, listsOf(c.inbox), c.done, "", 0) // otherwise the next consumer finds it done
	}
}

func (c *consumer) step(ctx context.Context) error {
	client, err := c.runs.Targets.Client(ctx, c.inbox.Binding)
	if err != nil {
		return err
	}
	lists := c.inOrder(time.Now())
	batch, err := client.Claim(context.WithoutCancel(ctx), lists, c.done, store.NewID(), c.size.now)
	if err != nil {
		return fmt.Errorf("take a batch from the lists: %w", err)
	}
	c.done = ""
	c.noteServed(lists.Keys, batch.List)
	if batch.ID == "" {
		c.report(ctx, nil)
		c.idle(ctx, client)
		return nil
	}
	if c.inbox.Hook != "" && len(batch.Items) > c.size.now {
		return c.letGo(ctx, client, c.inbox, batch)
	}
	start := time.Now()
	err = c.handle(ctx, c.inbox, batch, &c.refusals, func(tx store.Tx, _ outcome) error {
		return c.db.CountItems(tx, c.inbox.ID, batch.List, len(batch.Items))
	})
	if c.size.observe(len(batch.Items), time.Since(start), c.Hooks.PostTimeout(), err) {
		return c.letGo(ctx, client, c.inbox, batch)
	}
	if err == nil {
		c.done, c.refusals = batch.ID, 0
	}
	return err
}

// inOrder returns the lists by urgency, except that the one that has gone longest unserved comes first once that is too long.
func (c *consumer) inOrder(now time.Time) redisops.Lists {
	lists := listsOf(c.inbox)
	starved := slices.MinFunc(lists.Keys, func(a, b string) int { return c.served[a].Compare(c.served[b]) })
	since, known := c.served[starved]
	if wait := c.inbox.LongestWait.Duration; wait > 0 && known && now.Sub(since) > wait {
		lists.Keys = append([]string{starved}, slices.DeleteFunc(slices.Clone(lists.Keys), func(list string) bool { return list == starved })...)
	}
	return lists
}

// noteServed notes that a batch came from one list, and so that those asked before it were empty.
func (c *consumer) noteServed(asked []string, from string) {
	now, reached := time.Now(), false
	for _, list := range asked {
		if _, known := c.served[list]; !reached || !known {
			c.served[list] = now
		}
		reached = reached || list == from
	}
}

// idle returns as soon as any list has an item. Redis can wait on only one list without taking from it, so each has a watcher.
func (c *consumer) idle(ctx context.Context, client *redisops.Client) {
	if c.wake == nil {
		c.wake = make(chan struct{}, 1)
		for _, list := range c.inbox.Lists {
			asked := make(chan struct{}, 1)
			c.watches = append(c.watches, asked)
			go c.watch(ctx, client, list, asked) // it outlasts ctx by one idleWait at most, and changes nothing
		}
	}
	for _, asked := range c.watches {
		signal(asked)
	}
	select {
	case <-c.wake:
	case <-ctx.Done():
	}
}

func (c *consumer) watch(ctx context.Context, client *redisops.Client, list string, asked chan struct{}) {
	for {
		select {
		case <-asked:
		case <-ctx.Done():
			return
		}
		if _, err := client.AwaitItem(ctx, list, idleWait); err != nil {
			_ = loop.Sleep(ctx, fullPoll)
		}
		signal(c.wake)
	}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// report shows on the inbox's page why it is stuck, or that it no longer is.
func (c *consumer) report(ctx context.Context, err error) {
	trouble := message.Sentence(err)
	if c.reported != nil && trouble == *c.reported {
		return
	}
	if err != nil {
		slog.Warn("an inbox is stuck", "inbox", c.inbox.Name, "error", err)
	}
	if c.db.SetTrouble(ctx, c.inbox.ID, trouble) == nil {
		c.reported = &trouble
	}
}
