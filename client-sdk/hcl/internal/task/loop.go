// Package task runs many tasks one at a time. That makes evaluation deterministic and free of locks,
// and lets the program know exactly when it can do nothing but wait.
package task

import (
	"iter"
	"sync"
)

// A Loop runs tasks. Only Post may be called from another goroutine.
type Loop struct {
	ready     []func()
	spare     []*worker
	current   *worker
	tasks     int
	offloaded int
	working   sync.WaitGroup
	stopped   bool

	mu     sync.Mutex
	posted []func()
	signal chan struct{}
}

// A worker is a coroutine. It takes task after task, since growing a stack costs more than most tasks.
type worker struct {
	job    func()
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
}

func NewLoop() *Loop { return &Loop{signal: make(chan struct{}, 1)} }

// Go queues a task.
func (l *Loop) Go(job func()) {
	l.tasks++
	l.ready = append(l.ready, func() {
		w := l.takeWorker()
		w.job = job
		l.switchTo(w)
	})
}

func (l *Loop) takeWorker() *worker {
	if last := len(l.spare) - 1; last >= 0 {
		w := l.spare[last]
		l.spare = l.spare[:last]
		return w
	}
	w := new(worker)
	w.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		w.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			w.job()
			l.tasks--
			l.spare = append(l.spare, w)
		}
	})
	return w
}

func (l *Loop) switchTo(w *worker) {
	l.current = w
	w.resume()
	l.current = nil
}

// Park suspends the current task until the function that it hands to keep is called, once.
func (l *Loop) Park(keep func(wake func())) {
	w := l.current
	keep(func() { l.ready = append(l.ready, func() { l.switchTo(w) }) })
	w.yield(struct{}{})
}

// Offload suspends the current task while work runs beside the loop.
func (l *Loop) Offload(work func()) {
	l.offloaded++
	l.Park(func(wake func()) {
		l.working.Go(func() {
			work()
			l.Post(wake)
		})
	})
	l.offloaded--
}

// Post has the loop call a function between tasks.
func (l *Loop) Post(call func()) {
	l.mu.Lock()
	l.posted = append(l.posted, call)
	l.mu.Unlock()
	select {
	case l.signal <- struct{}{}:
	default:
	}
}

// Tasks counts those that have not finished.
func (l *Loop) Tasks() int { return l.tasks }

// Busy reports whether any task waits for offloaded work.
func (l *Loop) Busy() bool { return l.offloaded > 0 }

// Stop makes Run return, and abandons the tasks.
func (l *Loop) Stop() { l.stopped = true }

// Drain waits for the work that is still offloaded.
func (l *Loop) Drain() { l.working.Wait() }

// Run goes on until Stop. It calls quiet each time that no task can move, and then waits for a Post.
func (l *Loop) Run(quiet func()) {
	for !l.stopped {
		l.mu.Lock()
		turn := append(l.posted, l.ready...)
		l.posted, l.ready = nil, nil
		l.mu.Unlock()
		for _, next := range turn {
			if !l.stopped {
				next()
			}
		}
		if len(turn) > 0 {
			continue
		}
		if quiet(); !l.stopped && len(l.ready) == 0 {
			<-l.signal
		}
	}
}
