package cuda

import (
	"slices"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/driver"
)

// A step is one checked call. Plans share it, so it is changed only while refs is 1.
type step struct {
	refs atomic.Int32
	effect
	dev    *Device
	op     race.Op
	kernel *Kernel
	holds  []hold
}

// An effect is what a step does.
type effect struct {
	kind NodeKind
	ops  []driver.Op

	function    func() error        // of a CallNode
	event       *eventState         // of a RecordNode or WaitNode
	placeholder *placeholder        // of an AllocNode or FreeNode
	condition   *driver.Conditional // without its bodies
}

// A recorder takes the place of the driver's stream in a capture.
type recorder struct {
	effect
	// nested and block are handed on to the entry.
	nested []*plan
	block  *stepBlock
}

func (r *recorder) record(kind NodeKind, op driver.Op) error {
	r.kind, r.ops = kind, append(r.ops, op)
	return nil
}

// A stepBlock is all that a typical step consists of, in one allocation: a capture may have a hundred thousand.
// Above 512 bytes Go's allocator takes a slower way.
type stepBlock struct {
	entry  entry
	step   step
	launch driver.Launch
	ops    [1]driver.Op
	tail   [1]*entry
	holds  [4]hold
	args   [40]byte
}

func (r *recorder) Launch(l *driver.Launch) error {
	if len(r.ops) > 0 {
		return r.record(KernelNode, l.Clone())
	}
	b := &stepBlock{launch: *l}
	b.launch.Args = append(b.args[:0], l.Args...)
	r.block, r.ops = b, b.ops[:0]
	return r.record(KernelNode, &b.launch)
}

func (r *recorder) Copy(dst, src driver.Ptr, bytes int) error {
	return r.record(CopyNode, &driver.LinearCopy{Dst: dst, Src: src, Bytes: bytes})
}

func (r *recorder) CopyStrided(c driver.StridedCopy) error { return r.record(CopyNode, &c) }

func (r *recorder) Fill(f driver.StridedFill) error {
	f.Pattern = slices.Clone(f.Pattern)
	return r.record(FillNode, &f)
}

func (e *effect) destroyFragments(d *Device) {
	for _, op := range e.ops {
		if recorded, ok := op.(*driver.Recorded); ok {
			d.report("releasing a recorded Native call", recorded.Fragment.Destroy())
		}
	}
}

// discard releases what was recorded and became no step.
func (r *recorder) discard(d *Device) {
	r.destroyFragments(d)
	for _, p := range r.nested {
		p.release()
	}
	*r = recorder{}
}

// entry takes over what w recorded and holds. It returns the entry alone in a slice, as the next one needs it.
func (w *work) entry() []*entry {
	r, d := &w.recorder, w.q.dev
	b := r.block
	if b == nil {
		b = new(stepBlock)
	}
	s, e := &b.step, &b.entry
	e.node, e.step, e.bodies = &Node{kind: r.kind}, s, r.nested
	s.effect, s.dev, s.op.Name, s.kernel, s.holds = r.effect, d, w.name, w.kernel, append(b.holds[:0], w.holds...)
	s.refs.Store(1)
	if d.options.DetectRaces {
		s.op = race.Op{Name: w.title(), Site: race.CallSite()}
	}
	*r = recorder{}
	empty(&w.holds)
	return append(b.tail[:0], e)
}

// start gives a new step its first owner.
func (s *step) start() *step {
	s.refs.Store(1)
	for _, h := range s.holds {
		h.resource.uses.Retain()
	}
	return s
}

func (s *step) release() {
	if s.refs.Add(-1) > 0 {
		return
	}
	s.destroyFragments(s.dev)
	for _, h := range s.holds {
		h.resource.release()
	}
}

// launch returns the step's kernel launch, if that is all it is.
func (s *step) launch() *driver.Launch {
	if s.kind != KernelNode || len(s.ops) != 1 {
		return nil
	}
	return s.ops[0].(*driver.Launch)
}
