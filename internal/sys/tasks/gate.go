package tasks

import (
	"sync"
	"time"
)

// If goroutines keep entering a Gate before the last one leaves, its tasks never run, so Yield waits for it to empty. One
// inside may be waiting for the caller, so Yield gives up after yieldTime, and does not wait again within yieldPause.
const (
	yieldTime  = 100 * time.Millisecond
	yieldPause = time.Second
)

// A Gate keeps tasks from running while anyone is inside it. Many may be inside at once.
type Gate struct {
	mu       sync.Mutex
	inside   int
	deferred []func()
	running  Counter
	// started is closed when the deferred tasks start. yielding is when the first Yield began to wait for that.
	started  chan struct{}
	yielding time.Time
}

// Enter waits for the tasks that are running, and holds later ones back until Leave.
func (g *Gate) Enter() {
	g.mu.Lock()
	g.inside++
	g.mu.Unlock()
	<-g.running.Zero()
}

// Yield waits briefly for the gate to empty, if tasks are deferred. Call it before Enter, unless already inside.
func (g *Gate) Yield() {
	g.mu.Lock()
	if len(g.deferred) > 0 && time.Since(g.yielding) > yieldPause {
		g.yielding = time.Now()
	}
	started, left := g.started, time.Until(g.yielding.Add(yieldTime))
	g.mu.Unlock()
	if left > 0 {
		select {
		case <-started:
		case <-time.After(left):
		}
	}
}

// Leave undoes Enter. The last to leave starts the tasks that were held back, on another goroutine.
func (g *Gate) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; g.inside > 0 || len(g.deferred) == 0 {
		return
	}
	deferred := g.deferred
	close(g.started)
	g.deferred, g.started, g.yielding = nil, nil, time.Time{}
	g.running.Add(1)
	go g.run(deferred...)
}

// Outside runs task now or, if anyone is inside, returns and leaves it for later.
func (g *Gate) Outside(task func()) {
	g.mu.Lock()
	if g.inside > 0 {
		if g.deferred = append(g.deferred, task); g.started == nil {
			g.started = make(chan struct{})
		}
		g.mu.Unlock()
		return
	}
	g.running.Add(1)
	g.mu.Unlock()
	g.run(task)
}

// TryOutside runs task now, unless anyone is inside.
func (g *Gate) TryOutside(task func()) bool {
	g.mu.Lock()
	empty := g.inside == 0
	if empty {
		g.running.Add(1)
	}
	g.mu.Unlock()
	if empty {
		g.run(task)
	}
	return empty
}

func (g *Gate) run(tasks ...func()) {
	defer g.running.Add(-1)
	for _, task := range tasks {
		task()
	}
}
