package inject

import (
	"context"
	"os"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object"
)

// Wrap takes over one opening of a context. The result has the same optional interfaces, and is the same for each
// opening, as Devices compare their contexts.
func (b *Backend) Wrap(inner driver.Context) driver.Context {
	b.count("context", 1)
	return b.wrapperOf(inner)
}

func (b *Backend) wrapperOf(inner driver.Context) driver.Context {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contexts[inner] == nil {
		c := &device{&tracked{b: b}, inner.(commonContext)}
		b.contexts[inner] = c
		if hardware, ok := inner.(hardwareContext); ok {
			b.contexts[inner] = &gpuDevice{c, hardware, hardware}
		}
	}
	return b.contexts[inner]
}

// A commonContext is what every back end's has.
type commonContext interface {
	driver.Context
	driver.Pooler
	driver.Fencer
	driver.Reserver
}

type device struct {
	*tracked
	inner commonContext
}

func (d *device) Properties() driver.Properties {
	d.note("Context.Properties")
	return d.inner.Properties()
}

func (d *device) Attribute(id int) (int, error) {
	return ask(d.tracked, "Context.Attribute", func() (int, error) { return d.inner.Attribute(id) })
}

func (d *device) MemoryInfo() (free, total int, err error) {
	if err := d.fault("Context.MemoryInfo", false); err != nil {
		return 0, 0, err
	}
	return d.inner.MemoryInfo()
}

func (d *device) Limits() (driver.Limits, error) {
	return ask(d.tracked, "Context.Limits", d.inner.Limits)
}

func (d *device) NewStream(priority int) (driver.Stream, error) {
	return create(d.tracked, "Context.NewStream", func() (driver.Stream, error) { return d.inner.NewStream(priority) }, d.b.stream)
}

func (d *device) BorrowStream(handle uintptr) (driver.Stream, error) {
	return create(d.tracked, "Context.BorrowStream", func() (driver.Stream, error) { return d.inner.BorrowStream(handle) }, d.b.stream)
}

func (d *device) NewEvent(timing bool) (driver.Event, error) {
	return create(d.tracked, "Context.NewEvent", func() (driver.Event, error) { return d.inner.NewEvent(timing) }, d.b.event)
}

func (d *device) AllocHost(kind driver.MemoryKind, bytes int) (driver.Ptr, error) {
	return d.allocate("Context.AllocHost", "host memory", func() (driver.Ptr, error) { return d.inner.AllocHost(kind, bytes) })
}

func (d *device) FreeHost(kind driver.MemoryKind, p driver.Ptr, bytes int) error {
	return d.free("Context.FreeHost", "host memory", func() error { return d.inner.FreeHost(kind, p, bytes) })
}

func (d *device) Locate(p driver.Ptr) (driver.Location, error) {
	return ask(d.tracked, "Context.Locate", func() (driver.Location, error) { return d.inner.Locate(p) })
}

func (d *device) Trim(ctx context.Context) error {
	return d.do("Context.Trim", func() error { return d.inner.Trim(ctx) })
}

func (d *device) Compile(ctx context.Context, req object.Request) (driver.Module, error) {
	return create(d.tracked, "Context.Compile", func() (driver.Module, error) { return d.inner.Compile(ctx, req) }, d.b.module)
}

func (d *device) Load(code *object.Code) (driver.Module, error) {
	return create(d.tracked, "Context.Load", func() (driver.Module, error) { return d.inner.Load(code) }, d.b.module)
}

func (d *device) Instantiate(g *driver.Graph) (driver.Executable, error) {
	return create(d.tracked, "Context.Instantiate", func() (driver.Executable, error) { return d.inner.Instantiate(innerGraph(g)) },
		func(e driver.Executable) driver.Executable { return &executable{d.b.track("executable"), e} })
}

func (d *device) GraphMemory() (driver.MemoryUse, error) {
	return ask(d.tracked, "Context.GraphMemory", d.inner.GraphMemory)
}

func (d *device) Bind(f func() error) error {
	return d.do("Context.Bind", func() error { return d.inner.Bind(f) })
}

// Err gives only fatal errors, and those are not injected.
func (d *device) Err() error {
	d.note("Context.Err")
	return d.inner.Err()
}

func (d *device) Release() error { return d.free("Context.Release", "context", d.inner.Release) }

func (d *device) NewPool(config driver.PoolConfig) (driver.Pool, error) {
	return create(d.tracked, "Pooler.NewPool", func() (driver.Pool, error) { return d.inner.NewPool(config) },
		func(p driver.Pool) driver.Pool { return &pool{d.b.track("pool"), p} })
}

func (d *device) ImportPool(file *os.File, config driver.PoolConfig) (driver.ImportedPool, error) {
	return create(d.tracked, "Pooler.ImportPool", func() (driver.ImportedPool, error) { return d.inner.ImportPool(file, config) },
		func(p driver.ImportedPool) driver.ImportedPool { return &importedPool{d.b.track("imported pool"), p} })
}

func (d *device) MapFences(file *os.File, bytes int) (driver.Fences, error) {
	return create(d.tracked, "Fencer.MapFences", func() (driver.Fences, error) { return d.inner.MapFences(file, bytes) },
		func(f driver.Fences) driver.Fences { return &fences{d.b.track("fences"), f} })
}

func (d *device) Reserve(bytes int) (driver.Region, error) {
	return create(d.tracked, "Reserver.Reserve", func() (driver.Region, error) { return d.inner.Reserve(bytes) },
		func(r driver.Region) driver.Region { return &region{d.b.track("region"), r} })
}
