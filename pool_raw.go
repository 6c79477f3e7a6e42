package cuda

import (
	"runtime"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

// Allocate returns raw memory for use in s's order. Nothing tracks its use: [Stream.AllocFrom] is the safe way.
// It is for building a MemoryResource on a Pool. What is not deallocated is freed with the Device.
func (p *Pool) Allocate(s *Stream, bytes int) (Ptr, error) {
	w, err := s.begin("Pool.Allocate")
	if err != nil {
		return 0, err
	}
	defer runtime.KeepAlive(p)
	ptr, err := w.allocateRaw(p, bytes)
	return Ptr(ptr), w.end(err)
}

func (w *work) allocateRaw(pool *Pool, bytes int) (driver.Ptr, error) {
	if err := multierr.Append(w.refuseCapture("a raw allocation"), w.holdPool(pool)); err != nil || bytes == 0 {
		return 0, err
	}
	if bytes < 0 {
		return 0, invalid("cannot allocate %d bytes", bytes)
	}
	p := pool.state
	ptr, err := p.take(w.stream, bytes)
	if err != nil {
		return 0, err
	}
	b := &rawBlock{pool: p, allocation: allocation{ptr: ptr, bytes: bytes}}
	if fresh, inside := freshBlocks.Current(); inside {
		b.uses.Retain()
		*fresh = append(*fresh, b)
	}
	if err := p.dev.register(&b.resource, "raw allocation", b); err != nil {
		return 0, err
	}
	p.accounts.Lock()
	defer p.accounts.Unlock()
	p.raw[ptr] = b
	rawBlocks.Store(rawKey{p.dev.space, ptr}, b)
	return ptr, nil
}

// Deallocate frees what Allocate returned, after s's work so far. It works on a closed Pool too.
func (p *Pool) Deallocate(s *Stream, ptr Ptr, bytes int) error {
	if p == nil || p.state == nil {
		return failed("Pool.Deallocate", errZero("Pool"))
	}
	w, err := s.begin("Pool.Deallocate")
	if err != nil {
		return err
	}
	b, err := w.claimRaw(p.state, driver.Ptr(ptr), bytes)
	if err = w.end(err); b != nil {
		err = multierr.Append(err, failed("Pool.Deallocate", b.close()))
	}
	return err
}

// claimRaw returns nil if there is nothing to free.
func (w *work) claimRaw(p *poolState, ptr driver.Ptr, bytes int) (*rawBlock, error) {
	if err := w.refuseCapture("freeing a raw allocation"); err != nil || ptr == 0 && bytes == 0 {
		return nil, err
	}
	if err := w.q.canWaitFor(p.dev); err != nil {
		return nil, err
	}
	p.accounts.Lock()
	b := p.raw[ptr]
	if b != nil && b.bytes == bytes {
		delete(p.raw, ptr)
	}
	p.accounts.Unlock()
	switch {
	case b == nil:
		return nil, invalid("%#x is not from this pool's Allocate, or was deallocated already", ptr)
	case b.bytes != bytes:
		return nil, invalid("%#x was allocated with %d bytes, not %d", ptr, b.bytes, bytes)
	case !b.uses.Acquire():
		return nil, nil // The Device is closing, and frees it.
	}
	b.deallocated = true
	w.holds = append(w.holds, hold{resource: &b.resource})
	return b, w.prepare()
}

// A rawBlock is memory from Pool.Allocate.
type rawBlock struct {
	allocation
	pool        *poolState
	deallocated bool
}

// freshBlocks holds those that a MemoryResource's Allocate takes, so that their Device's Close cannot free them unseen
// before it returns.
var freshBlocks thread.Scope[*[]*rawBlock]

// rawBlocks finds a rawBlock by its address.
var rawBlocks sync.Map

type rawKey struct {
	space *space
	base  driver.Ptr
}

// holdRawBlock returns nil if p lies in none.
func (d *Device) holdRawBlock(p driver.Ptr) (*rawBlock, error) {
	l, err := d.ctx.Locate(p)
	if err != nil {
		return nil, err
	}
	found, _ := rawBlocks.Load(rawKey{d.space, l.Base})
	b, ok := found.(*rawBlock)
	if ok && !b.uses.Acquire() {
		return nil, b.closedError()
	}
	return b, nil
}

func (b *rawBlock) releaseResource() (err error) {
	rawBlocks.CompareAndDelete(rawKey{b.dev.space, b.ptr}, b)
	if !b.deallocated { // so any stream may be using it
		for _, q := range b.dev.registry.liveQueues() {
			err = multierr.Append(err, b.usedOn(q))
		}
	}
	return multierr.Combine(err, b.pool.account(-b.bytes), b.pool.giveBack(&b.allocation))
}
