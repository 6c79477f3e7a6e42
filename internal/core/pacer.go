package core

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A gauge is something that dropped objects hold and Go's collector cannot see. Each is summed over the process, and
// starts a collection when it has grown by half of what is thought to be live, as GOGC does for the heap.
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
	// recheckInterval spaces the collections below an earlier peak, while they find no garbage.
	recheckInterval = 10 * time.Second
)

// meters are one Device's part of the gauges.
type meters struct {
	// checkAt is the amount up to which the Device has no need to ask the pacer. It is seldom written.
	checkAt    [gauges]atomic.Int64
	host, pool atomic.Int64
}

// A pacer starts the collections of one gauge.
type pacer struct {
	mu sync.Mutex
	// live is what was open at the last collection, less what has been closed since. peak is the most that it has been.
	live, peak int64
	// dropped is what the collector has closed lately: each collection halves it.
	dropped int64
	// rechecked is when a collection last began that a program which closes everything could have done without.
	rechecked time.Time
	// running is closed when the collection in progress ends, and is nil if there is none. Above limit, callers wait for it.
	running chan struct{}
	limit   int64
}

var (
	pacers [gauges]pacer
	// closingDropped marks the goroutines that close unreachable objects.
	closingDropped goroutine.Scope[struct{}]
	// Obtaining marks the goroutines inside a MemoryResource's Allocate. It holds the raw blocks that they take, so that
	// their Device's Close cannot free them before the new Buffer has its own hold.
	Obtaining goroutine.Scope[*[]*Resource]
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

// countBytes follows Reserve, once a is certain to be released.
func (a *Allocation) countBytes() {
	if a.Kind != driver.Device {
		a.Dev.meters.host.Add(int64(a.Bytes))
	}
}

// uncountBytes undoes Reserve and countBytes.
func (a *Allocation) uncountBytes() {
	d := a.Dev
	d.Unreserve(a.Bytes)
	d.lowerCheck(bufferBytes)
	if a.Kind != driver.Device {
		d.meters.host.Add(-int64(a.Bytes))
		d.lowerCheck(hostBytes)
	}
}

// AddPoolBytes counts memory that a Pool may cache. Like Pace, it may wait.
func (d *Device) AddPoolBytes(bytes int) {
	if d.meters.pool.Add(int64(bytes)); d.isPastCheck(poolBytes) {
		d.checkGrowth(poolBytes)
	}
}

// RemovePoolBytes undoes AddPoolBytes.
func (d *Device) RemovePoolBytes(bytes int) {
	if closingDropped.Inside() {
		d.noteDropped(poolBytes, int64(bytes))
	}
	d.meters.pool.Add(-int64(bytes))
	d.lowerCheck(poolBytes)
}

func (d *Device) isPastCheck(g gauge) bool { return d.amount(g) > d.meters.checkAt[g].Load() }

// lowerCheck follows a fall, or each Device could grow back to its own peak unseen.
func (d *Device) lowerCheck(g gauge) {
	if next := d.amount(g) + checkStep; next+checkStep < d.meters.checkAt[g].Load() {
		d.meters.checkAt[g].Store(next)
	}
}

func (d *Device) checkGrowth(g gauge) {
	d.meters.checkAt[g].Store(d.amount(g) + checkStep)
	// The collection waits for a MemoryResource's Deallocate, which may be the caller, or need a lock that Allocate holds.
	if wait := g.check(); wait != nil && !Obtaining.Inside() && !closingDropped.Inside() {
		<-wait
	}
}

// sum leaves out the Devices that are closing.
func (g gauge) sum() (open int64) {
	for key := range processDevices.Range {
		if d := key.(*Device); !d.registry.closing.Load() {
			open += d.amount(g)
		}
	}
	return open
}

// check starts a collection if one is due. It returns what to wait for, if garbage is outrunning the one in progress.
func (g gauge) check() (wait <-chan struct{}) {
	p := &pacers[g]
	p.mu.Lock()
	defer p.mu.Unlock()
	// A sum from before the lock could include what noteDropped has since taken from live.
	open, least := g.sum(), g.minGrowth()
	p.live = min(p.live, open)
	findsGarbage := p.dropped >= least/8
	if p.running != nil {
		if findsGarbage && open > p.limit {
			return p.running
		}
		return nil
	}
	if open <= p.live+growth(p.live, least) {
		return nil
	}
	// A program that closes everything comes back to its peak again and again. Only a collection can tell it from one
	// that has begun to drop things.
	recheck := !findsGarbage && open <= p.peak+growth(p.peak, least)
	if recheck && time.Since(p.rechecked) < recheckInterval {
		return nil
	}
	scanned, enabled := collectorState()
	if g != deviceCount { // A program with a large heap must not pay for many collections.
		least = max(least, scanned)
	}
	if step := growth(p.live, least); enabled && open > p.live+step {
		// The limit does not go by open, or a fast producer would raise it with each collection.
		p.limit = p.live + step + step/2
		p.live, p.peak, p.dropped, p.running = open, max(p.peak, open), p.dropped/2, make(chan struct{})
		if recheck {
			p.rechecked = time.Now()
		}
		go g.collect()
	}
	return nil
}

func growth(from, least int64) int64 { return max(from/2, least) }

func (g gauge) minGrowth() int64 {
	if g == deviceCount {
		return minGrowthDevices
	}
	return minGrowthBytes
}

// collectorState returns the bytes that a collection has to scan. enabled is false under GOGC=off.
func collectorState() (scanned int64, enabled bool) {
	samples := []metrics.Sample{{Name: "/gc/scan/total:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()) >= 0
}

// collect does not wait for dropped Devices to finish closing, as their work may never end.
func (g gauge) collect() {
	collect(allDevices())
	p := &pacers[g]
	p.mu.Lock()
	close(p.running)
	p.running = nil
	p.mu.Unlock()
	g.check() // Callers that did not wait may have dropped much meanwhile, and then stopped.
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
	p.live, p.dropped = max(0, p.live-amount), p.dropped+amount
}
