package cuda

import (
	"errors"
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

// Call runs f on the host in stream order: after the work so far, and before later work, which waits for it.
// In a capture it runs at each launch of the graph. f counts as reading reads and writing writes, which may be nil.
//
// An error or panic in f is returned, once, by the next Sync, Time, WithHost or copy of Go memory that waits for
// the stream; an Event knows nothing of it. f must not wait for anything that needs the device, and calls that
// would use the device return an error inside it. It may call HostSlice, make views, and close anything but a Device.
// A GPU may run the functions of all streams one at a time, and runs none after a fault.
func (s *Stream) Call(reads, writes []*Buffer, f func() error) error {
	w, err := s.begin("Call")
	if err != nil {
		return err
	}
	return w.end(w.call(reads, writes, f))
}

func (w *work) call(reads, writes []*Buffer, f func() error) error {
	if f == nil {
		return errZero("function")
	}
	if err := w.useAll(reads, writes); err != nil {
		return err
	}
	if err := w.q.capture.refuseInConditional("a host function"); err != nil {
		return err
	}
	if err := w.prepare(); err != nil {
		return err
	}
	q := w.q
	if q.capture != nil {
		w.recorder.kind, w.recorder.function = CallNode, f
		return nil
	}
	call := &driver.HostFunc{Run: func() { runHostFunction(f, q) }}
	w.foreign = append(w.foreign, call)
	return q.stream.Call(call)
}

var (
	hostFunctions   thread.Scope[struct{}]
	errHostFunction = invalid("a function given to Stream.Call cannot use the device, whose stream is waiting for it")
)

func inHostFunction() bool {
	_, inside := hostFunctions.Current()
	return inside
}

// runHostFunction gives f a goroutine of its own: runtime.Goexit on the driver's thread would end the process.
func runHostFunction(f func() error, q *queue) {
	done := make(chan error)
	go func() {
		err := errors.New("a host function called runtime.Goexit")
		defer func() { done <- err }()
		hostFunctions.Run(struct{}{}, func() { err = guarded("a host function", f) })
	}()
	if err := <-done; err != nil {
		q.fail(err)
	}
}

// A hostNode is a graph's host function. It knows whose error a failure is because launches run in order.
type hostNode struct {
	driver.HostFunc
	mu       sync.Mutex
	launches []*queue
	// latest has the errors of a launch that failed and still ran in part.
	latest *queue
}

func newHostNode(f func() error) *hostNode {
	n := new(hostNode)
	n.Run = func() {
		n.mu.Lock()
		q := n.latest
		if len(n.launches) > 0 {
			q, n.launches[0], n.launches = n.launches[0], nil, n.launches[1:]
		}
		n.mu.Unlock()
		runHostFunction(f, q)
	}
	return n
}

func (n *hostNode) expect(q *queue) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.launches, n.latest = append(n.launches, q), q
}

// unexpect is for a launch that failed.
func (n *hostNode) unexpect() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.launches = n.launches[:max(0, len(n.launches)-1)]
}
