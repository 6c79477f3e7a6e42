package inject

import (
	"os"

	"github.com/gocudacore/cuda/internal/driver"
)

type pool struct {
	*tracked
	inner driver.Pool
}

func (p *pool) Alloc(s driver.Stream, bytes int) (driver.Ptr, error) {
	return p.allocate("Pool.Alloc", "pool memory", func() (driver.Ptr, error) { return p.inner.Alloc(innerStream(s), bytes) })
}

func (p *pool) Free(s driver.Stream, ptr driver.Ptr, bytes int) error {
	return p.free("Pool.Free", "pool memory", func() error { return p.inner.Free(innerStream(s), ptr, bytes) })
}

func (p *pool) Reserved() (now, peak int, err error) {
	if err := p.fault("Pool.Reserved", false); err != nil {
		return 0, 0, err
	}
	return p.inner.Reserved()
}

func (p *pool) Trim(keep int) error {
	return p.do("Pool.Trim", func() error { return p.inner.Trim(keep) })
}

func (p *pool) SetAccess(ordinal int, allowed bool) error {
	return p.do("Pool.SetAccess", func() error { return p.inner.SetAccess(ordinal, allowed) })
}

func (p *pool) Export() (*os.File, error) { return ask(p.tracked, "Pool.Export", p.inner.Export) }

func (p *pool) Describe(ptr driver.Ptr) (driver.Descriptor, error) {
	return ask(p.tracked, "Pool.Describe", func() (driver.Descriptor, error) { return p.inner.Describe(ptr) })
}

func (p *pool) Destroy() error { return p.destroy("Pool.Destroy", p.inner.Destroy) }

const importedMemory = "imported memory"

func importFrom(t *tracked, name string, importer driver.Importer, d driver.Descriptor) (p driver.Ptr, bytes int, err error) {
	p, err = t.allocate(name, importedMemory, func() (p driver.Ptr, err error) {
		p, bytes, err = importer.Import(d)
		return p, err
	})
	return p, bytes, err
}

type importedPool struct {
	*tracked
	inner driver.ImportedPool
}

func (p *importedPool) Import(d driver.Descriptor) (driver.Ptr, int, error) {
	return importFrom(p.tracked, "ImportedPool.Import", p.inner, d)
}

func (p *importedPool) Unimport(ptr driver.Ptr) error {
	return p.free("ImportedPool.Unimport", importedMemory, func() error { return p.inner.Unimport(ptr) })
}

func (p *importedPool) Destroy() error { return p.destroy("ImportedPool.Destroy", p.inner.Destroy) }

type fences struct {
	*tracked
	inner driver.Fences
}

func (f *fences) Signal(s driver.Stream, slot int, value uint32) error {
	return f.do("Fences.Signal", func() error { return f.inner.Signal(innerStream(s), slot, value) })
}

func (f *fences) Await(s driver.Stream, slot int, value uint32) error {
	return f.do("Fences.Await", func() error { return f.inner.Await(innerStream(s), slot, value) })
}

func (f *fences) Unmap() error { return f.destroy("Fences.Unmap", f.inner.Unmap) }

type region struct {
	*tracked
	inner driver.Region
}

func (r *region) Base() driver.Ptr {
	r.note("Region.Base")
	return r.inner.Base()
}

func (r *region) Commit(bytes int) error {
	if err := r.fault("Region.Commit", true); err != nil {
		return err
	}
	return r.inner.Commit(bytes)
}

func (r *region) Release() error { return r.destroy("Region.Release", r.inner.Release) }
