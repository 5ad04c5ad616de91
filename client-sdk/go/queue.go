package resmon

import (
	"context"
	"sync"
)

// A queue is a channel with no bound, for one reader: pushing must never wait on the other side.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{}
}

func newQueue[T any]() *queue[T] {
	return &queue[T]{ready: make(chan struct{}, 1)}
}

func (q *queue[T]) push(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *queue[T]) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items) == 0
}

// pop waits for an item, and reports false if ctx is done first.
func (q *queue[T]) pop(ctx context.Context) (item T, ok bool) {
	for q.empty() {
		select {
		case <-q.ready:
		case <-ctx.Done():
			return item, false
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	item, q.items[0] = q.items[0], item
	q.items = q.items[1:]
	return item, true
}
