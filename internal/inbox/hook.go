package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"steward/internal/keyname"
	"steward/internal/notify"
	"steward/internal/redisops"
	"steward/internal/store"
)

const (
	// hookTries is how often a batch is tried whole, over about half a minute, before its items are suspected.
	hookTries = 7
	// patientTries is how often, over about ten minutes, before it is believed that every one of them is bad.
	patientTries = 60
)

// perhapsAboutAnItem are the answers that an item may be the cause of, if they last. Any other is about the hook, and the batch waits.
var perhapsAboutAnItem = []int{http.StatusConflict, http.StatusInternalServerError}

// Delivery is what an inbox posts to its hook.
type Delivery struct {
	Inbox string         `json:"inbox"`
	List  string         `json:"list"`
	Items []keyname.Name `json:"items"`
}

// post sends a batch to the inbox's hook, and marks the items that the hook will not take.
// A hook that takes none of several is more likely broken than they are, so they wait.
func (s *Service) post(ctx context.Context, in store.Inbox, batch redisops.Batch, items []*item, refusals *int) error {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !it.live() })
	if len(items) == 0 {
		return nil
	}
	err := s.postHalving(ctx, in, batch, items, refusals)
	if err == nil && len(items) > 1 && *refusals < patientTries && !slices.ContainsFunc(items, (*item).live) {
		*refusals++
		return items[0].fault
	}
	return err
}

// postHalving halves a batch that is refused until the items that are refused stand alone.
func (s *Service) postHalving(ctx context.Context, in store.Inbox, batch redisops.Batch, items []*item, refusals *int) error {
	delivery := Delivery{Inbox: in.Name, List: batch.List}
	for _, it := range items {
		delivery.Items = append(delivery.Items, keyname.Name(it.raw))
	}
	body, err := json.Marshal(delivery)
	if err != nil {
		return err
	}
	err = s.Hooks.Post(ctx, in.Hook, batch.ID, body)
	refusal, refused := errors.AsType[notify.Refusal](err)
	if !refused || !refusal.AboutTheBody() && !slices.Contains(perhapsAboutAnItem, refusal.Status) {
		return err
	}
	if *refusals < hookTries && !refusal.AboutTheBody() {
		*refusals++
		return err
	}
	if len(items) == 1 {
		items[0].fault = refusal
		return nil
	}
	for i, half := range [][]*item{items[:len(items)/2], items[len(items)/2:]} {
		if err := s.postHalving(ctx, in, redisops.Batch{ID: batch.ID + "-" + strconv.Itoa(i), List: batch.List}, half, refusals); err != nil {
			return err
		}
	}
	return nil
}

// A batchSize is how many items to post at once: the inbox's own number, or fewer while its hook cannot take that many in time.
type batchSize struct{ now, most int }

func newBatchSize(in store.Inbox) batchSize { return batchSize{in.Batch, in.Batch} }

// observe learns from a batch of so many items, and reports whether a smaller one should be tried at once.
func (b *batchSize) observe(items int, took, timeout time.Duration, err error) (smaller bool) {
	if errors.Is(err, notify.ErrTimeout) && items > 1 {
		b.now = items / 2
		return true
	}
	if err == nil && items == b.now && took < timeout/4 {
		b.now = min(2*b.now, b.most)
	}
	return false
}
