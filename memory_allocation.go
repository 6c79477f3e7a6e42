package cuda

import (
	"fmt"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/driver"
)

// An allocation is the memory behind a Buffer and its views.
//
// Alloc spends most of its time making this and the Buffer, so both are kept small, with all that a launch reads of
// each in its first cache line.
type allocation struct {
	// special is set once readOnly, loans, producer or placeholder is.
	special atomic.Bool
	// loans counts the Sends that await their Reclaim, during which the memory must not be written.
	loans atomic.Int32
	// exposed memory was handed out as a Go slice, which does not keep the Buffer reachable.
	exposed  atomic.Bool
	readOnly bool
	// counted memory shows in Stats and LiveBuffers, with its dtype and shape.
	counted bool

	resource
	source  memoryOwner // nil if there is nothing to free
	ptr     driver.Ptr
	bytes   int
	kind    MemoryKind
	history atomic.Pointer[race.History]

	dtype DType
	shape []int
	dims  [4]int // spares small ranks an allocation for their shape and strides

	producer    producer
	placeholder *placeholder
}

// A memoryOwner takes memory back.
type memoryOwner interface {
	// free gives the memory back after the work that uses it, and then retires a. It does not block.
	free(a *allocation) error
}

// obtain gets a's memory, or leaves nothing behind.
func (a *allocation) obtain(source memorySource, s *Stream) error {
	d := a.dev
	if err := d.reserve(a.bytes); err != nil {
		return err
	}
	if a.bytes == 0 {
		a.source = nil
		if m, ok := source.(*pooled); ok && m.pool.shared != nil {
			a.source = new(emptyShareable)
		}
		return nil
	}
	p, ordered, err := source.allocate(s, a)
	if err != nil {
		d.unreserve(a.bytes)
		return err
	}
	a.ptr = p
	if d.options.DetectRaces {
		d.report("poisoning new memory", a.poison(s.q, ordered))
	}
	if q := s.q; ordered {
		a.latest.Store(q)
		a.arrival = q.arrive()
		if q.borrowed != nil {
			d.report("recording an allocation", multierr.Append(q.sealArrivals(), q.borrowed.record(q)))
		}
	}
	return nil
}

// poison makes floats NaN and integers -1, so that reading what was never written shows.
func (a *allocation) poison(q *queue, ordered bool) error {
	const poison = 0xFF
	if ordered || a.kind == DeviceMemory {
		return q.stream.Fill(driver.StridedFill{Dst: a.ptr, Pattern: []byte{poison}, Shape: []int{a.bytes}, Strides: []int{1}})
	}
	bytes := a.ptr.HostBytes(a.bytes)
	bytes[0] = poison
	for filled := 1; filled < len(bytes); filled *= 2 {
		copy(bytes[filled:], bytes[:filled])
	}
	return nil
}

func (a *allocation) releaseResource() error {
	if a.counted {
		a.dev.unreserve(a.bytes)
		a.dev.space.frees.Add(1)
	}
	if a.source == nil {
		return a.retire()
	}
	return a.source.free(a)
}

// collect reports whether unreachable memory may be closed.
func (a *allocation) collect() bool {
	if a.exposed.Load() {
		return false
	}
	if d := a.dev; a.counted && !a.uses.Closed() {
		d.abandoned.remember(a)
		if d.options.DetectRaces {
			d.logger().Warn("cuda: a Buffer was collected without Close", "buffer", a.String())
		}
	}
	return true
}

func (a *allocation) checkWritable() error {
	switch {
	case a.readOnly:
		return invalid("the array is read-only")
	case a.loans.Load() > 0:
		return invalid("the Buffer is lent to another process, and cannot be written until Reclaim")
	}
	return nil
}

func (a *allocation) String() string {
	text := fmt.Sprintf("%v%v in %v", a.dtype, a.shape, a.kind)
	if a.site != "" {
		text += ", made at " + a.site
	}
	return text
}

// freeInOrder calls free with a stream that is past all the work that uses a, and then retires a.
func (a *allocation) freeInOrder(free func(*allocation, driver.Stream) error) error {
	if q := a.soleUser(); q != nil {
		err := free(a, q.stream)
		q.releaseAlive()
		return multierr.Append(err, a.retire())
	}
	a.freeWhenIdle(func(s *Stream) error { return free(a, s.q.stream) })
	return nil
}

// freeWhenIdle calls free, which may block, with an idle stream once the work that uses a is done, and then retires a.
func (a *allocation) freeWhenIdle(free func(*Stream) error) {
	a.afterUsers(func() error { return free(a.dev.private) })
}

// soleUser returns the one stream that used a, held alive, if work can be put on it to follow all of a's.
func (a *allocation) soleUser() *queue {
	var room [2]*queue
	if users := a.users(room[:0]); len(users) == 1 {
		if q := users[0]; q.borrowed == nil && q.dev.ctx == a.dev.ctx && q.alive.Acquire() {
			return q
		}
	}
	return nil
}
