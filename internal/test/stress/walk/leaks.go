package walk

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gocudacore/cuda"
)

// eventually collects garbage until done, for a few seconds at most.
func eventually(done func() bool) bool {
	for deadline := time.Now().Add(15 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (s *site) isEmpty() bool { return s.dev.Stats() == cuda.Stats{} }

func (s *site) awaitEmpty() error {
	if !eventually(s.isEmpty) {
		return fmt.Errorf("a leak: Device %d still counts %+v, of which these are open: %q", s.index, s.dev.Stats(), s.dev.LiveBuffers())
	}
	return nil
}

// retiredSites are closed, and have memory that other Devices' graphs still hold.
type retiredSites struct {
	mu    sync.Mutex
	sites []*site
}

func (r *retiredSites) add(s *site) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sites = slices.DeleteFunc(append(r.sites, s), (*site).isEmpty)
}

func (r *retiredSites) awaitEmpty() error {
	for _, s := range r.sites {
		if err := s.awaitEmpty(); err != nil {
			return err
		}
	}
	r.sites = nil
	return nil
}

// remains are what the process holds when the walk has let go of everything.
type remains struct {
	goroutines, descriptors, deviceBytes, heapBytes int
	// allocatedBytes is the driver's own count of what Alloc took and has not freed.
	allocatedBytes int
	stacks         string
}

func (r remains) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d bytes allocated, %d KiB of device memory, %d KiB of Go heap",
		r.goroutines, r.descriptors, r.allocatedBytes, r.deviceBytes>>10, r.heapBytes>>10)
}

// measureRemains waits for the figures to stand still, as much is released in the background.
func (k *walk) measureRemains() (r remains, err error) {
	dev := k.sites[residentSite].Load().dev
	const steadyRounds = 5
	steady := 0
	eventually(func() bool {
		before := r
		if err = dev.Trim(); err == nil {
			time.Sleep(20 * time.Millisecond)
			r, err = readRemains(dev)
		}
		if steady++; r.goroutines != before.goroutines || r.descriptors != before.descriptors || r.deviceBytes != before.deviceBytes && !k.SharedGPU {
			steady = 0
		}
		return err != nil || steady == steadyRounds
	})
	if err == nil && !dev.IsCPU() {
		r.allocatedBytes, err = allocatedBytes(dev)
	}
	return r, err
}

func readRemains(dev *cuda.Device) (remains, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	r := remains{goroutines: runtime.NumGoroutine(), heapBytes: int(memory.HeapAlloc)}
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return r, err
	}
	var stacks strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil {
		return r, err
	}
	free, total, err := dev.MemoryInfo()
	r.descriptors, r.deviceBytes, r.stacks = len(descriptors), total-free, stacks.String()
	return r, err
}

// heapSlack allows for the runtime's own records of goroutines and threads, which it never frees.
const heapSlack = 4 << 20

// driverSlack allows for what a GPU's driver keeps for the most streams, graphs and managed buffers that it has had at once.
const driverSlack = 512 << 20

func (k *walk) deviceSlack() int {
	switch {
	case k.sites[residentSite].Load().dev.IsCPU():
		return 0
	case k.SharedGPU:
		return math.MaxInt
	}
	return driverSlack
}

func (r remains) within(before remains, deviceSlack int) error {
	switch {
	case r.allocatedBytes != 0:
		return fmt.Errorf("a leak of %d allocated bytes", r.allocatedBytes)
	case r.goroutines > before.goroutines:
		return fmt.Errorf("a leak of goroutines:\n%s", r.stacks)
	case r.descriptors > before.descriptors:
		return fmt.Errorf("a leak of %d descriptors", r.descriptors-before.descriptors)
	case r.deviceBytes-before.deviceBytes > deviceSlack:
		return fmt.Errorf("a leak of %d bytes of device memory", r.deviceBytes-before.deviceBytes)
	case r.heapBytes > before.heapBytes+heapSlack:
		return fmt.Errorf("a leak of %d bytes of Go heap", r.heapBytes-before.heapBytes)
	}
	return nil
}
