package task

// A Lazy is a result that the first task to ask computes, while any others wait.
type Lazy[T any] struct {
	begun, done bool
	value       T
	err         error
	waiting     []func()
}

func (z *Lazy[T]) Get(loop *Loop, compute func() (T, error)) (T, error) {
	switch {
	case z.done:
	case z.begun:
		loop.Park(func(wake func()) { z.waiting = append(z.waiting, wake) })
	default:
		z.begun = true
		z.value, z.err = compute()
		z.done = true
		for _, wake := range z.waiting {
			wake()
		}
		z.waiting = nil
	}
	return z.value, z.err
}

// A Memo has a Lazy for each key. The zero value is empty.
type Memo[K comparable, T any] struct{ results map[K]*Lazy[T] }

func (m *Memo[K, T]) Get(loop *Loop, key K, compute func() (T, error)) (T, error) {
	result := m.results[key]
	if result == nil {
		if m.results == nil {
			m.results = map[K]*Lazy[T]{}
		}
		result = new(Lazy[T])
		m.results[key] = result
	}
	return result.Get(loop, compute)
}
