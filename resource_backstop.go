package cuda

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// backstop closes r if handle is collected first. The collector cannot see device memory, so this is no
// substitute for Close.
func backstop[T any](handle *T, r *resource) runtime.Cleanup {
	return runtime.AddCleanup(handle, abandon, r)
}

// A tether is a backstop that is used again, for buffers: adding and stopping a cleanup would cost more than all
// the rest of Alloc and Close. Only its Buffer points to it, so the two are collected together.
type tether struct{ held *atomic.Pointer[resource] }

var tethers = sync.Pool{New: func() any {
	t := &tether{held: new(atomic.Pointer[resource])}
	runtime.AddCleanup(t, func(held *atomic.Pointer[resource]) {
		if r := held.Load(); r != nil {
			abandon(r)
		}
	}, t.held)
	return t
}}

// tie gives b, which owns its memory, its backstop.
func (b *Buffer) tie() {
	b.tether = tethers.Get().(*tether)
	b.tether.held.Store(b.life)
}

func (b *Buffer) untie() {
	if t := b.tether; t != nil {
		b.tether = nil
		t.held.Store(nil)
		tethers.Put(t)
	}
}

// abandoned queues what the collector found, because a cleanup must not wait for the driver.
type abandoned struct {
	mu      sync.Mutex
	queue   []*resource
	working tasks.Counter
	// buffers describes the first maxRemembered Buffers that it found.
	buffers []string
}

const maxRemembered = 100

// CollectedBuffers describes, as [Device.LiveBuffers] does, the first 100 buffers that became unreachable without
// a Close, and that the collector has therefore closed.
func (d *Device) CollectedBuffers() []string {
	if d == nil {
		return nil
	}
	d.abandoned.mu.Lock()
	defer d.abandoned.mu.Unlock()
	return slices.Clone(d.abandoned.buffers)
}

func (a *abandoned) remember(memory *allocation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.buffers) < maxRemembered {
		a.buffers = append(a.buffers, memory.String())
	}
}

func abandon(r *resource) {
	if r.uses.Closed() {
		return
	}
	a := &r.dev.abandoned
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.queue = append(a.queue, r); len(a.queue) == 1 {
		a.working.Add(1)
		go a.work()
	}
}

// work leaves each resource in the queue while it closes it, so that no second worker starts.
func (a *abandoned) work() {
	defer a.working.Add(-1)
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.queue) > 0 {
		r := a.queue[0]
		a.mu.Unlock()
		if memory, ok := r.owner.(*allocation); !ok || memory.collect() {
			r.dev.report("closing an unreachable "+r.kind, r.close())
		}
		a.mu.Lock()
		a.queue[0], a.queue = nil, a.queue[1:]
	}
}
