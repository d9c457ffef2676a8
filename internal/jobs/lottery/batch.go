package lottery

import (
	"sync"

	"steward/internal/problem"
)

// A batcher gathers what arrives during one commit into the next.
type batcher[T any] struct {
	mu      sync.Mutex
	waiting map[string]*batch[T] // by lottery
	turn    sync.Mutex
}

type batch[T any] struct {
	items []T
	done  chan struct{}
	err   error
}

// add returns once the item's batch has been committed, which its first caller does.
func (b *batcher[T]) add(lottery string, item T, commit func([]T) error) error {
	b.mu.Lock()
	next, follower := b.waiting[lottery]
	if !follower {
		if b.waiting == nil {
			b.waiting = map[string]*batch[T]{}
		}
		next = &batch[T]{done: make(chan struct{})}
		b.waiting[lottery] = next
	}
	next.items = append(next.items, item)
	b.mu.Unlock()
	if follower {
		<-next.done
	} else {
		b.lead(lottery, next, commit)
	}
	if problem.Is(next.err, problem.TooLarge) && len(next.items) > 1 { // another may be what did not fit
		return commit([]T{item})
	}
	return next.err
}

// lead commits a batch once the one before it is done.
func (b *batcher[T]) lead(lottery string, next *batch[T], commit func([]T) error) {
	defer close(next.done)
	b.turn.Lock()
	defer b.turn.Unlock()
	b.mu.Lock()
	delete(b.waiting, lottery)
	b.mu.Unlock()
	next.err = commit(next.items)
}
