package graph

import (
	"slices"
	"sync/atomic"
	"weak"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
)

// A step is one checked call. Plans share it, so it is changed only while refs is 1.
type step struct {
	refs atomic.Int32
	effect
	dev    *core.Device
	op     order.Op
	kernel *core.Kernel
	holds  []core.Hold
}

// An effect is what a step does.
type effect struct {
	kind Kind
	ops  []driver.Op

	function    weak.Pointer[func() error] // of a Call
	event       *core.Event                // of a Record or Wait
	placeholder *placeholder               // of an Alloc or Free
	condition   *driver.Conditional        // without its bodies
}

// A recorder implements core.Recorder.
type recorder struct {
	effect
	// call, bodies and block are handed on to the entry.
	call   *func() error
	bodies []*plan
	block  *stepBlock
	// inFragment is set while the driver captures a Native call.
	inFragment bool
}

func recorderOf(w *core.Work) *recorder { return w.Recorder.(*recorder) }

// record adds an operation. A node with a C library's work stays Native, so that it cannot be disabled as a Copy can.
func (r *recorder) record(kind Kind, op driver.Op) error {
	if r.ops = append(r.ops, op); r.kind != Native {
		r.kind = kind
	}
	return nil
}

// A stepBlock is all that a typical step consists of, in one allocation: a capture may have a hundred thousand.
// Above 512 bytes Go's allocator is slower.
type stepBlock struct {
	entry  entry
	step   step
	launch driver.Launch
	ops    [1]driver.Op
	tail   [1]*entry
	holds  [4]core.Hold
	args   [40]byte
}

func (r *recorder) Launch(l *driver.Launch) error {
	if len(r.ops) > 0 {
		return r.record(Kernel, l.Clone())
	}
	b := &stepBlock{launch: *l}
	b.launch.Args = append(b.args[:0], l.Args...)
	r.block, r.ops = b, b.ops[:0]
	return r.record(Kernel, &b.launch)
}

func (r *recorder) Copy(dst, src driver.Ptr, bytes int) error {
	return r.record(Copy, &driver.LinearCopy{Dst: dst, Src: src, Bytes: bytes})
}

func (r *recorder) CopyStrided(c driver.StridedCopy) error { return r.record(Copy, &c) }

func (r *recorder) Fill(f driver.StridedFill) error {
	f.Pattern = slices.Clone(f.Pattern)
	return r.record(Fill, &f)
}

func (r *recorder) Call(f func() error) { r.kind, r.call, r.function = Call, &f, weak.Make(&f) }

func (r *recorder) Discard(d *core.Device) {
	r.destroyFragments(d)
	for _, p := range r.bodies {
		p.release()
	}
	*r = recorder{}
}

func (e *effect) destroyFragments(d *core.Device) {
	for _, op := range e.ops {
		if recorded, ok := op.(*driver.Recorded); ok {
			d.Report("releasing a recorded Native call", recorded.Fragment.Destroy())
		}
	}
}

// takeEntry takes over what w recorded and holds. It returns the entry alone in a slice, to be the next one's after.
func takeEntry(w *core.Work) []*entry {
	r, d := recorderOf(w), w.Queue.Dev
	b := r.block
	if b == nil {
		b = new(stepBlock)
	}
	s, e := &b.step, &b.entry
	e.node, e.step, e.bodies, e.function = &Node{r.kind}, s, r.bodies, r.call
	s.effect, s.dev, s.op.Name, s.kernel, s.holds = r.effect, d, w.Name, w.Kernel, append(b.holds[:0], w.Holds...)
	s.refs.Store(1)
	if d.Options.DetectRaces {
		s.op = order.Op{Name: w.Title(), Site: order.CallSite()}
	}
	*r = recorder{}
	clear(w.Holds)
	w.Holds = w.Holds[:0]
	return append(b.tail[:0], e)
}

// start gives a new step its first owner, and holds of its own.
func (s *step) start() *step {
	s.refs.Store(1)
	for _, h := range s.holds {
		h.Resource.Uses.Retain()
	}
	return s
}

func (s *step) release() {
	if s.refs.Add(-1) > 0 {
		return
	}
	s.destroyFragments(s.dev)
	for _, h := range s.holds {
		h.Resource.Release()
	}
}

// launch returns the step's kernel launch, if that is all it is.
func (s *step) launch() *driver.Launch {
	if s.kind != Kernel || len(s.ops) != 1 {
		return nil
	}
	return s.ops[0].(*driver.Launch)
}
