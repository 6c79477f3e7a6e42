//go:build linux && cgo

package gpu

import "sync"

// idle holds driver objects for reuse, by class. The zero value is empty.
type idle[T any] struct {
	mu      sync.Mutex
	byClass map[int][]T
}

func (l *idle[T]) take(class int) (item T, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.byClass[class]
	if len(items) == 0 {
		return item, false
	}
	l.byClass[class] = items[:len(items)-1]
	return items[len(items)-1], true
}

// put refuses an item when its class holds limit already.
func (l *idle[T]) put(class int, item T, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byClass[class]) >= limit {
		return false
	}
	if l.byClass == nil {
		l.byClass = map[int][]T{}
	}
	l.byClass[class] = append(l.byClass[class], item)
	return true
}

func (l *idle[T]) drain() map[int][]T {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.byClass
	l.byClass = nil
	return all
}
