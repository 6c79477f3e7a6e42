package cuda

import (
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A space is what the Devices that can use each other's memory share: those of one GPU, or one CPU device.
type space struct {
	races *race.Detector
	// finished follows the closed streams whose work is done. Waiting for one of those waits for nothing, so a
	// call that would have waited for it follows this instead.
	finished *race.Timeline
	// captures keeps captures apart from the closing of libraries' state: destroying a cuBLAS or cuSOLVER handle
	// waits for the whole context, which breaks every capture on it.
	captures tasks.Gate
	// frees counts released allocations, so that a caller short of memory can tell whether to try again.
	frees atomic.Int64
	// collecting and trimming are shared, as thousands of goroutines may run out of memory together.
	collecting, trimming tasks.Shared
	// devices has each Device as a key, from its opening until all that it made is released.
	devices sync.Map
}

// enterDevices holds the Devices that are open, until leave.
func (s *space) enterDevices() (devices []*Device, leave func()) {
	for key := range s.devices.Range {
		if d := key.(*Device); d.enter() == nil {
			devices = append(devices, d)
		}
	}
	return devices, func() {
		for _, d := range devices {
			d.leave()
		}
	}
}

func newSpace() *space {
	races := race.NewDetector()
	return &space{races: races, finished: races.NewTimeline("closed streams")}
}

var gpuSpaces sync.Map // by ordinal

func spaceOfGPU(ordinal int) *space {
	s, _ := gpuSpaces.LoadOrStore(ordinal, newSpace())
	return s.(*space)
}
