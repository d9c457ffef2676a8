package loop

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// A Relay is a group of readers that pass what they have read to one goroutine, and go on reading while it is taken in.
type Relay struct {
	*errgroup.Group
	passed chan func()
	taken  chan struct{}
}

// NewRelay returns a relay of at most so many readers at once, and a context that ends when one fails.
// The caller must call Wait.
func NewRelay(ctx context.Context, readers int) (*Relay, context.Context) {
	const ahead = 16
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	r := &Relay{group, make(chan func(), ahead), make(chan struct{})}
	go func() {
		defer close(r.taken)
		for take := range r.passed {
			take()
		}
	}()
	return r, ctx
}

// Pass has take called after everything that was passed before it.
func (r *Relay) Pass(take func()) { r.passed <- take }

// Wait waits for the readers and for all that they passed, and returns the first error.
func (r *Relay) Wait() error {
	err := r.Group.Wait()
	close(r.passed)
	<-r.taken
	return err
}
