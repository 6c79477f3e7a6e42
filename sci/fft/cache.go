package fft

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/sci/internal/cufft"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// maxPlans is how many plans a stream keeps, beyond those in use. They hold tables, but no work areas.
const maxPlans = 32

// A planCache holds one stream's cuFFT plans, since a plan is set to a stream and a work area before each use.
type planCache struct {
	// calling guards frame, and the plans' settings. A first use has it while it waits for an idle GPU.
	calling sync.Mutex
	frame   *nvlib.Frame
	owner   nvlib.Owner

	mu sync.Mutex
	// captured is set for a capture's, whose plans all stay for its graph.
	captured, closed bool
	plans            []*nativePlan // the most recently used last
}

type nativePlan struct {
	key       planKey
	handle    int
	workBytes int
	users     int
}

type planKey struct {
	types       [2]cuda.DType
	rank, batch int
	sizes       [maxAxes]int
	in, out     layout
}

func (f *transform) key(in, out layout) planKey {
	key := planKey{types: [2]cuda.DType{f.in, f.out}, rank: len(f.sizes), batch: 1, in: in, out: out}
	copy(key.sizes[:], f.sizes)
	for _, axis := range f.order[:len(f.order)-key.rank] {
		key.batch *= f.inShape[axis]
	}
	return key
}

type cacheKey struct{}

// acquire finds or makes a plan of the call's stream, which lasts until it is released. It is nil on failure.
func acquire(c *dense.Call, key planKey) (*planCache, *nativePlan) {
	local, err := c.Stream.Local(cacheKey{}, func() (io.Closer, error) {
		return &planCache{frame: new(nvlib.Frame), owner: nvlib.OwnerOf(c.Stream), captured: c.Stream.Capturing()}, nil
	})
	if c.Check(err); err != nil {
		return nil, nil
	}
	cache := local.(*planCache)
	if plan := cache.find(key); plan != nil {
		return cache, plan
	}
	plan := &nativePlan{key: key, users: 1}
	if closed, ok := cache.owner.Reuse(key.kind()); ok {
		plan.handle, plan.workBytes = closed.Handle, closed.WorkBytes
	} else if c.Check(nvlib.Plan(c.Stream, "planning an FFT", plan.create)); !c.OK() {
		if plan.handle != 0 {
			cache.owner.Destroy("", plan.object())
		}
		return nil, nil
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.closed {
		cache.owner.Destroy(key.kind(), plan.object())
		c.Failf(cuda.ErrClosed, "the Stream is closed")
		return nil, nil
	}
	cache.plans = append(cache.plans, plan)
	return cache, plan
}

func (k planKey) kind() string { return fmt.Sprint("FFT ", k) }

func (p *nativePlan) object() nvlib.Object {
	return nvlib.Object{Handle: p.handle, Destroy: cufft.Destroy, WorkBytes: p.workBytes}
}

func (pc *planCache) find(key planKey) *nativePlan {
	pc.mu.Lock()
	defer pc.mu.Unlock()
	i := slices.IndexFunc(pc.plans, func(p *nativePlan) bool { return p.key == key })
	if i < 0 {
		return nil
	}
	plan := pc.plans[i]
	plan.users++
	pc.plans = append(slices.Delete(pc.plans, i, i+1), plan)
	return plan
}

func (p *nativePlan) create() error {
	frame := new(nvlib.Frame)
	handle, at := frame.Result()
	if err := frame.Call(cufft.Create, at); err != nil {
		return err
	}
	p.handle = int(int32(*handle))
	if err := frame.Call(cufft.SetAutoAllocation, p.handle, 0); err != nil {
		return err
	}
	k := &p.key
	var inEmbed, outEmbed int // Null asks for the dense layout, which has the fastest kernels.
	if !k.in.dense || !k.out.dense {
		inEmbed, outEmbed = frame.Ints(k.in.embed[:]), frame.Ints(k.out.embed[:])
	}
	bytes, at := frame.Result()
	err := frame.Call(cufft.MakePlan, p.handle, k.rank, frame.Ints(k.sizes[:]), inEmbed, k.in.stride, k.in.distance,
		outEmbed, k.out.stride, k.out.distance, cufft.Types[k.types], k.batch, at)
	p.workBytes = int(*bytes)
	return err
}

func (pc *planCache) native(s *cuda.Stream, reads, writes []*cuda.Buffer, f func(stream int) error) error {
	return nvlib.Native(s, reads, writes, func(stream uintptr) error {
		pc.calling.Lock()
		defer pc.calling.Unlock()
		return f(int(stream))
	})
}

// release ends a use of plan. It destroys that plan if asked, or else the oldest if there are too many.
func (pc *planCache) release(plan *nativePlan, destroy bool) {
	if victim := pc.leave(plan, destroy); victim != nil {
		pc.owner.Destroy("", victim.object()) // It may still be running, so no other stream can have it.
	}
}

// leave ends a use of plan, and returns the plan to destroy, if there is one.
func (pc *planCache) leave(plan *nativePlan, destroy bool) *nativePlan {
	pc.mu.Lock()
	defer pc.mu.Unlock()
	plan.users--
	var victim *nativePlan
	idle := 0
	for _, p := range slices.Backward(pc.plans) {
		if p.users == 0 {
			victim, idle = p, idle+1
		}
	}
	switch {
	case pc.captured || pc.closed:
		return nil
	case destroy && plan.users == 0:
		victim = plan
	case idle <= maxPlans:
		return nil
	}
	pc.plans = slices.DeleteFunc(pc.plans, func(p *nativePlan) bool { return p == victim })
	return victim
}

// Close is called by the stream, after its last work.
func (pc *planCache) Close() error {
	pc.mu.Lock()
	plans := pc.plans
	pc.plans, pc.closed = nil, true
	pc.mu.Unlock()
	for _, plan := range plans {
		pc.owner.Destroy(plan.key.kind(), plan.object())
	}
	return nil
}

var _ unexposed.PromptCloser = (*planCache)(nil)

func (*planCache) ClosesPromptly() {}
