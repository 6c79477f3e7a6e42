package cuda

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
	"github.com/gocudacore/cuda/internal/sys/tasks"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A Pool is a [MemoryResource] that keeps freed memory for reuse, apart from the Device's other memory.
type Pool struct {
	state   *poolState
	cleanup runtime.Cleanup
}

// PoolOptions configure a Pool. nil is the same as the zero value.
type PoolOptions struct {
	// Kind is DeviceMemory, PinnedMemory or ManagedMemory. The host may use the last two as soon as it gets them.
	Kind MemoryKind
	// Shareable lets a [Peer] lend the pool's buffers. A process that is lent one can reach the whole pool.
	// Managed memory cannot be shared.
	Shareable bool
	// MaxBytes is the most that may be in use at once. 0 is no limit.
	MaxBytes int
}

// PoolStats describe a Pool's memory.
type PoolStats struct {
	// BytesInUse was asked for and is not yet closed or deallocated. PeakBytesInUse is the most that it has been.
	BytesInUse, PeakBytesInUse int
	// BytesReserved is what the pool has taken from the system, in use or not. PeakBytesReserved is the most
	// that it has been.
	BytesReserved, PeakBytesReserved int
}

// A poolState is held by each of its allocations.
type poolState struct {
	resource
	options PoolOptions
	pool    driver.Pool
	shared  *ipc.Pool // nil unless shareable
	// alive guards pool, for a trim that comes after Close.
	alive usecount.Count

	accounts    sync.Mutex
	inUse, peak int
	raw         map[driver.Ptr]*rawBlock
	spares      []*spare // oldest first
	// leaving counts the allocations that wait for other processes to unmap them.
	leaving tasks.Counter
}

// NewPool makes an empty pool.
func (d *Device) NewPool(opts *PoolOptions) (p *Pool, err error) {
	err = d.call("NewPool", func() error {
		state := &poolState{raw: map[driver.Ptr]*rawBlock{}}
		if opts != nil {
			state.options = *opts
		}
		if err := state.create(d); err != nil {
			return err
		}
		p = &Pool{state: state}
		p.cleanup = runtime.AddCleanup(p, func(state *poolState) {
			go func() { state.dev.report("closing an unreachable Pool", state.shut()) }()
		}, state)
		return nil
	})
	return p, err
}

func (p *poolState) create(d *Device) (err error) {
	o := p.options
	pooler, ok := d.ctx.(driver.Pooler)
	switch {
	case o.Kind < DeviceMemory || o.Kind > ManagedMemory:
		return invalid("a pool cannot hold %v; want DeviceMemory, PinnedMemory or ManagedMemory", o.Kind)
	case o.MaxBytes < 0:
		return invalid("MaxBytes is %d; want a number of bytes, or 0 for no limit", o.MaxBytes)
	case o.Kind == ManagedMemory && o.Shareable:
		return unsupported("processes cannot share managed memory; use DeviceMemory or PinnedMemory")
	case !ok || o.Kind == ManagedMemory && !d.properties.ManagedMemory:
		return unsupported("%s has no pools of %v", d.Name(), o.Kind)
	}
	config := driver.PoolConfig{Kind: driver.MemoryKind(o.Kind), Shareable: o.Shareable, MaxBytes: o.MaxBytes}
	if _, err := rand.Read(config.ID[:]); err != nil {
		return err
	}
	if p.pool, err = pooler.NewPool(config); err != nil {
		return err
	}
	if o.Shareable {
		p.shared = &ipc.Pool{Pool: wire.Pool{ID: config.ID, Kind: config.Kind, Device: d.wireName()}, Export: p.pool.Export}
	}
	return d.register(&p.resource, "Pool", p)
}

// Kind says what memory the pool holds.
func (p *Pool) Kind() MemoryKind {
	if p == nil || p.state == nil {
		return DeviceMemory
	}
	return p.state.options.Kind
}

// Stats returns the pool's figures.
func (p *Pool) Stats() (stats PoolStats, err error) {
	err = p.call("Pool.Stats", func(p *poolState) (err error) {
		stats.BytesReserved, stats.PeakBytesReserved, err = p.pool.Reserved()
		p.accounts.Lock()
		defer p.accounts.Unlock()
		stats.BytesInUse, stats.PeakBytesInUse = p.inUse, p.peak
		return err
	})
	return stats, err
}

// Trim gives unused memory back to the system, while at least keep bytes stay reserved. Memory counts as unused
// once the work on it was waited for. A GPU's driver may keep the memory of a Shareable pool.
func (p *Pool) Trim(keep int) error {
	return p.call("Pool.Trim", func(p *poolState) error {
		if keep < 0 {
			return invalid("cannot keep %d bytes", keep)
		}
		return p.trim(keep)
	})
}

// SetAccess lets the kernels of another GPU use the pool's buffers, present and future, or stops them.
func (p *Pool) SetAccess(user *Device, allowed bool) error {
	return p.call("Pool.SetAccess", func(p *poolState) error {
		same, err := user.checkPeer(p.dev)
		switch {
		case err != nil || same && allowed:
			return err
		case same:
			return invalid("a pool's own device always has access")
		}
		return p.pool.SetAccess(user.properties.Ordinal, allowed)
	})
}

// Close refuses new allocations. The pool goes when its last buffer is freed.
func (p *Pool) Close() error {
	if p == nil || p.state == nil {
		return failed("Pool.Close", errZero("Pool"))
	}
	p.cleanup.Stop()
	defer runtime.KeepAlive(p)
	return failed("Pool.Close", p.state.shut())
}

func (p *poolState) shut() error { return multierr.Append(p.close(), p.dropSpares()) }

func (p *Pool) call(name string, f func(*poolState) error) error {
	if p == nil || p.state == nil {
		return failed(name, errZero("Pool"))
	}
	if err := p.state.acquire(); err != nil {
		return failed(name, err)
	}
	defer runtime.KeepAlive(p)
	defer p.state.release()
	return failed(name, f(p.state))
}

func (p *poolState) releaseResource() error {
	if _, last := p.alive.Close(); last {
		p.destroyWhenIdle()
	}
	return nil
}

func (p *poolState) destroyWhenIdle() {
	p.afterUsers(func() error {
		if p.shared != nil {
			p.shared.Drop()
		}
		return p.pool.Destroy()
	})
}

// account adds to the bytes in use, or takes from them.
func (p *poolState) account(bytes int) error {
	p.accounts.Lock()
	defer p.accounts.Unlock()
	if limit := p.options.MaxBytes; limit > 0 && bytes > limit-p.inUse {
		return limitError(fmt.Sprintf("the Pool's MaxBytes is %d, and %d are in use", limit, p.inUse))
	}
	p.inUse += bytes
	return nil
}

// take returns memory that holds the pool until giveBack. The caller holds the pool.
func (p *poolState) take(s *Stream, bytes int) (ptr driver.Ptr, err error) {
	if p.options.Kind != DeviceMemory {
		s = p.dev.private
	}
	if err := p.account(bytes); err != nil {
		return 0, err
	}
	if ptr, err = p.pool.Alloc(s.q.stream, bytes); err != nil {
		return 0, multierr.Append(err, p.account(-bytes))
	}
	p.uses.Retain()
	p.notePeak()
	return ptr, nil
}

func (p *poolState) notePeak() {
	p.accounts.Lock()
	defer p.accounts.Unlock()
	p.peak = max(p.peak, p.inUse)
}

// giveBack frees a after the work that uses it, and then retires it.
func (p *poolState) giveBack(a *allocation) error {
	free := func(a *allocation, s driver.Stream) error {
		defer p.release()
		return p.pool.Free(s, a.ptr, a.bytes)
	}
	if p.options.Kind == DeviceMemory {
		return a.freeInOrder(free)
	}
	a.freeWhenIdle(func(s *Stream) error { return free(a, s.q.stream) })
	return nil
}

// trim first lets the frees that run in the background arrive, but does not wait long for work or for a peer.
func (p *poolState) trim(keep int) error {
	const patience = 50 * time.Millisecond
	err := p.dropSpares()
	for _, pending := range []*tasks.Counter{&p.leaving, &p.dev.chores} {
		select {
		case <-pending.Zero():
		case <-time.After(patience):
		}
	}
	return multierr.Combine(err, p.dev.private.q.wait(context.Background()), p.pool.Trim(keep))
}

// trimPools includes closed pools, which one small buffer is enough to keep.
func (d *Device) trimPools() (err error) {
	for _, r := range d.registry.snapshot() {
		if p, ok := r.owner.(*poolState); ok && p.alive.Acquire() {
			err = multierr.Append(err, p.trim(0))
			if p.alive.Release() {
				p.destroyWhenIdle()
			}
		}
	}
	return err
}
