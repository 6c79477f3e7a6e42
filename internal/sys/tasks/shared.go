package tasks

import (
	"sync"
	"sync/atomic"
)

// A Shared lets concurrent callers share one run of a task. The zero value is ready.
type Shared struct {
	mu      sync.Mutex
	started atomic.Uint64
}

// Do runs task, unless another caller's run started after this call did. Then it only waits for that run.
func (t *Shared) Do(task func()) {
	before := t.started.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.started.CompareAndSwap(before, before+1) {
		task()
	}
}
