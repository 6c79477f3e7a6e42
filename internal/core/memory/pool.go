package memory

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/ipc"
	"github.com/gocudacore/cuda/internal/ipc/wire"
	"github.com/gocudacore/cuda/internal/sys/tasks"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A Pool is the state behind a cuda.Pool. Each of its allocations holds it.
type Pool struct {
	core.Resource
	Config driver.PoolConfig
	Driver driver.Pool
	shared *ipc.Pool // nil unless shareable
	// alive guards Driver, for a trim that comes after Close.
	alive usecount.Count

	mu          sync.Mutex
	inUse, peak int
	// paced is what the pool has given to AddPoolBytes.
	paced  int
	raw    map[driver.Ptr]*rawBlock
	mapped []*mappedBlock // oldest first
	// unmapping counts the blocks that wait for other processes to unmap them.
	unmapping tasks.Counter
}

// TypeName implements core.State.
func (*Pool) TypeName() string { return "Pool" }

// NewPool gives config its ID, and makes the pool.
func NewPool(d *core.Device, config driver.PoolConfig) (_ *Pool, err error) {
	pooler, ok := d.Ctx.(driver.Pooler)
	switch kind := config.Kind; {
	case kind < driver.Device || kind > driver.Managed:
		return nil, errclass.Invalid("a pool cannot hold %v; want DeviceMemory, PinnedMemory or ManagedMemory", kind)
	case config.MaxBytes < 0:
		return nil, errclass.Invalid("MaxBytes is %d; want a number of bytes, or 0 for no limit", config.MaxBytes)
	case kind == driver.Managed && config.Shareable:
		return nil, errclass.Unsupported("processes cannot share managed memory; use DeviceMemory or PinnedMemory")
	case !ok || kind == driver.Managed && !d.Properties.ManagedMemory:
		return nil, errclass.Unsupported("%s has no pools of %v", d.Properties.Name, kind)
	}
	if _, err := rand.Read(config.ID[:]); err != nil {
		return nil, err
	}
	p := &Pool{Config: config, raw: map[driver.Ptr]*rawBlock{}}
	if p.Driver, err = core.MakeRoomFor(context.Background(), d, func() (driver.Pool, error) { return pooler.NewPool(config) }); err != nil {
		return nil, err
	}
	if config.Shareable {
		p.shared = &ipc.Pool{Pool: wire.Pool{ID: config.ID, Kind: config.Kind, Device: WireName(d)}, Export: p.Driver.Export}
	}
	return p, d.Register(&p.Resource, "Pool", p)
}

// WireName identifies the device to another process, whose GPUs may be numbered differently.
func WireName(d *core.Device) string {
	if d.IsCPU() {
		return "cpu"
	}
	return d.Properties.UUID
}

// CheckShareable refuses a pool that is not.
func (p *Pool) CheckShareable() error {
	if p.shared == nil {
		return errclass.Invalid("the Pool is not shareable; make it with PoolOptions.Shareable")
	}
	return nil
}

// Use returns the pool's figures.
func (p *Pool) Use() (use driver.MemoryUse, err error) {
	use.BytesReserved, use.PeakBytesReserved, err = p.Driver.Reserved()
	p.mu.Lock()
	defer p.mu.Unlock()
	use.BytesInUse, use.PeakBytesInUse = p.inUse, p.peak
	return use, err
}

// SetAccess lets another GPU use the pool, or stops it.
func (p *Pool) SetAccess(user *core.Device, allowed bool) error {
	switch same, err := user.CheckPeer(p.Dev); {
	case err != nil || same && allowed:
		return err
	case same:
		return errclass.Invalid("a pool's own device always has access")
	}
	return p.Driver.SetAccess(user.Properties.Ordinal, allowed)
}

// ReleaseResource implements core.Releaser.
func (p *Pool) ReleaseResource() error {
	if _, last := p.alive.Close(); last {
		return p.AfterUsers(p.destroy)
	}
	return nil
}

func (p *Pool) destroy() error {
	if p.shared != nil {
		p.shared.Drop()
	}
	return p.Driver.Destroy()
}

// account adds to the bytes in use, or takes from them.
func (p *Pool) account(bytes int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := p.Config.MaxBytes; limit > 0 && bytes > limit-p.inUse {
		return core.LimitError(fmt.Sprintf("the Pool's MaxBytes is %d, and %d are in use", limit, p.inUse))
	}
	p.inUse += bytes
	return nil
}

// minReserved is what a GPU's pool takes from the system for its first allocation.
const minReserved = 32 << 20

// notePeak also has an open pool count towards a collection with its peak, all of which it may keep in its cache.
func (p *Pool) notePeak() {
	p.mu.Lock()
	before := p.paced
	if p.peak = max(p.peak, p.inUse); !p.Uses.Closed() {
		p.paced = max(p.peak, minReserved)
	}
	added := p.paced - before
	p.mu.Unlock()
	if added > 0 {
		p.Dev.AddPoolBytes(added)
	}
}

// take returns memory that holds the pool until giveBack. The caller holds the pool.
func (p *Pool) take(q *core.Queue, bytes int) (ptr driver.Ptr, err error) {
	if p.Config.Kind != driver.Device {
		q = p.Dev.Private.State
	}
	if err := p.account(bytes); err != nil {
		return 0, err
	}
	if ptr, err = p.Driver.Alloc(q.Driver, bytes); err != nil {
		return 0, multierr.Append(err, p.account(-bytes))
	}
	p.Uses.Retain()
	p.notePeak()
	return ptr, nil
}

// giveBack frees a after the work that uses it, and then retires it.
func (p *Pool) giveBack(a *core.Allocation) error {
	free := func(a *core.Allocation, s driver.Stream) error {
		defer p.Release()
		return p.Driver.Free(s, a.Ptr, a.Bytes)
	}
	if p.Config.Kind == driver.Device {
		return a.FreeInOrder(free)
	}
	return a.AfterUsers(func() error { return free(a, a.Dev.Private.State.Driver) })
}

// Trim first lets the frees that run in the background arrive, but does not wait long for work or for a peer.
func (p *Pool) Trim(keep int) error {
	const longestWait = 50 * time.Millisecond
	if keep < 0 {
		return errclass.Invalid("cannot keep %d bytes", keep)
	}
	err := p.dropMapped()
	for _, pending := range []*tasks.Counter{&p.unmapping, &p.Dev.PendingReleases} {
		select {
		case <-pending.Zero():
		case <-time.After(longestWait):
		}
	}
	return multierr.Combine(err, p.Dev.Private.State.Wait(context.Background()), p.Driver.Trim(keep))
}

// TrimAll implements core.Trimmer. It works on a closed pool too, which one small buffer is enough to keep.
func (p *Pool) TrimAll() error {
	if !p.alive.Acquire() {
		return nil
	}
	err := p.Trim(0)
	if p.alive.Release() {
		err = multierr.Append(err, p.AfterUsers(p.destroy))
	}
	return err
}

// HoldPool holds a pool for the work, and returns the Source of one Buffer from it.
func HoldPool(w *core.Work, h *core.Handle[*Pool]) (*Pooled, error) {
	defer runtime.KeepAlive(h)
	p, err := h.Get()
	if err != nil {
		return nil, err
	}
	if !p.Dev.SharesMemory(w.Queue.Dev) {
		return nil, errclass.Invalid("the Pool is on another device than the stream")
	}
	return &Pooled{Pool: p}, w.Hold(&p.Resource)
}

// Pooled is the Source of one Buffer from a Pool.
type Pooled struct {
	Pool  *Pool
	loans Loans
}

// Kind implements core.Source.
func (m *Pooled) Kind() driver.MemoryKind { return m.Pool.Config.Kind }

// Limit implements core.PooledSource.
func (m *Pooled) Limit() int { return m.Pool.Config.MaxBytes }

// Empty implements core.PooledSource. An empty buffer of a shareable pool can be lent like any other.
func (m *Pooled) Empty() core.Owner {
	if m.Pool.shared == nil {
		return nil
	}
	return m
}

// Allocate implements core.Source.
func (m *Pooled) Allocate(s *core.Stream, a *core.Allocation) (ptr driver.Ptr, ordered bool, err error) {
	if ptr, m.loans.block, err = m.Pool.takeMapped(a.Bytes); ptr == 0 && err == nil {
		ptr, err = m.Pool.take(s.State, a.Bytes)
	}
	return ptr, a.Kind == driver.Device, err
}

// Free implements core.Owner.
func (m *Pooled) Free(a *core.Allocation) error {
	p, block := m.Pool, m.loans.end()
	if a.Bytes == 0 {
		return a.Retire()
	}
	err := p.account(-a.Bytes)
	if block == nil {
		return multierr.Append(err, p.giveBack(a))
	}
	return multierr.Append(err, a.AfterUsers(func() error {
		return p.keepMapped(&mappedBlock{Allocation: core.Allocation{Ptr: a.Ptr, Bytes: a.Bytes}, pool: p, block: block})
	}))
}
