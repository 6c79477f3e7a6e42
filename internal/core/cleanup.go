package core

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A cleanupSlot closes a resource when it becomes unreachable. Only one Handle, DeviceHandle or Buffer points to it,
// so the two are collected together.
//
// Slots are reused, because adding and stopping a runtime cleanup would cost more than all the rest of Alloc and Close.
type cleanupSlot struct {
	*slotContents
	// The runtime keeps cleanups and weak pointers in a list for each page of objects, so it is quicker with fewer to a page.
	_ [120]byte
}

type slotContents struct {
	resource atomic.Pointer[Resource]
	slot     weak.Pointer[cleanupSlot]
}

var (
	// allSlots has each *slotContents as a key, until its slot's cleanup has run.
	allSlots  sync.Map
	idleSlots = sync.Pool{New: func() any {
		s := &cleanupSlot{slotContents: new(slotContents)}
		s.slot = weak.Make(s)
		allSlots.Store(s.slotContents, nil)
		runtime.AddCleanup(s, (*slotContents).collected, s.slotContents)
		return s
	}}
)

func newCleanupSlot(r *Resource) *cleanupSlot {
	s := idleSlots.Get().(*cleanupSlot)
	s.resource.Store(r)
	return s
}

// recycle takes the slot from its holder, if that has one, and empties it for reuse.
func recycle(held **cleanupSlot) {
	if s := *held; s != nil {
		*held = nil
		s.resource.Store(nil)
		idleSlots.Put(s)
	}
}

func (c *slotContents) collected() {
	if r := c.resource.Load(); r != nil && !r.Uses.Closed() {
		r.Dev.unreachable.add(c)
	}
	allSlots.Delete(c)
}

// emptySlots is for a Device that has closed. Its logger may refer to the holders of its slots, and the slots would then
// keep both reachable.
func (d *Device) emptySlots() {
	for key := range allSlots.Range {
		c := key.(*slotContents)
		if r := c.resource.Load(); r != nil && r.Dev == d {
			c.resource.CompareAndSwap(r, nil)
		}
	}
}

// collecting keeps one caller's reading of the weak pointers out of another's collection, which would then count those
// slots as reachable.
var collecting tasks.Shared

// collect runs the collector, and waits for the unreachable objects of devices to be closed. One of devices that is
// unreachable itself has only begun to close.
func collect(devices []*Device) {
	collecting.Do(func() {
		runtime.GC()
		// Cleanups run at some later time, but weak pointers are cleared by now.
		for key := range allSlots.Range {
			if c := key.(*slotContents); c.slot.Value() == nil {
				c.collected()
			}
		}
	})
	workers := make([]*tasks.Counter, len(devices))
	for i, d := range devices {
		workers[i] = &d.unreachable.working
	}
	awaitBriefly(workers...)
}

// awaitBriefly waits for each counter to be zero, for reclaimWait in all.
func awaitBriefly(counters ...*tasks.Counter) {
	timeout, cancel := context.WithTimeout(context.Background(), reclaimWait)
	defer cancel()
	for _, c := range counters {
		select {
		case <-c.Zero():
		case <-timeout.Done():
		}
	}
}

// An unreachableQueue closes resources on a goroutine of its own, because a cleanup must not wait for the driver.
type unreachableQueue struct {
	mu      sync.Mutex
	queue   []*slotContents
	working tasks.Counter
	// buffers describes the first maxRemembered Buffers that it closed.
	buffers []string
}

const maxRemembered = 100

// CollectedBuffers describes the first buffers that were closed for being unreachable.
func (d *Device) CollectedBuffers() []string {
	d.unreachable.mu.Lock()
	defer d.unreachable.mu.Unlock()
	return slices.Clone(d.unreachable.buffers)
}

func (u *unreachableQueue) add(c *slotContents) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.queue = append(u.queue, c); len(u.queue) == 1 {
		u.working.Add(1)
		go closingDropped.Run(struct{}{}, u.work)
	}
}

// work leaves each resource in the queue while it closes it, so that add starts no second worker.
func (u *unreachableQueue) work() {
	defer u.working.Add(-1)
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(u.queue) > 0 {
		c := u.queue[0]
		u.mu.Unlock()
		if r := c.resource.Swap(nil); r != nil { // Both collect and the cleanup may have added it.
			u.close(r)
		}
		u.mu.Lock()
		u.queue[0], u.queue = nil, u.queue[1:]
	}
}

func (u *unreachableQueue) close(r *Resource) {
	if r.Uses.Closed() {
		return
	}
	if r == &r.Dev.self {
		r.Dev.closeDropped()
		return
	}
	if r.exposed() {
		r.logKept()
		return
	}
	if a, isMemory := r.owner.(*Allocation); isMemory && a.counted {
		u.mu.Lock()
		if len(u.buffers) < maxRemembered {
			u.buffers = append(u.buffers, a.String())
		}
		u.mu.Unlock()
		if r.Dev.Options.DetectRaces {
			r.Dev.logger().Warn("cuda: a Buffer was collected without Close", "buffer", a.String())
		}
	}
	_, err := r.closeForUser()
	r.Dev.Report("closing an unreachable "+r.Noun, err)
}
