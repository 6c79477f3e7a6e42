//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
)

// One of the GPU's queues holds 1,021 launches, copies and fills. A call that finds it full waits inside the driver, and until
// it returns no thread can allocate, or make an event, a stream or a graph. So a stream waits in Go before it gets there.
const (
	maxDepth = 1008
	// markInterval is how often an event is recorded to tell how far the GPU has come. Events take no room in the queue.
	markInterval = 48
)

// depth bounds a stream's unfinished operations. The zero value is ready. A queue can still fill: a Native call counts as
// one, a graph's Calls are counted roughly, and streams that share one of the driver's are counted apart.
type depth struct {
	// left counts down the operations until the next mark.
	left atomic.Int64

	mu      sync.Mutex
	started bool
	// marks have a markInterval of operations between them, oldest first. spare ones are done.
	marks, spare []*event
}

// makeRoom comes before an operation that takes a place in the queue. The caller must not have the stream's turn.
func (s *stream) makeRoom() error {
	if s.depth.left.Add(-1) >= 0 {
		return nil
	}
	return s.markAndWait()
}

func (s *stream) markAndWait() error {
	d := &s.depth
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left.Add(-1) >= 0 { // Another goroutine has added a mark, and begun the count again without us.
		return nil
	}
	if !s.borrowed && !s.recording.Load() { // Otherwise its owner may be recording a graph on it.
		if err := s.addMark(); err != nil {
			return err
		}
	}
	d.left.Store(markInterval - 1)
	return nil
}

func (s *stream) addMark() (err error) {
	d := &s.depth
	if !d.started { // A stream that is given little needs no event.
		d.started = true
		return nil
	}
	var e *event
	if n := len(d.spare); n > 0 {
		e, d.spare = d.spare[n-1], d.spare[:n-1]
	} else if e, err = s.c.newEvent(false); err != nil {
		return err
	}
	if err := s.enqueue(gate.Brief, "cuEventRecord", func(on C.CUstream) C.CUresult { return s.record(on, e) }); err != nil {
		d.spare = append(d.spare, e)
		return err
	}
	if d.marks = append(d.marks, e); len(d.marks) < maxDepth/markInterval {
		return nil
	}
	// If the GPU is keeping up, one query retires all but the newest.
	done := len(d.marks) - 1
	if ready, err := d.marks[done-1].Done(); err != nil || !ready {
		if done, err = 1, d.marks[0].Sync(context.Background()); err != nil {
			return err
		}
	}
	d.spare = append(d.spare, d.marks[:done]...)
	d.marks = d.marks[:copy(d.marks, d.marks[done:])]
	return nil
}

func (d *depth) destroy() (err error) {
	for _, e := range append(d.marks, d.spare...) {
		err = multierr.Append(err, e.Destroy())
	}
	return err
}
