//go:build linux && cgo

package gpu

import (
	_ "embed" // for watch.ptx
	"slices"

	"github.com/gocudacore/cuda/internal/driver"
)

//go:embed watch.ptx
var watchPTX []byte

// watchJob is the argument of gocuda_watch.
type watchJob struct {
	after  uint64
	ranges [16]watchRange
}

// A watchRange is a Guard if unit is 0, and otherwise Tracked.
type watchRange struct {
	start, result    driver.Ptr
	bytes            int
	pattern          uint64
	unit, recordData uint32
}

var _ driver.Watcher = (*stream)(nil)

// CanWatch implements driver.Watcher.
func (s *stream) CanWatch() bool { return s.c.watcher.err == nil }

// BorrowPinned implements driver.Watcher.
func (s *stream) BorrowPinned(bytes int) (driver.Ptr, func(), error) {
	// For more, the kernel's accesses over the bus take longer than a download.
	const most = 32 << 10
	if bytes > most {
		return 0, nil, nil
	}
	return s.c.staging.Borrow()
}

// BeforeKernel implements driver.Watcher.
func (s *stream) BeforeKernel(w *driver.Watch) error { return s.watch(w, 0) }

// AfterKernel implements driver.Watcher.
func (s *stream) AfterKernel(w *driver.Watch) error { return s.watch(w, 1) }

func (s *stream) watch(w *driver.Watch, after uint64) error {
	job := &watchJob{after: after}
	ranges := make([]watchRange, 0, len(job.ranges))
	for _, t := range w.Tracked {
		ranges = append(ranges, watchRange{start: t.Start, result: t.Records, bytes: t.Bytes, unit: uint32(t.Unit), recordData: uint32(driver.RecordData(t.Unit))})
	}
	for _, g := range w.Guards {
		ranges = append(ranges, watchRange{start: g.Start, result: g.Verdict, bytes: g.Bytes, pattern: g.Pattern})
	}
	for some := range slices.Chunk(ranges, len(job.ranges)) {
		copy(job.ranges[:], some)
		longest := 0
		for _, r := range some {
			longest = max(longest, r.bytes)
		}
		// A block takes a record at a time, or as much of a guard. This many blocks fill the GPU.
		blocks := min(longest/driver.RecordData(1)+1, 4*s.c.properties.Multiprocessors)
		launch := driver.Launch{
			Function: s.c.watcher.function,
			Grid:     [3]uint32{uint32(blocks), uint32(len(some)), 1},
			Block:    [3]uint32{driver.RecordBytes / 8, 1, 1},
			Args:     bytesOf(job),
		}
		// The core limits the threads in its own calls of Launch. This is not one of those.
		s.watching.Lock()
		err := s.Launch(&launch)
		if s.watching.Unlock(); err != nil {
			return err
		}
	}
	return nil
}
