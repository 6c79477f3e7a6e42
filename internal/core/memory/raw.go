package memory

import (
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A rawBlock is memory from Pool.Allocate.
type rawBlock struct {
	core.Allocation
	pool        *Pool
	deallocated bool
}

// rawBlocks finds a rawBlock by its core.Address.
var rawBlocks sync.Map

// AllocateRaw is cuda.Pool.Allocate.
func AllocateRaw(w *core.Work, h *core.Handle[*Pool], bytes int) (driver.Ptr, error) {
	source, err := HoldPool(w, h)
	if err = multierr.Append(w.RefuseCapture("a raw allocation"), err); err != nil || bytes == 0 {
		return 0, err
	}
	if bytes < 0 {
		return 0, errclass.Invalid("cannot allocate %d bytes", bytes)
	}
	p := source.Pool
	ptr, err := p.take(w.Queue, bytes)
	if err != nil {
		return 0, err
	}
	b := &rawBlock{pool: p, Allocation: core.Allocation{Ptr: ptr, Bytes: bytes}}
	b.Expose()
	if fresh, inside := core.Obtaining.Current(); inside {
		b.Uses.Retain()
		*fresh = append(*fresh, &b.Resource)
	}
	if err := p.Dev.Register(&b.Resource, "raw allocation", b); err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.raw[ptr] = b
	rawBlocks.Store(p.Dev.Address(ptr), b)
	return ptr, nil
}

// DeallocateRaw is cuda.Pool.Deallocate, whose errors carry name.
func DeallocateRaw(s *core.Stream, name string, h *core.Handle[*Pool], ptr driver.Ptr, bytes int) error {
	var b *rawBlock
	err := s.Do(name, func(w *core.Work) error {
		p, err := h.Get()
		if err == nil {
			b, err = p.claim(w, ptr, bytes)
		}
		return err
	})
	if b != nil {
		err = multierr.Append(err, errclass.InCall(name, b.Close()))
	}
	return err
}

// claim makes the work's stream a user of the block, which the caller then closes. It is nil if there is nothing to free.
func (p *Pool) claim(w *core.Work, ptr driver.Ptr, bytes int) (*rawBlock, error) {
	if err := w.RefuseCapture("freeing a raw allocation"); err != nil || ptr == 0 && bytes == 0 {
		return nil, err
	}
	if err := w.Queue.Dev.CheckOrderable(p.Dev); err != nil {
		return nil, err
	}
	p.mu.Lock()
	b := p.raw[ptr]
	if b != nil && b.Bytes == bytes {
		delete(p.raw, ptr)
	}
	p.mu.Unlock()
	switch {
	case b == nil:
		return nil, errclass.Invalid("%#x is not from this pool's Allocate, or was deallocated already", ptr)
	case b.Bytes != bytes:
		return nil, errclass.Invalid("%#x was allocated with %d bytes, not %d", ptr, b.Bytes, bytes)
	case w.Hold(&b.Resource) != nil:
		return nil, nil // The Device is closing, and frees it.
	}
	b.deallocated = true
	return b, w.Prepare()
}

// holdRawBlock returns nil if p lies in no block of d's GPU.
func holdRawBlock(d *core.Device, p driver.Ptr) (*rawBlock, error) {
	l, err := d.Ctx.Locate(p)
	found, _ := rawBlocks.Load(d.Address(l.Base))
	if b, ok := found.(*rawBlock); ok && err == nil {
		return b, b.Acquire()
	}
	return nil, err
}

func (b *rawBlock) ReleaseResource() (err error) {
	rawBlocks.CompareAndDelete(b.Dev.Address(b.Ptr), b)
	if !b.deallocated { // so any stream may be using it
		for _, q := range b.Dev.Queues() {
			err = multierr.Append(err, b.UsedOn(q))
		}
	}
	return multierr.Combine(err, b.pool.account(-b.Bytes), b.pool.giveBack(&b.Allocation))
}
