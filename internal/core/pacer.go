package core

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A gauge is something that dropped objects hold and Go's collector cannot see. Each is summed over the process, and
// starts a collection when it has grown by half of what is thought to be live, as GOGC does for the heap.
//
// What is live is taken to be all that was open at the gauge's last collection, less what the collector has closed
// since. Close does not lower it, so a program that drops nothing sees a collection only at a new, much higher peak.
type gauge int

const (
	bufferBytes gauge = iota
	// hostBytes is the part of bufferBytes that is pinned or managed, which a large model on the GPU would otherwise hide.
	hostBytes
	// poolBytes is what open Pools may have cached.
	poolBytes
	deviceCount
	gauges
)

const (
	// The least growth that starts a collection.
	minGrowthBytes, minGrowthDevices = 256 << 20, 16
	// checkStep is how far a Device's bytes grow between two sums over the process.
	checkStep = 16 << 20
)

// meters are one Device's part of the gauges.
type meters struct {
	// checkAt is the amount up to which the Device has no need to ask the pacer. It is seldom written.
	checkAt    [gauges]atomic.Int64
	host, pool atomic.Int64
}

// A pacer starts the collections of one gauge.
type pacer struct {
	mu   sync.Mutex
	live int64
	// running is closed when the collection in progress ends, and is nil if there is none. Above limit, callers wait for it.
	running chan struct{}
	limit   int64
}

var (
	pacers [gauges]pacer
	// closingDropped marks the goroutines that close unreachable objects.
	closingDropped goroutine.Scope[struct{}]
)

func (d *Device) amount(g gauge) int64 {
	switch g {
	case bufferBytes:
		return d.BytesInUse.Load()
	case hostBytes:
		return d.meters.host.Load()
	case poolBytes:
		return d.meters.pool.Load()
	}
	return 1
}

// Pace follows the growth of a's bytes. It may wait for a collection, so the caller holds no lock.
func (a *Allocation) Pace() {
	d := a.Dev
	if d.isPastCheck(bufferBytes) {
		d.checkGrowth(bufferBytes)
	}
	if a.Kind != driver.Device && d.isPastCheck(hostBytes) {
		d.checkGrowth(hostBytes)
	}
}

// countHostBytes adds a's bytes to hostBytes, or with a sign of -1 takes them away.
func (a *Allocation) countHostBytes(sign int) {
	if a.Kind != driver.Device {
		a.Dev.meters.host.Add(int64(sign * a.Bytes))
	}
}

// AddPoolBytes counts memory that a Pool may cache, or stops counting it. Like Pace, adding may wait.
func (d *Device) AddPoolBytes(bytes int) {
	if d.meters.pool.Add(int64(bytes)); bytes > 0 && d.isPastCheck(poolBytes) {
		d.checkGrowth(poolBytes)
	} else if bytes < 0 && closingDropped.Inside() {
		d.noteDropped(poolBytes, int64(-bytes))
	}
}

func (d *Device) isPastCheck(g gauge) bool { return d.amount(g) > d.meters.checkAt[g].Load() }

func (d *Device) checkGrowth(g gauge) {
	d.meters.checkAt[g].Store(d.amount(g) + checkStep)
	if wait := g.check(); wait != nil {
		<-wait
	}
}

// sum leaves out the Devices that are closing.
func (g gauge) sum() (open int64) {
	for _, d := range allDevices() {
		if !d.registry.closing.Load() {
			open += d.amount(g)
		}
	}
	return open
}

// check starts a collection if one is due. It returns what to wait for, if the caller is outrunning the one in progress.
func (g gauge) check() (wait <-chan struct{}) {
	minGrowth, enabled := g.minGrowth()
	p := &pacers[g]
	p.mu.Lock()
	defer p.mu.Unlock()
	// A sum from before the lock could include what noteDropped has since taken from live.
	switch open, growth := g.sum(), max(p.live/2, minGrowth); {
	case p.running != nil && open > p.limit:
		return p.running
	case p.running == nil && enabled && open > p.live+growth:
		// The limit does not go by open, or a fast producer would raise it with each collection.
		p.live, p.limit, p.running = open, p.live+growth+growth/2, make(chan struct{})
		go g.collect()
	}
	return nil
}

// minGrowth is at least what a collection has to scan, so that a program with a large heap does not pay for many.
// enabled is false under GOGC=off.
func (g gauge) minGrowth() (least int64, enabled bool) {
	samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	enabled = int64(samples[0].Value.Uint64()) >= 0
	if g == deviceCount {
		return minGrowthDevices, enabled
	}
	return max(minGrowthBytes, int64(samples[1].Value.Uint64())), enabled
}

func (g gauge) collect() {
	if collect(allDevices()); g == deviceCount {
		awaitDroppedDevices()
	}
	p := &pacers[g]
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.running)
	p.running = nil
}

// noteDropped is for a resource whose release the collector has brought about, perhaps by closing the graph that held it.
func (r *Resource) noteDropped() {
	if a, ok := r.owner.(*Allocation); ok && a.counted {
		if r.Dev.noteDropped(bufferBytes, int64(a.Bytes)); a.Kind != driver.Device {
			r.Dev.noteDropped(hostBytes, int64(a.Bytes))
		}
	}
}

func (d *Device) noteDropped(g gauge, amount int64) {
	if d.registry.closing.Load() { // It no longer counts.
		return
	}
	p := &pacers[g]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live = max(0, p.live-amount)
	d.meters.checkAt[g].Store(0)
}
