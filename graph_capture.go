package cuda

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

// Capture calls f with a private stream, and returns what f enqueued there as a Graph. Nothing runs until the
// graph is launched. Calls that wait for the device, or that take Go memory, are refused on that stream; memory
// is allocated once, now, and the graph holds it. Other goroutines may use the Device freely meanwhile.
func (d *Device) Capture(f func(s *Stream) error) (g *Graph, err error) {
	err = d.call("Capture", func() error {
		p, err := d.record(&recording{}, f)
		if err == nil {
			g, err = d.instantiate(p)
		}
		return err
	})
	return g, err
}

// Capturing reports whether the stream records a graph, rather than running its work.
func (s *Stream) Capturing() bool {
	return s != nil && s.q != nil && s.q.capture != nil && !s.q.uses.Closed()
}

// A recording is a capture in progress. Calls are checked as on any stream, and then kept as steps. The driver
// sees nothing of it, except inside Native, so nothing that happens elsewhere can break it.
type recording struct {
	dev *Device
	// definition is the one whose allocation nodes the steps may use, or nil.
	definition  *nodeSet
	conditional bool
	// oneCall is set when the function is ours, and calls no C library.
	oneCall bool
	depth   int

	mu       sync.Mutex
	plan     plan
	branches []*branch
	ended    bool
}

// A branch is one stream of a recording. Its methods take a nil branch for a stream that is not capturing.
type branch struct {
	recording *recording
	q         *queue
	// tail is what the next step comes after. covered holds other branches' entries that a step of ours followed.
	tail, covered []*entry
	waited        bool
	// suspended is set while the body of a conditional is being recorded.
	suspended bool
	// companion is a real stream, for C libraries and their Local state.
	companion *queue
	native    sync.Mutex
}

// A capturePoint is an Event recorded in a capture.
type capturePoint struct {
	recording     *recording
	tail, covered []*entry
}

// recordings marks the goroutines inside a capture's function, under DetectRaces.
var recordings thread.Scope[*recording]

const maxNesting = 32

// record calls f, and returns the plan, which the caller owns.
func (d *Device) record(r *recording, f func(*Stream) error) (p *plan, err error) {
	if f == nil {
		return nil, errZero("function")
	}
	if r.depth > maxNesting {
		return nil, invalid("conditionals are nested more than %d deep", maxNesting)
	}
	if !r.oneCall {
		if _, inside := closingLocals.Current(); inside {
			return nil, invalid("a stream's Local state is closed outside every capture, so its Close cannot begin one")
		}
		if err := d.registry.pin(); err != nil {
			return nil, err
		}
		defer d.registry.unpin()
		if r.depth == 0 {
			d.space.captures.Yield()
		}
		d.space.captures.Enter()
		defer d.space.captures.Leave()
	}

	r.dev = d
	s := r.newBranch()
	defer func() {
		if r.end(); p == nil { // also when f panics
			r.plan.release()
		}
	}()
	if !d.options.DetectRaces {
		err = f(s)
	} else if recordings.Run(r, func() { err = f(s) }); err == nil {
		r.end()
		err = r.plan.checkRaces()
	}
	if err != nil {
		return nil, err
	}
	return &r.plan, nil
}

func (r *recording) newBranch() *Stream {
	q := &queue{}
	q.dev, q.kind, q.owner = r.dev, "Stream of a capture", releaseFunc(func() error { return nil })
	q.capture = &branch{recording: r, q: q}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.branches = append(r.branches, q.capture)
	return &Stream{q: q, kept: true}
}

func (r *recording) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	for _, b := range r.branches {
		b.q.uses.Close()
	}
}

func (b *branch) fork() (*Stream, error) { return b.recording.newBranch(), nil }

func (b *branch) defines(p *placeholder) bool {
	return b != nil && p != nil && p.owner == b.recording.definition
}

func (b *branch) refuseInConditional(what string) error {
	if b != nil && b.recording.conditional {
		return unsupported("the body of a conditional runs on the device alone, and cannot have %s", what)
	}
	return nil
}

// lock takes the recording's lock, if the branch can take another step.
func (b *branch) lock() error {
	b.recording.mu.Lock()
	switch {
	case b.recording.ended:
		b.recording.mu.Unlock()
		return errClosed(b.q.kind)
	case b.suspended:
		b.recording.mu.Unlock()
		return errOuterStream
	}
	return nil
}

// add makes what w recorded the branch's next step.
func (b *branch) add(w *work) error {
	if outer, inside := natives.Current(); inside && outer.q == b.q {
		return outer.interrupt(w)
	}
	if err := b.lock(); err != nil {
		return err
	}
	defer b.recording.mu.Unlock()
	tail := w.entry()
	if b.waited {
		b.covered, b.waited = append(b.covered, b.tail...), false
	}
	tail[0].after, b.tail = b.tail, tail
	b.recording.plan.add(tail[0])
	return nil
}

func (b *branch) point() *capturePoint {
	if b == nil {
		return nil
	}
	b.recording.mu.Lock()
	defer b.recording.mu.Unlock()
	return &capturePoint{b.recording, b.tail, slices.Clip(b.covered)}
}

func (b *branch) waitFor(other *branch) error { return b.waitAt(other.point()) }

func (b *branch) waitAt(points ...*capturePoint) error {
	if b == nil || slices.ContainsFunc(points, func(p *capturePoint) bool { return p == nil || p.recording != b.recording }) {
		return invalid("a capture's streams can be ordered only with each other; order the stream that launches the graph instead")
	}
	if b.inNative() {
		return unsupported("a wait cannot be recorded inside a Native call")
	}
	if err := b.lock(); err != nil {
		return err
	}
	defer b.recording.mu.Unlock()
	tail, skip := slices.Clone(b.tail), map[*entry]bool{}
	for _, p := range points {
		tail = append(tail, p.tail...)
		for _, e := range p.covered {
			skip[e] = true
		}
	}
	b.waited = true
	b.tail = slices.DeleteFunc(tail, func(e *entry) bool {
		known := skip[e]
		skip[e] = true
		return known
	})
	return nil
}

// checkOuterStream catches work meant for a capture that went to a stream outside it, and so would run just once, now.
func (w *work) checkOuterStream() error {
	r, inside := recordings.Current()
	if !inside || r.dev.space != w.q.dev.space || !w.isUserWork() || w.q.capture != nil && w.q.capture.recording == r {
		return nil
	}
	later := RaceAccess{Operation: w.title(), Site: race.CallSite(), Stream: "a stream outside the capture"}
	return &RaceError{Later: later, advice: fmt.Sprintf(
		"%s at %s is inside a capture but on a stream outside it, so it would run now and not in the graph; use the stream that the function is given",
		later.Operation, later.Site)}
}
