package inject

import "github.com/gocudacore/cuda/internal/driver"

// A hardwareContext is what only a GPU's has.
type hardwareContext interface {
	driver.Handles
	driver.Migrator
	driver.MultiGPU
	driver.TensorMapper
	driver.Texturer
	driver.ClusterCounter
	driver.Splitter
	driver.Gated
}

type gpuDevice struct {
	*device
	hardware hardwareContext
	// Gated makes no call of the driver itself.
	driver.Gated
}

func (d *gpuDevice) Import(descriptor driver.Descriptor) (driver.Ptr, int, error) {
	return importFrom(d.tracked, "Handles.Import", d.hardware, descriptor)
}

func (d *gpuDevice) Unimport(p driver.Ptr) error {
	return d.free("Handles.Unimport", importedMemory, func() error { return d.hardware.Unimport(p) })
}

func (d *gpuDevice) AllocExportable(bytes int) (driver.Ptr, error) {
	return d.allocate("Handles.AllocExportable", "exportable memory", func() (driver.Ptr, error) { return d.hardware.AllocExportable(bytes) })
}

func (d *gpuDevice) FreeExportable(p driver.Ptr) error {
	return d.free("Handles.FreeExportable", "exportable memory", func() error { return d.hardware.FreeExportable(p) })
}

func (d *gpuDevice) DescribeMemory(p driver.Ptr) (driver.Descriptor, error) {
	return ask(d.tracked, "Handles.DescribeMemory", func() (driver.Descriptor, error) { return d.hardware.DescribeMemory(p) })
}

func (d *gpuDevice) NewSharedEvent() (e driver.Event, descriptor driver.Descriptor, err error) {
	e, err = create(d.tracked, "Handles.NewSharedEvent", func() (e driver.Event, err error) {
		e, descriptor, err = d.hardware.NewSharedEvent()
		return e, err
	}, d.b.event)
	return e, descriptor, err
}

func (d *gpuDevice) ImportEvent(descriptor driver.Descriptor) (driver.Event, error) {
	return create(d.tracked, "Handles.ImportEvent", func() (driver.Event, error) { return d.hardware.ImportEvent(descriptor) }, d.b.event)
}

func (d *gpuDevice) Advise(p driver.Ptr, bytes int, advice driver.Advice, place int) error {
	return d.do("Migrator.Advise", func() error { return d.hardware.Advise(p, bytes, advice, place) })
}

func (d *gpuDevice) Placement(p driver.Ptr, bytes int) (driver.Placement, error) {
	return ask(d.tracked, "Migrator.Placement", func() (driver.Placement, error) { return d.hardware.Placement(p, bytes) })
}

func (d *gpuDevice) Prefetch(s driver.Stream, p driver.Ptr, bytes, place int) error {
	return d.do("Migrator.Prefetch", func() error { return d.hardware.Prefetch(innerStream(s), p, bytes, place) })
}

func (d *gpuDevice) CanAccess(ordinal int) (bool, error) {
	return ask(d.tracked, "MultiGPU.CanAccess", func() (bool, error) { return d.hardware.CanAccess(ordinal) })
}

func (d *gpuDevice) EnableAccess(ordinal int) error {
	return d.do("MultiGPU.EnableAccess", func() error { return d.hardware.EnableAccess(ordinal) })
}

func (d *gpuDevice) Sibling(ordinal int) (driver.Context, error) {
	return create(d.tracked, "MultiGPU.Sibling", func() (driver.Context, error) { return d.hardware.Sibling(ordinal) }, d.b.wrapperOf)
}

func (d *gpuDevice) CopyAcross(s driver.Stream, dst, src driver.Ptr, bytes int) error {
	return d.do("MultiGPU.CopyAcross", func() error { return d.hardware.CopyAcross(innerStream(s), dst, src, bytes) })
}

func (d *gpuDevice) EncodeTensorMap(t *driver.TiledTensor) ([driver.TensorMapBytes]byte, error) {
	return ask(d.tracked, "TensorMapper.EncodeTensorMap", func() ([driver.TensorMapBytes]byte, error) { return d.hardware.EncodeTensorMap(t) })
}

func (d *gpuDevice) ResidentClusters(l *driver.Launch) (int, error) {
	return ask(d.tracked, "ClusterCounter.ResidentClusters", func() (int, error) { return d.hardware.ResidentClusters(innerLaunch(l)) })
}

func (d *gpuDevice) LargestCluster(l *driver.Launch) (int, error) {
	return ask(d.tracked, "ClusterCounter.LargestCluster", func() (int, error) { return d.hardware.LargestCluster(innerLaunch(l)) })
}

func (d *gpuDevice) Split(counts []int) ([]driver.Context, error) {
	return create(d.tracked, "Splitter.Split", func() ([]driver.Context, error) { return d.hardware.Split(counts) },
		func(shares []driver.Context) []driver.Context {
			for i, share := range shares {
				shares[i] = d.b.Wrap(share)
			}
			return shares
		})
}

func (d *gpuDevice) NewArray(shape driver.ArrayShape) (driver.Array, error) {
	return create(d.tracked, "Texturer.NewArray", func() (driver.Array, error) { return d.hardware.NewArray(shape) },
		func(a driver.Array) driver.Array { return &array{d.b.track("texture array"), a} })
}

func (d *gpuDevice) NewTexture(source driver.TextureSource, s driver.Sampling) (driver.Binding, error) {
	if source.Array != nil {
		source.Array = source.Array.(*array).inner
	}
	return create(d.tracked, "Texturer.NewTexture", func() (driver.Binding, error) { return d.hardware.NewTexture(source, s) }, d.b.binding)
}

func (d *gpuDevice) NewSurface(a driver.Array, level int) (driver.Binding, error) {
	return create(d.tracked, "Texturer.NewSurface", func() (driver.Binding, error) { return d.hardware.NewSurface(a.(*array).inner, level) }, d.b.binding)
}

type array struct {
	*tracked
	inner driver.Array
}

func (a *array) Copy(on driver.Stream, level int, dense driver.Ptr, toArray bool) error {
	return a.do("Array.Copy", func() error { return a.inner.Copy(innerStream(on), level, dense, toArray) })
}

func (a *array) Destroy() error { return a.destroy("Array.Destroy", a.inner.Destroy) }

type binding struct {
	*tracked
	inner driver.Binding
}

func (b *Backend) binding(inner driver.Binding) driver.Binding {
	return &binding{b.track("texture or surface"), inner}
}

func (b *binding) Handle() uint64 {
	b.note("Binding.Handle")
	return b.inner.Handle()
}

func (b *binding) Destroy() error { return b.destroy("Binding.Destroy", b.inner.Destroy) }
