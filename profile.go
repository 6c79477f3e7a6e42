package cuda

import "github.com/gocudacore/cuda/internal/sys/nvtx"

// A Range is a named stretch of the host's time, which profilers such as Nsight show beside the work that was
// enqueued during it. It belongs to no goroutine: ranges may overlap, and end anywhere.
type Range struct {
	id      uint64
	started bool
}

// StartRange begins an NVTX range. With no profiler attached it does nothing, and allocates nothing.
func StartRange(name string) Range {
	if !nvtx.Attached() {
		return Range{}
	}
	return Range{nvtx.Start(name), true}
}

// End ends the range. Call it once.
func (r Range) End() {
	if r.started {
		nvtx.End(r.id)
	}
}

// Mark shows a named instant in a profiler. With none attached it does nothing.
func Mark(name string) {
	if nvtx.Attached() {
		nvtx.Mark(name)
	}
}
