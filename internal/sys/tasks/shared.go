package tasks

import (
	"sync"
	"sync/atomic"
)

// A Shared task is done once for all who ask before it starts.
type Shared struct {
	mu      sync.Mutex
	started atomic.Uint64
}

// Do returns after a run that started after the call: of task, or of another caller's.
func (t *Shared) Do(task func()) {
	before := t.started.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.started.CompareAndSwap(before, before+1) {
		task()
	}
}
