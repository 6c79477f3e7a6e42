package core

import (
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Capture is one stream of a graph that is being recorded. Package graph implements it.
type Capture interface {
	NewRecorder() Recorder
	// Add makes what a prepared work recorded and holds the stream's next node.
	Add(w *Work) error
	// Keep gives the graph a hold on b that belongs to no node.
	Keep(b *Buffer)
	// Defines reports whether the stream's nodes may use an allocation node's memory.
	Defines(a *Allocation) bool

	// Fork returns another stream of the same recording.
	Fork() *Stream
	SameRecording(other Capture) bool
	Point() CapturePoint
	// WaitAt puts the stream's next node after points of the same recording.
	WaitAt(points ...CapturePoint) error

	// NativeQueue returns the real stream that stands in for this one to C libraries.
	NativeQueue() (*Queue, error)
	// InNative reports whether the caller is inside a Native call on this stream.
	InNative() bool
	InConditional() bool
}

// A CapturePoint is a place in a Capture, as an event is in a stream.
type CapturePoint interface{ Capture() Capture }

// A Recorder takes the place of the driver's stream for one Work at a time.
type Recorder interface {
	driver.Enqueuer
	Call(f func() error)
	// Native records what enqueue puts on the Capture's NativeQueue. Whatever else w records is part of that node.
	Native(w *Work, enqueue func(*Queue) error) error
	// Discard releases whatever Capture.Add did not take.
	Discard(d *Device)
}

// NewCaptureQueue returns a queue with no stream of the driver's, whose calls go to c. Its Close releases nothing.
func (d *Device) NewCaptureQueue(c Capture) *Queue {
	q := &Queue{Capture: c, generation: new(atomic.Uint64)}
	q.Dev, q.Noun, q.owner = d, "Stream of a capture", ReleaseFunc(func() error { return nil })
	return q
}

// NewNativeQueue makes a Capture's NativeQueue.
func (d *Device) NewNativeQueue() (*Queue, error) {
	stream, err := d.Ctx.NewStream(0)
	if err != nil {
		return nil, err
	}
	q := newQueue(stream)
	q.native = true
	return q, d.openQueue(q)
}

// Real returns q or, in a capture, its NativeQueue.
func (q *Queue) Real() (*Queue, error) {
	if q.Capture != nil {
		return q.Capture.NativeQueue()
	}
	return q, nil
}

// EnterCapture keeps the Device open, and libraries' state from being closed, until leave is called.
func (d *Device) EnterCapture(outermost bool) (leave func(), err error) {
	if closingLocals.Inside() {
		return nil, errclass.Invalid("a stream's Local state is closed outside every capture, so its Close cannot begin one")
	}
	if err := d.registry.pin(); err != nil {
		return nil, err
	}
	if outermost {
		d.gpu.captures.Yield()
	}
	d.gpu.captures.Enter()
	return func() {
		d.gpu.captures.Leave()
		d.registry.unpin()
	}, nil
}

func (q *Queue) waitAt(point CapturePoint) error {
	if q.Capture == nil || point == nil || !q.Capture.SameRecording(point.Capture()) {
		return errclass.Invalid("a capture's streams can be ordered only with each other; order the stream that launches the graph instead")
	}
	return q.Capture.WaitAt(point)
}

// RefuseInConditional fails in the body of a conditional.
func (w *Work) RefuseInConditional(what string) error {
	if c := w.Queue.Capture; c != nil && c.InConditional() {
		return errclass.Unsupported("the body of a conditional runs on the device alone, and cannot have %s", what)
	}
	return nil
}

// ErrOuterStream refuses work that was meant for the body of a conditional, and would run whatever the condition.
var ErrOuterStream = errclass.Invalid("the body of a conditional must use the stream that its function is given, not the one outside")

// recordingBodies gives the goroutines inside RecordBodies its queue.
var recordingBodies goroutine.Scope[*Queue]

// RecordBodies calls f, which records a conditional that will run on q. Meanwhile q refuses this goroutine's work.
func (q *Queue) RecordBodies(f func()) {
	q.conditionals.Add(1)
	defer q.conditionals.Add(-1)
	recordingBodies.Run(q, f)
}

func (q *Queue) isRecordingBody() bool {
	on, _ := recordingBodies.Current()
	return on == q
}
